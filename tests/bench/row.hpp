#pragma once

#include <fmt/format.h>
#include <hoist/units.hpp>

#include <string>

namespace hoist::bench {

struct Unit {
  const char* name;
  double in_a_second;
};
inline constexpr Unit milliseconds{"ms", 1e3};
inline constexpr Unit nanoseconds{"ns", 1e9};

/// One comparison, as tools/bench reads it from a suite.
struct Row {
  std::string name;
  Seconds hoist;
  Seconds peer;
  std::string peer_name;
  std::string note{};
  Unit unit = milliseconds;
};

inline void print(const Row& row) {
  fmt::print(
      R"({{"case": {:?}, "unit": {:?}, "hoist": {}, "peer": {}, "peer_name": {:?}, "note": {:?}}})"
      "\n",
      row.name, row.unit.name, row.hoist.count() * row.unit.in_a_second,
      row.peer.count() * row.unit.in_a_second, row.peer_name, row.note);
}

/// Each suite defines this. It prints its rows, and throws if a result is wrong.
void run_suite();

}  // namespace hoist::bench
