// A HIP device, which is only a number: there is no context to retain.
#include <array>
#include <cstring>

#include "common/cudalike/context.hpp"

namespace hoist::rocm {

// Only hipDeviceProp_t holds the target, and HIP 6 laid that out anew under a new function name.
std::string target_of(const cudalike::Driver& driver, Device device) {
  const Api& api = driver.api();
  const bool old = api.major_version == 5;
  const Function<void*, int> get(api.library,
                                 old ? "hipGetDeviceProperties" : "hipGetDevicePropertiesR0600");
  alignas(8) std::array<char, 4096> properties{};  // the layouts take 792 and 1472 bytes
  driver.call(get, properties.data(), device);
  const char* field = properties.data() + (old ? 396 : 1160);
  return {field, strnlen(field, 256)};
}

}  // namespace hoist::rocm

namespace hoist::cudalike {

void Context::open() {
  constexpr int wall_clock_kilohertz = 10017;  // hipDeviceAttributeWallClockRate, which 5.2 lacks
  device_ = handle_ = ordinal_;
  features_.unified_memory = has(hipDeviceAttributeManagedMemory);
  if (api_.major_version >= 6) {
    features_.clock_hertz = 1000ULL * driver_->attribute(device_, wall_clock_kilohertz);
  }
}

void Context::close() noexcept {}

}  // namespace hoist::cudalike
