// Which bytes to keep resident, once it is settled how many.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "residency/plan/pass.hpp"

namespace hoist::residency {

/// As PassPlan::resident.
using Residency = std::vector<std::uint64_t>;

std::uint64_t total_of(const Residency& resident) noexcept;
Residency all_resident(const Pass& pass);
/// The least with which no stretch is longer than `limit`, and the groups that stay are whole.
Residency least_resident(const Pass& pass, std::uint64_t limit, bool may_cut);
/// The longest stretch that is no longer than `limit`.
std::uint64_t longest_stretch(const Pass& pass, const Residency& resident,
                              std::uint64_t limit = UINT64_MAX) noexcept;
/// Whether some group is partly resident.
bool has_cuts(const Pass& pass, const Residency& resident) noexcept;

/// A rule of thumb for what to stream. Only simulation can tell which suits a pass.
struct Tactic {
  /// Keep what costs the link most for its size, such as a group used twice, even if the rest is
  /// then spread less evenly.
  bool cheapest_first = false;
  /// The share of the sure steps' bytes to stream before any of an unsure step.
  double sure_share = 0;
};

class Spreader {
 public:
  struct Request {
    const Residency& least;
    const Residency& most;
    std::uint64_t room = 0;  ///< for the result; at least the total of `least`
    std::uint64_t ring_bytes = 0;
    bool may_cut = false;  ///< to fill the last of the room
  };

  explicit Spreader(const Pass& pass);

  /// Those that differ for this pass.
  [[nodiscard]] const std::vector<Tactic>& tactics() const noexcept { return tactics_; }
  /// As much as fits the room, with the rest streamed at an even rate through the pass.
  [[nodiscard]] Residency choose(const Request& request, const Tactic& tactic) const;

 private:
  /// A sure step.
  struct Beat {
    std::size_t group;
    double share;  ///< of the pass's time, since the beat before
    bool is_first_use;
  };
  using Groups = std::span<const std::size_t>;
  class Draft;

  void find_beats();
  void rank_groups();

  const Pass& pass_;
  std::vector<Beat> beats_;
  std::vector<double> byte_seconds_;  // for each group, on the link; above 0
  std::vector<double> worth_;         // the link's seconds in a pass that a resident byte saves
  // All four are in rising order of worth.
  std::vector<std::size_t> all_;
  std::vector<std::size_t> unused_;
  std::vector<std::size_t> unsure_;
  std::vector<std::size_t> sure_;
  std::vector<std::size_t> tier_ends_;  // in sure_, of runs of much the same worth
  std::vector<Tactic> tactics_;
};

}  // namespace hoist::residency
