#include "transfer/meter.hpp"

#include <utility>

namespace hoist::transfer {
namespace {

/// A time that starts at an issue includes the waking of threads, which only a long one hides.
constexpr Seconds least_from_issue = std::chrono::milliseconds(1);

}  // namespace

Meter::Reading::Reading(Meter& meter, Gauge* gauge, std::uint64_t bytes)
    : meter_(meter), bytes_(bytes) {
  const std::lock_guard lock(meter_.mutex_);
  if (meter_.clean_ == 0) {
    meter_.gauge_ = gauge;
    meter_.since_ = Clock::now();
    meter_.since_completion_ = false;
  }
  is_clean_ = gauge != nullptr && gauge == meter_.gauge_;
  ++(is_clean_ ? meter_.clean_ : meter_.others_);
}

Meter::Reading::~Reading() {
  const std::lock_guard lock(meter_.mutex_);
  const Clock::time_point now = Clock::now();
  const Seconds time = now - std::exchange(meter_.since_, now);
  const bool is_fair = std::exchange(meter_.since_completion_, true) || time >= least_from_issue;
  if (meter_.others_ == 0 && is_fair) meter_.gauge_->observe(bytes_, time);
  --(is_clean_ ? meter_.clean_ : meter_.others_);
}

bool Meter::is_busy() {
  const std::lock_guard lock(mutex_);
  return clean_ + others_ > 0;
}

}  // namespace hoist::transfer
