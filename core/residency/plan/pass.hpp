// A repeated pass as plain numbers, and what a way of running it would cost.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace hoist::residency {

struct Pass {
  struct Group {
    std::uint64_t bytes = 0;
    double load_seconds = 0;  ///< of the whole group
    /// Rising offsets, above 0 and below `bytes`, at which the group may be split.
    std::vector<std::uint64_t> cuts{};
    bool stays = false;  ///< must be wholly resident

    [[nodiscard]] double seconds_to_load(std::uint64_t part) const noexcept {
      return part == 0 ? 0 : load_seconds * static_cast<double>(part) / static_cast<double>(bytes);
    }
  };
  struct Step {
    std::size_t group = 0;
    double compute_seconds = 0;  ///< when it is taken
    double probability = 1;      ///< that a pass takes it

    /// Only a sure step can be prefetched.
    [[nodiscard]] bool is_sure() const noexcept { return probability >= 1; }
  };

  std::vector<Group> groups;
  std::vector<Step> steps;
  std::uint64_t alignment = 1;
  bool overlaps = true;  ///< whether a load can run while the device computes
  /// Whether loads use the processors that compute, so that even one that is hidden has a cost.
  bool shares_processors = false;
};

struct PassPlan {
  /// For each group, the bytes at its start that stay resident: 0, one of its cuts, or all. The
  /// rest is streamed as one stretch of the ring.
  std::vector<std::uint64_t> resident;
  std::uint64_t ring_bytes = 0;
  /// Left free for the largest stretch that the ring cannot hold, which is loaded on use.
  std::uint64_t spare_bytes = 0;
  double seconds = 0;  ///< a pass, once they have settled

  [[nodiscard]] std::uint64_t resident_bytes() const noexcept;
  /// All that the plan takes of a budget.
  [[nodiscard]] std::uint64_t bytes() const noexcept {
    return resident_bytes() + ring_bytes + spare_bytes;
  }
};

/// The expected seconds of a steady pass. Each load starts as soon as the link and the next stretch
/// of the ring are free, in order of use and across the end of the pass. Prefetch stops at a
/// streamed step that is not sure, so the ring is free for whichever is taken.
double simulate(const Pass& pass, const std::vector<std::uint64_t>& resident,
                std::uint64_t ring_bytes);

/// The expected seconds of a pass with everything resident.
double compute_seconds(const Pass& pass);

}  // namespace hoist::residency
