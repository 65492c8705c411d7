// Other libraries' arrays as Hoist's tensors.
#include <algorithm>

#include "dlpack.hpp"

namespace hoist::python {
namespace {

/// What a producer gave, in Hoist's terms.
struct Imported {
  DType dtype = DType::u8;
  Shape shape{};
  Strides strides{};
  std::byte* first = nullptr;
  std::uint64_t extent = 0;  // in bytes
};

Imported read_description(const dlpack::dltensor& tensor, const std::string& what) {
  const std::optional<DType> dtype = dtype_of_dlpack(tensor.dtype.code, tensor.dtype.bits);
  const bool has_pairs = dtype == DType::f4 && tensor.dtype.lanes == 2 && tensor.ndim > 0;
  if (!dtype || (tensor.dtype.lanes != 1 && !has_pairs)) {
    throw Error(ErrorCode::unsupported, what + ": Hoist has no dtype for DLPack's type " +
                                            std::to_string(tensor.dtype.code) + " of " +
                                            std::to_string(tensor.dtype.bits) + " bits");
  }
  Imported found{*dtype, Shape(tensor.shape, tensor.shape + tensor.ndim), Strides(tensor.ndim),
                 static_cast<std::byte*>(tensor.data) + tensor.byte_offset};
  const bool is_empty = elements_of(found.shape) == 0;
  std::uint64_t dense = 1;
  std::uint64_t reach = 1;
  bool is_dense = true;
  for (std::size_t i = found.shape.size(); i-- > 0;) {
    const bool counts = tensor.strides != nullptr && found.shape[i] > 1 && !is_empty;
    if (counts && tensor.strides[i] < 0)
      refuse(what + ": it runs backwards in memory; pass a copy");
    found.strides[i] = counts ? tensor.strides[i] : dense;
    is_dense &= found.strides[i] == dense;
    reach += (found.shape[i] - 1) * found.strides[i];
    dense *= found.shape[i];
  }
  if (has_pairs) found.shape.back() *= 2;
  if (is_dense) found.strides.clear();
  found.extent = is_dense ? bytes_of(*dtype, found.shape) : reach * block_of(*dtype).bytes;
  return found;
}

/// The stream in whose order the producer is asked to have the array ready.
std::optional<PyStream> stream_for(nb::handle array, const std::string& what,
                                   const PyRuntime* runtime) {
  const nb::object place = array.attr("__dlpack_device__")();
  const auto type = static_cast<std::int32_t>(from_python<unsigned>(place[0], what));
  if (type == dl_cpu || type == dl_cuda_host || type == dl_rocm_host) return std::nullopt;
  if (runtime == nullptr) refuse(what + ": it must lie in the host's memory");
  if (type != dl_cuda && type != dl_cuda_managed && type != dl_rocm) {
    throw Error(ErrorCode::unsupported,
                what + ": only arrays of the host, CUDA and ROCm can be used in place");
  }
  const std::string id =
      (type == dl_rocm ? "rocm:" : "cuda:") + std::to_string(from_python<unsigned>(place[1], what));
  return PyDevice::from(*runtime, to_python(id)).stream();
}

nb::object ask_for_capsule(nb::handle array, const std::optional<PyStream>& stream) {
  nb::dict keywords;
  if (stream) keywords["stream"] = reinterpret_cast<std::uintptr_t>(stream->stream->native().value);
  try {
    return array.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 1), **keywords);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return array.attr("__dlpack__")(**keywords);
}

template <class Managed>
const Managed* inside(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Managed::capsule_name) == 0) return nullptr;
  return static_cast<const Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::capsule_name));
}

}  // namespace

// The capsule is kept rather than consumed, so that the producer's deleter runs with the GIL.
PyTensor import_tensor(nb::handle array, std::string_view name, const PyRuntime* runtime) {
  const std::string what(name);
  const std::optional<PyStream> stream = stream_for(array, what, runtime);
  const nb::object capsule = ask_for_capsule(array, stream);
  const auto* plain = inside<PlainManaged>(capsule);
  const auto* versioned = inside<VersionedManaged>(capsule);
  if (plain == nullptr && versioned == nullptr) refuse_type(capsule, what, "a DLPack capsule");
  if (versioned != nullptr &&
      (versioned->major != 1 || (versioned->flags & VersionedManaged::is_padded) != 0)) {
    throw Error(ErrorCode::unsupported,
                what + ": only DLPack 1 without padded elements is understood");
  }

  const Imported found =
      read_description(plain != nullptr ? plain->tensor : versioned->tensor, what);
  const auto view_of = [&](const auto& memory) {
    return share(TensorView(memory, found.dtype, found.shape, found.strides).owning(keep(capsule)));
  };
  if (stream) {
    return {view_of(stream->device.call([&](const Device& device) {
              return device.import_buffer({NativeKind::device_pointer, found.first}, found.extent);
            })),
            Whereabouts::in(*stream)};
  }
  if (versioned != nullptr && (versioned->flags & VersionedManaged::read_only) != 0) {
    return {view_of(std::span<const std::byte>(found.first, found.extent))};
  }
  return {view_of(std::span(found.first, found.extent))};
}

}  // namespace hoist::python
