// Tensors to and from other libraries, by DLPack 1.1 and its unversioned predecessor.
#pragma once

#include <nanobind/ndarray.h>

#include "handles.hpp"
#include "hoist/dlpack.hpp"

namespace hoist::python {

namespace dlpack = nb::dlpack;

/// DLManagedTensor and DLManagedTensorVersioned, which nanobind keeps to itself.
struct PlainManaged {
  static constexpr const char* capsule_name = "dltensor";

  dlpack::dltensor tensor{};
  void* context = nullptr;
  void (*deleter)(PlainManaged*) = nullptr;
};

struct VersionedManaged {
  static constexpr const char* capsule_name = "dltensor_versioned";
  static constexpr std::uint64_t read_only = 1;
  static constexpr std::uint64_t is_copied = 2;
  static constexpr std::uint64_t is_padded = 4;

  std::uint32_t major = 1;
  std::uint32_t minor = 1;
  void* context = nullptr;
  void (*deleter)(VersionedManaged*) = nullptr;
  std::uint64_t flags = 0;
  dlpack::dltensor tensor{};
};

/// Values of DLDeviceType.
enum DeviceType : std::int32_t {  // NOLINT(performance-enum-size): DLPack's width
  dl_cpu = 1,
  dl_cuda = 2,
  dl_cuda_host = 3,
  dl_rocm = 10,
  dl_rocm_host = 11,
  dl_cuda_managed = 13,
};

/// Empty for GGUF's blocks.
std::optional<dlpack::dtype> dlpack_type_of(DType dtype);
dlpack::device dlpack_device_of(const Whereabouts& where);

/// An unversioned capsule, whatever state the tensor is in.
nb::object export_plain(TensorView view, dlpack::device device);
/// `__dlpack__`.
nb::object export_tensor(const PyTensor& tensor, nb::handle stream, nb::handle max_version,
                         nb::handle dl_device, nb::handle copy);
PyTensor import_tensor(nb::handle array, std::string_view what, const PyRuntime* runtime);

/// A dense copy, which is complete: on that device, or else on the host.
PyTensor copy_of(const PyRuntime& runtime, const PyTensor& tensor,
                 const std::optional<PyDevice>& device, DType dtype);

}  // namespace hoist::python
