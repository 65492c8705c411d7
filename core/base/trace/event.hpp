#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "hoist/trace.hpp"

namespace hoist::trace {

using Clock = std::chrono::steady_clock;

/// What tracks and counters have in place of a device's id.
inline constexpr std::string_view host = "host";

/// What some work is for.
struct Subject {
  std::string model{};
  std::string name{};
};

inline const Subject nothing;

/// One entry of a journal. It does not own its text.
struct Event {
  enum class Kind : std::uint8_t {
    span,
    stall,
    change,  ///< of the counter `name` at `end`, by `bytes`, which wrap round for a fall
  };

  Kind kind = Kind::span;
  Activity activity = Activity::compute;
  StallCause cause = StallCause::link;
  std::string_view device{};
  std::string_view track{};  ///< empty on the host
  std::string_view model{};
  std::string_view name{};
  Clock::time_point start{};
  Clock::time_point end{};
  std::uint64_t bytes = 0;
};

}  // namespace hoist::trace
