#include "common/cudalike/driver.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string_view>

namespace hoist::cudalike {
namespace {

/// Exit handlers run in reverse order, so ours comes before any that HIP has registered by now.
void watch_for_exit(const plugin::Library& library) {
  static auto& watched = *new std::set<const void*>;  // guarded by the lock of Driver::share
  if (watched.insert(library.identity()).second) std::atexit([] { rocm::exiting = true; });
}

hoist_status status_of(hipError_t result) {
  switch (result) {
    case hipErrorOutOfMemory: return HOIST_OUT_OF_MEMORY;

    case hipErrorInvalidValue:
    case hipErrorInvalidHandle:
    case hipErrorInvalidConfiguration:
    case hipErrorInvalidImage:
    case hipErrorInvalidKernelFile:
    case hipErrorInvalidSource:
    case hipErrorNoBinaryForGpu:
    case hipErrorSharedObjectInitFailed:
    case hipErrorNotFound:
    case hipErrorLaunchOutOfResources:
    case hipErrorHostMemoryAlreadyRegistered: return HOIST_INVALID_ARGUMENT;

    case hipErrorNotSupported:
    case hipErrorPeerAccessUnsupported: return HOIST_UNSUPPORTED;

    case hipErrorNoDevice: return HOIST_UNAVAILABLE;

    case hipErrorIllegalAddress:
    case hipErrorLaunchTimeOut:
    case hipErrorLaunchFailure:
    case hipErrorAssert:
    case hipErrorECCNotCorrectable:
    case hipErrorDeinitialized: return HOIST_DEVICE_LOST;

    default: return HOIST_FAILED;
  }
}

std::uint64_t dtypes_of(std::string_view architecture) {
  const auto among = [&](std::initializer_list<std::string_view> families) {
    return std::ranges::any_of(families, [&](auto name) { return architecture.starts_with(name); });
  };
  std::uint64_t dtypes = 1U << HOIST_DTYPE_F32 | 1U << HOIST_DTYPE_F64 | 1U << HOIST_DTYPE_F16;
  if (among({"gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"})) {
    dtypes |= 1U << HOIST_DTYPE_BF16;
  }
  // The fp8 of gfx942 is another format (FNUZ).
  if (among({"gfx95", "gfx12"})) dtypes |= 1U << HOIST_DTYPE_F8_E4M3FN | 1U << HOIST_DTYPE_F8_E5M2;
  return dtypes;
}

}  // namespace

void Driver::start() {
  const plugin::Library& library = api_.library;
  // Without a device, HIP 5 answers hipErrorInvalidDevice and later versions hipErrorNoDevice.
  if (const hipError_t result = api_.attempt(api_.init, 0U); result != hipSuccess) {
    throw plugin::Error(HOIST_UNAVAILABLE,
                        library.name() + " finds no AMD GPU that this user can open (/dev/kfd): " +
                            error(api_.init.name, result).what());
  }
  watch_for_exit(library);
  int version = 0;
  call(api_.version, &version);
  api_.major_version = version / 10'000'000;
  if (api_.major_version < 5 || api_.major_version > 7) {
    throw plugin::Error(HOIST_UNAVAILABLE, library.name() + " is HIP " +
                                               std::to_string(api_.major_version) +
                                               "; the versions supported are 5, 6 and 7");
  }
}

void Driver::describe(std::uint32_t index, hoist_device_info& info) const {
  const auto device = static_cast<int>(index);
  std::array<char, 257> name{};  // HIP refuses a buffer that is too short, rather than cutting
  call(api_.device_name, name.data(), 256, device);
  std::size_t bytes = 0;
  call(api_.device_bytes, &bytes, device);
  info.total_bytes = bytes;

  // A device is usable without either identity. A card with no serial number has the UUID "XX".
  if (char address[32] = {}; api_.attempt(api_.device_address, address, 31, device) == hipSuccess) {
    plugin::set_text(info.pci_address, address);
  }
  if (hipUUID uuid{}; api_.attempt(api_.device_uuid, &uuid, device) == hipSuccess) {
    if (std::memcmp(uuid.bytes, "XX", 2) != 0) std::ranges::copy(uuid.bytes, info.uuid);
  }

  const std::string features = rocm::target_of(*this, device);
  const std::string architecture = features.substr(0, features.find(':'));
  plugin::set_text(info.architecture, architecture);
  plugin::set_text(info.name, name[0] != '\0' ? name.data() : "AMD " + architecture);
  info.dtypes = dtypes_of(architecture);
  info.flags = HOIST_DEVICE_OVERLAPS_COPIES;
  if (attribute(device, hipDeviceAttributeIntegrated) != 0) {
    info.flags |= HOIST_DEVICE_SHARES_HOST_MEMORY;
  }
}

// 0 if this version does not know it.
int Driver::attribute(int device, int which) const {
  int value = 0;
  return api_.attempt(api_.device_attribute, &value, which, device) == hipSuccess ? value : 0;
}

plugin::Error Driver::error(const char* call, hipError_t result) const {
  if (rocm::exiting) return {HOIST_DEVICE_LOST, std::string(call) + ": the process is exiting"};
  const std::string name = api_.error_name.call(result);
  const std::string text = api_.error_text.call(result);  // in HIP 5.2, the name once more
  return {status_of(result), std::string(call) + ": " + name + " (" + std::to_string(result) + ")" +
                                 (text == name ? "" : ": " + text)};
}

}  // namespace hoist::cudalike
