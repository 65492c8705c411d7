// What went on while a device had nothing to do.
#pragma once

#include <array>
#include <set>
#include <string_view>

#include "hoist/trace.hpp"

namespace hoist::trace {

/// The other devices that run a model of this one's, such as the stages of its pipeline.
std::set<std::string_view> partners_of(const Trace& trace, std::string_view device);

/// Parts of a device's idle time. A moment counts for the first that applies.
struct Idleness {
  Seconds partners_computing{};
  std::array<Seconds, stall_causes.size()> partners_stalled_by{};
  Seconds copying{};  ///< of what is not weights, by the device or a partner

  std::string_view busiest_partner;  ///< in the trace; empty if there is none
  Seconds its_busy_time{};           ///< computing or stalled, idle or not

  [[nodiscard]] Seconds partners_stalled() const;
  [[nodiscard]] Seconds waiting() const { return partners_computing + partners_stalled(); }
};

Idleness explain_idleness(const Trace& trace, std::string_view device, Seconds start, Seconds end);

}  // namespace hoist::trace
