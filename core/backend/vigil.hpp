#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "hoist/units.hpp"

namespace hoist::backend {

/// Adds up for how long a stream has shown no sign of life to someone who keeps looking.
class Vigil {
 public:
  using Clock = std::chrono::steady_clock;
  /// A number that changes as work gets done. Empty while the application itself holds the work up.
  using Pulse = std::optional<std::uint64_t>;

  /// A timeout of zero never expires.
  explicit Vigil(Seconds timeout) noexcept : timeout_(timeout) {}

  /// How long to wait between two looks.
  [[nodiscard]] std::chrono::nanoseconds interval() const noexcept {
    const Seconds longest(1);
    return std::chrono::ceil<std::chrono::nanoseconds>(
        timeout_ > Seconds{} ? std::min(timeout_ / 8, longest) : longest);
  }

  /// A look that comes late counts as one interval, so a process that was suspended loses nothing.
  [[nodiscard]] bool has_expired(Pulse pulse, Clock::time_point now) noexcept {
    const Seconds gap = std::min<Seconds>(now - std::exchange(last_look_, now), interval());
    const bool is_silent = std::exchange(pulse_, pulse) == pulse && pulse;
    silence_ = is_silent ? silence_ + gap : Seconds{};
    return timeout_ > Seconds{} && silence_ >= timeout_;
  }

 private:
  Seconds timeout_;
  Seconds silence_{};
  Pulse pulse_;
  Clock::time_point last_look_{};
};

}  // namespace hoist::backend
