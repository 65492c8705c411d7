#pragma once

#include <chrono>
#include <memory>

#include "backend/timestamp.hpp"

namespace hoist::backend {

/// Puts a device's timestamps on the host's clock, without ever making the device wait.
///
/// A timestamp is reached after it was queued and before it is read. Each narrows down the offset
/// between the clocks, and one on a stream that was idle gives it to within a launch's latency.
class DeviceClock {
 public:
  using Host = std::chrono::steady_clock;

  /// Its time on the device's clock. It has been reached.
  std::chrono::nanoseconds read(const std::shared_ptr<const Timestamp>& timestamp,
                                Host::time_point queued);
  [[nodiscard]] Host::time_point on_host(std::chrono::nanoseconds time) const noexcept {
    return origin_ + time;
  }

 private:
  std::shared_ptr<const Timestamp> anchor_;
  std::chrono::nanoseconds anchor_time_{};
  Host::time_point origin_{};
};

}  // namespace hoist::backend
