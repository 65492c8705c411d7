#include "rocm/device.hpp"

#include <utility>

namespace hoist::rocm {
namespace {

constexpr int wall_clock_kilohertz = 10017;  // hipDeviceAttributeWallClockRate, which 5.2 lacks

}  // namespace

Binding::Binding(const Driver& driver, int device) noexcept
    : driver_(driver), result_(driver.attempt(driver.api().device_get, &previous_)) {
  switched_ = result_ == hipSuccess && previous_ != device;
  if (switched_) result_ = driver_.attempt(driver_.api().device_set, device);
  static_cast<void>(driver_.attempt(driver_.api().capture_mode_exchange, &capture_mode_));
}

Binding::~Binding() {
  static_cast<void>(driver_.attempt(driver_.api().capture_mode_exchange, &capture_mode_));
  if (switched_) static_cast<void>(driver_.attempt(driver_.api().device_set, previous_));
}

Context::Context(std::shared_ptr<const Driver> driver, std::uint32_t index)
    : driver_(std::move(driver)), api_(driver_->api()), device_(static_cast<int>(index)) {
  features_.stream_kind = HOIST_NATIVE_HIP_STREAM;
  features_.unified_memory = driver_->attribute(device_, hipDeviceAttributeManagedMemory) != 0;
  if (driver_->major_version() >= 6) {
    features_.clock_hertz = 1000ULL * driver_->attribute(device_, wall_clock_kilohertz);
  }
}

bool Context::enable_peer(cudalike::Context& source) {
  const int peer = static_cast<Context&>(source).device_;
  int possible = 0;
  call(api_.peer_possible, &possible, device_, peer);
  if (possible == 0) return false;
  call_unless(hipErrorPeerAccessAlreadyEnabled, api_.peer_enable, peer, 0U);
  return true;
}

void Context::check(const char* name, hipError_t result) {
  if (result != hipSuccess) raise(driver_->error(name, result));
}

}  // namespace hoist::rocm
