#pragma once

#include <fmt/format.h>
#include <hoist/units.hpp>

#include <string>

namespace hoist::bench {

/// One comparison, as tools/bench reads it from a suite.
struct Row {
  std::string name;
  Seconds hoist;
  Seconds peer;
  std::string peer_name;
  std::string note{};
};

inline void print(const Row& row) {
  fmt::print(
      R"({{"case": {:?}, "unit": "ms", "hoist": {}, "peer": {}, "peer_name": {:?}, "note": {:?}}})"
      "\n",
      row.name, row.hoist.count() * 1e3, row.peer.count() * 1e3, row.peer_name, row.note);
}

}  // namespace hoist::bench
