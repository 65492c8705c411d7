// Hoist's tensors for other libraries. A capsule owns its memory, and needs no runtime for that.
#include <algorithm>
#include <functional>

#include "dlpack.hpp"

namespace hoist::python {
namespace {

template <class Managed>
struct Export {
  explicit Export(TensorView exported) : view(std::move(exported)) {}

  Managed managed;
  TensorView view;
  std::vector<std::int64_t> extents;  // the shape, and then the strides
  std::function<void(const Buffer&)> outlast_consumer;
  Disposal dispose{destroy};

  static void destroy(const void* object) {
    const std::unique_ptr<const Export> self(static_cast<const Export*>(object));
    try {
      if (self->outlast_consumer) self->outlast_consumer(self->view.buffer());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a stream that failed reads no more
    }
  }
};

/// Pairs of f4 are two lanes of one element, as PyTorch has them. GGUF's blocks are bytes.
dlpack::dtype pack_blocks(DType dtype, std::vector<std::int64_t>& extents) {
  const DTypeBlock block = block_of(dtype);
  const bool has_whole_rows = !extents.empty() && extents.back() % block.elements == 0;
  std::optional<dlpack::dtype> type = dlpack_type_of(dtype);
  if (!type) {
    if (!has_whole_rows) {
      extents = {static_cast<std::int64_t>(elements_of({extents.begin(), extents.end()}))};
    }
    extents.back() = extents.back() / block.elements * block.bytes;
    return *dlpack_type_of(DType::u8);
  }
  if (dtype == DType::f4 && has_whole_rows) {
    extents.back() /= 2;
    type->lanes = 2;
  }
  return *type;
}

void describe(const TensorView& view, std::vector<std::int64_t>& extents,
              dlpack::dltensor& tensor) {
  extents.reserve(2 * view.shape().size() + 2);
  extents.assign(view.shape().begin(), view.shape().end());
  tensor.dtype = pack_blocks(view.dtype(), extents);
  const std::size_t rank = extents.size();
  if (block_of(view.dtype()).elements == 1) {
    extents.insert(extents.end(), view.strides().begin(), view.strides().end());
  } else {
    extents.resize(2 * rank, 1);
    for (std::size_t i = rank; i > 1; --i)
      extents[rank + i - 2] = extents[rank + i - 1] * extents[i - 1];
  }
  tensor.ndim = static_cast<std::int32_t>(rank);
  tensor.shape = extents.data();
  tensor.strides = extents.data() + rank;

  const Native native = view.buffer().native();
  tensor.data = view.host().empty() ? native.value : const_cast<std::byte*>(view.host().data());
  tensor.byte_offset = native.offset;
}

template <class Managed>
nb::object make_capsule(TensorView view, dlpack::device device, std::uint64_t flags,
                        std::function<void(const Buffer&)> outlast_consumer) {
  auto made = std::make_unique<Export<Managed>>(std::move(view));
  made->outlast_consumer = std::move(outlast_consumer);
  describe(made->view, made->extents, made->managed.tensor);
  made->managed.tensor.device = device;
  made->managed.context = made.get();
  made->managed.deleter = [](Managed* managed) {
    const Disposal dispose = static_cast<Export<Managed>*>(managed->context)->dispose;
    dispose(managed->context);
  };
  if constexpr (std::is_same_v<Managed, VersionedManaged>) made->managed.flags = flags;

  // A consumer renames the capsule, and then calls the deleter itself.
  PyObject* capsule = PyCapsule_New(&made->managed, Managed::capsule_name, [](PyObject* unused) {
    if (PyCapsule_IsValid(unused, Managed::capsule_name) == 0) return;
    auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(unused, Managed::capsule_name));
    managed->deleter(managed);
  });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = made.release();
  return nb::steal(capsule);
}

/// The consumer's stream by the array API's numbering, in which 1 and 2 are CUDA's own.
std::uintptr_t consumer_handle(nb::handle stream, std::int32_t device_type) {
  if (stream.is_none()) return 0;
  const std::uintptr_t handle = count_from(stream, "stream", UINTPTR_MAX);
  if (device_type == dl_cuda && handle == 1) return 0;
  if (handle == 1 || handle == 2) {
    throw nb::buffer_error("a stream of each thread cannot be ordered against; name a real one");
  }
  return handle;
}

/// Makes the tensor ready for its consumer, and returns what keeps it from being reused too soon.
std::function<void(const Buffer&)> hand_over(const Whereabouts& where, nb::handle stream) {
  const std::int32_t type = dlpack_device_of(where).device_type;
  if (!stream.is_none() && stream.equal(nb::int_(-1))) return {};
  if (type != dl_cuda && type != dl_rocm) {
    if (!stream.is_none()) refuse("stream: this device has no streams that DLPack can name");
    where.await_ready();
    return {};
  }
  const std::uintptr_t handle = consumer_handle(stream, type);
  const bool is_own =
      where.stream && reinterpret_cast<std::uintptr_t>(where.stream->native().value) == handle;
  if (is_own || where.device->owner().is_closed()) return {};

  const Shared<Stream> consumer = where.device->stream(handle).stream;
  if (const Shared<Lease> lease = where.lease.lock()) {
    without_gil([&] { lease->use_on(*consumer); });
    return {};
  }
  where.await_ready();
  // Without its lease, a weight has no way to tell the ring of one more reader.
  if (where.is_weight) return [consumer](const Buffer&) { consumer->synchronize(); };
  return [consumer](const Buffer& buffer) { consumer->keep(buffer); };
}

/// The tensor itself, or the copy that `dl_device` and `copy` ask for.
PyTensor as_requested(const PyTensor& tensor, nb::handle dl_device, nb::handle copy) {
  const dlpack::device own = dlpack_device_of(tensor.where);
  const bool stays = dl_device.is_none() ||
                     nb::tuple(dl_device).equal(nb::make_tuple(own.device_type, own.device_id));
  const auto must_copy = from_python<std::optional<bool>>(copy, "copy");
  if (stays && must_copy != true) return tensor;
  if (!stays && !nb::tuple(dl_device).equal(nb::make_tuple(std::int32_t{dl_cpu}, 0))) {
    throw nb::buffer_error("a tensor is exported where it lies or to the host; see Runtime.move");
  }
  if (must_copy == false) throw nb::buffer_error("the host cannot read this tensor without a copy");

  const nb::object runtime = tensor.where.device
                                 ? nb::borrow(tensor.where.device->runtime.get())
                                 : nb::module_::import_("hoist").attr("default_runtime")();
  return copy_of(nb::cast<const PyRuntime&>(runtime), tensor,
                 stays && own.device_type != dl_cpu ? tensor.where.device : std::nullopt,
                 tensor.view->dtype());
}

}  // namespace

nb::object export_plain(TensorView view, dlpack::device device) {
  return make_capsule<PlainManaged>(std::move(view), device, 0, {});
}

nb::object export_tensor(const PyTensor& tensor, nb::handle stream, nb::handle max_version,
                         nb::handle dl_device, nb::handle copy) {
  const PyTensor given = as_requested(tensor, dl_device, copy);
  const dlpack::device device = dlpack_device_of(given.where);
  const bool is_copy = given.view != tensor.view;
  auto outlast = hand_over(
      given.where, is_copy && device.device_type == dl_cpu ? nb::none() : nb::borrow(stream));
  if (max_version.is_none() || from_python<unsigned>(max_version[0], "max_version") < 1) {
    return make_capsule<PlainManaged>(*given.view, device, 0, std::move(outlast));
  }
  const std::uint64_t flags = (given.is_read_only() ? VersionedManaged::read_only : 0) |
                              (is_copy ? VersionedManaged::is_copied : 0);
  return make_capsule<VersionedManaged>(*given.view, device, flags, std::move(outlast));
}

}  // namespace hoist::python
