#include "rocm/driver.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string_view>

#include "rocm/device.hpp"

namespace hoist::rocm {
namespace {

std::atomic<bool> exiting = false;

/// Exit handlers run in reverse order, so ours comes before any that HIP has registered by now.
void watch_for_exit(const plugin::Library& library) {
  static auto& watched = *new std::set<const void*>;  // guarded by the lock of Driver::share
  if (watched.insert(library.identity()).second) std::atexit([] { exiting = true; });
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

Driver::Driver(const plugin::Library& library) : api_{library} {
  // Without a device, HIP 5 answers hipErrorInvalidDevice and later versions hipErrorNoDevice.
  if (const hipError_t result = attempt(api_.init, 0U); result != hipSuccess) {
    throw plugin::Error(HOIST_UNAVAILABLE,
                        library.name() + " finds no AMD GPU that this user can open (/dev/kfd): " +
                            error(api_.init.name, result).what());
  }
  watch_for_exit(library);
  int version = 0;
  call(api_.version, &version);
  major_version_ = version / 10'000'000;
  if (major_version_ < 5 || major_version_ > 7) {
    throw plugin::Error(HOIST_UNAVAILABLE, library.name() + " is HIP " +
                                               std::to_string(major_version_) +
                                               "; the versions supported are 5, 6 and 7");
  }
  int count = 0;
  call(api_.device_count, &count);
  if (count <= 0) throw plugin::Error(HOIST_UNAVAILABLE, "the HIP runtime finds no device");
  device_count_ = static_cast<std::uint32_t>(count);
}

bool Driver::gone() noexcept { return exiting; }

void Driver::describe(std::uint32_t index, hoist_device_info& info) const {
  const auto device = static_cast<int>(index);
  std::array<char, 257> name{};  // HIP refuses a buffer that is too short, rather than cutting
  call(api_.device_name, name.data(), 256, device);
  std::size_t bytes = 0;
  call(api_.device_bytes, &bytes, device);
  info.total_bytes = bytes;

  // A device is usable without either identity. A card with no serial number has the UUID "XX".
  if (char address[32] = {}; attempt(api_.device_address, address, 31, device) == hipSuccess) {
    plugin::set_text(info.pci_address, address);
  }
  if (hipUUID uuid{}; attempt(api_.device_uuid, &uuid, device) == hipSuccess) {
    if (std::memcmp(uuid.bytes, "XX", 2) != 0) std::ranges::copy(uuid.bytes, info.uuid);
  }

  const std::string features = target(device);
  const std::string architecture = features.substr(0, features.find(':'));
  plugin::set_text(info.architecture, architecture);
  plugin::set_text(info.name, name[0] != '\0' ? name.data() : "AMD " + architecture);
  info.dtypes = dtypes_of(architecture);
  info.flags = HOIST_DEVICE_OVERLAPS_COPIES;
  if (attribute(device, hipDeviceAttributeIntegrated) != 0) {
    info.flags |= HOIST_DEVICE_SHARES_HOST_MEMORY;
  }
}

// Only hipDeviceProp_t holds the target, and HIP 6 laid that out anew under a new function name.
std::string Driver::target(int device) const {
  const bool old = major_version_ == 5;
  const Function<void*, int> get(api_.library,
                                 old ? "hipGetDeviceProperties" : "hipGetDevicePropertiesR0600");
  alignas(8) std::array<char, 4096> properties{};  // the layouts take 792 and 1472 bytes
  call(get, properties.data(), device);
  const char* field = properties.data() + (old ? 396 : 1160);
  return {field, strnlen(field, 256)};
}

int Driver::attribute(int device, int which) const noexcept {
  int value = 0;
  return attempt(api_.device_attribute, &value, which, device) == hipSuccess ? value : 0;
}

plugin::Error Driver::error(const char* call, hipError_t result) const {
  if (gone()) return {HOIST_DEVICE_LOST, std::string(call) + ": the process is exiting"};
  const std::string name = api_.error_name.call(result);
  const std::string text = api_.error_text.call(result);  // in HIP 5.2, the name once more
  return {status_of(result), std::string(call) + ": " + name + " (" + std::to_string(result) + ")" +
                                 (text == name ? "" : ": " + text)};
}

std::shared_ptr<cudalike::Context> Driver::open(std::uint32_t index) {
  return std::make_shared<Context>(std::static_pointer_cast<Driver>(shared_from_this()), index);
}

}  // namespace hoist::rocm
