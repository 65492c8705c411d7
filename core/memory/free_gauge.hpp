#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>

#include "hoist/units.hpp"

namespace hoist::memory {

/// A driver's figure for free memory, used for a while and corrected by what we reserved since.
class FreeGauge {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit FreeGauge(Seconds lifetime) : lifetime_(lifetime) {}

  /// `ask` returns the driver's figure, if it has one.
  template <class Ask>
  std::uint64_t read(Time now, std::uint64_t total, std::uint64_t reserved, const Ask& ask) {
    const std::lock_guard lock(mutex_);
    if (!last_ || now - last_->time >= lifetime_) {
      // Some drivers cannot say, and some give a constant.
      const std::uint64_t free = std::min(ask().value_or(total), total);
      last_ = {now, std::min(free + reserved, total)};
    }
    return last_->ours_or_free - std::min(last_->ours_or_free, reserved);
  }

  /// For when the figure is known to have changed.
  void forget() {
    const std::lock_guard lock(mutex_);
    last_.reset();
  }

 private:
  struct Reading {
    Time time;
    std::uint64_t ours_or_free;
  };

  const Seconds lifetime_;
  std::mutex mutex_;  // guards last_
  std::optional<Reading> last_;
};

}  // namespace hoist::memory
