// From the events of a journal to the tracks and counters of a trace.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

#include "base/trace/journal.hpp"

namespace hoist::trace {

struct CounterName {
  std::string device;
  std::string name;
  std::string model;

  auto operator<=>(const CounterName&) const = default;
};

using Readings = std::map<CounterName, std::uint64_t>;

/// `levels` are as they stood at `end`. Earlier values follow from the journal's changes, so that
/// dropping old ones falsifies nothing.
Trace arrange(const Journal& journal, const Readings& levels, Clock::time_point start,
              Clock::time_point end);

}  // namespace hoist::trace
