#include "common/cudalike/driver.hpp"

#include <algorithm>

namespace hoist::cudalike {
namespace {

constexpr int oldest_version = 12000;  // driver 525

hoist_status status_of(CUresult result) {
  switch (static_cast<int>(result)) {
    case CUDA_ERROR_OUT_OF_MEMORY: return HOIST_OUT_OF_MEMORY;

    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_INVALID_SOURCE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_NOT_FOUND:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED: return HOIST_INVALID_ARGUMENT;

    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
    case CUDA_ERROR_PEER_ACCESS_UNSUPPORTED:
    case CUDA_ERROR_TOO_MANY_PEERS: return HOIST_UNSUPPORTED;

    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_DEVICE_UNAVAILABLE: return HOIST_UNAVAILABLE;

    // The errors that cuda.h calls sticky.
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case 226:  // CUDA_ERROR_CONTAINED, which older headers lack
    case 721:  // CUDA_ERROR_TENSOR_MEMORY_LEAK, likewise
    // After these, too, no work or data of the context can be trusted.
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_DEINITIALIZED: return HOIST_DEVICE_LOST;

    default: return HOIST_FAILED;
  }
}

std::uint64_t dtypes_of(int capability) {
  std::uint64_t dtypes = 1U << HOIST_DTYPE_F32 | 1U << HOIST_DTYPE_F64;
  if (capability >= 53) dtypes |= 1U << HOIST_DTYPE_F16;
  if (capability >= 80) dtypes |= 1U << HOIST_DTYPE_BF16;
  if (capability >= 89) dtypes |= 1U << HOIST_DTYPE_F8_E4M3FN | 1U << HOIST_DTYPE_F8_E5M2;
  return dtypes;
}

}  // namespace

void Driver::start() {
  call(api_.init, 0U);
  int version = 0;
  call(api_.version, &version);
  if (version < oldest_version) {
    throw plugin::Error(HOIST_UNAVAILABLE, "the NVIDIA driver supports only CUDA " +
                                               std::to_string(version / 1000) + "." +
                                               std::to_string(version % 1000 / 10) +
                                               "; install driver 525 or later");
  }
}

void Driver::describe(std::uint32_t index, hoist_device_info& info) const {
  CUdevice handle = 0;
  call(api_.device_get, &handle, static_cast<int>(index));
  call(api_.device_name, info.name, int{sizeof info.name - 1}, handle);
  std::size_t bytes = 0;
  call(api_.device_bytes, &bytes, handle);
  info.total_bytes = bytes;

  // A device is usable without either identity.
  if (char address[32] = {}; api_.device_address.call(address, 31, handle) == CUDA_SUCCESS) {
    plugin::set_text(info.pci_address, address);
  }
  if (CUuuid uuid{}; api_.device_uuid.call(&uuid, handle) == CUDA_SUCCESS) {
    std::ranges::copy(uuid.bytes, info.uuid);
  }

  const int major = attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  const int minor = attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  plugin::set_text(info.architecture, std::to_string(major) + "." + std::to_string(minor));
  info.dtypes = dtypes_of(major * 10 + minor);
  if (attribute(handle, CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0) {
    info.flags |= HOIST_DEVICE_SHARES_HOST_MEMORY;
  }
  if (attribute(handle, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT) > 0) {
    info.flags |= HOIST_DEVICE_OVERLAPS_COPIES;
  }
}

int Driver::attribute(CUdevice device, CUdevice_attribute which) const {
  int value = 0;
  call(api_.device_attribute, &value, which, device);
  return value;
}

plugin::Error Driver::error(const char* call, CUresult result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  api_.error_name.call(result, &name);
  api_.error_text.call(result, &text);
  std::string meaning = text != nullptr ? text : "no description";
  if (result == CUDA_ERROR_STUB_LIBRARY) {  // which cannot even name its one answer
    name = "CUDA_ERROR_STUB_LIBRARY";
    meaning = api_.library.name() + " is the toolkit's stub, not a driver";
  }
  return {status_of(result), std::string(call) + ": " + (name != nullptr ? name : "error") + " (" +
                                 std::to_string(result) + "): " + meaning};
}

}  // namespace hoist::cudalike
