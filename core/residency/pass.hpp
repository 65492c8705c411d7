// A repeated pass as plain numbers, and what a way of running it would cost.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace hoist::residency {

struct Pass {
  struct Group {
    std::uint64_t bytes = 0;
    double load_seconds = 0;
  };
  struct Step {
    std::size_t group = 0;
    double compute_seconds = 0;
  };

  std::vector<Group> groups;
  std::vector<Step> steps;
  std::uint64_t alignment = 1;
  bool overlaps = true;  ///< whether a load can run while the device computes
};

struct PassPlan {
  std::vector<bool> resident;  ///< for each group
  /// A streamed group that is larger than this is loaded on use, into room that is left free.
  std::uint64_t ring_bytes = 0;
  double seconds = 0;  ///< a pass, once they have settled
};

/// The seconds of a steady pass, when each load starts as soon as link and ring allow.
double simulate(const Pass& pass, const std::vector<bool>& resident, std::uint64_t ring_bytes);

}  // namespace hoist::residency
