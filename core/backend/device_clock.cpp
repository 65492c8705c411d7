#include "backend/device_clock.hpp"

#include <algorithm>

namespace hoist::backend {

std::chrono::nanoseconds DeviceClock::read(const std::shared_ptr<const Timestamp>& timestamp,
                                           Host::time_point queued) {
  using namespace std::chrono_literals;
  if (!anchor_) anchor_ = timestamp;
  // Another stream's may be the earlier, and plugins give no negative times.
  std::chrono::nanoseconds elapsed = timestamp->since_reached(*anchor_);
  if (elapsed == 0ns) elapsed = -anchor_->since_reached(*timestamp);
  const std::chrono::nanoseconds time = anchor_time_ + elapsed;

  // Some drivers give the difference as a float, which blurs long ones.
  if (elapsed > 1s) {
    anchor_ = timestamp;
    anchor_time_ = time;
  }
  origin_ = std::clamp(origin_, queued - time, Host::now() - time);
  return time;
}

}  // namespace hoist::backend
