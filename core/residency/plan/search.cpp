#include "residency/plan/search.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <span>
#include <utility>

#include "residency/plan/contest.hpp"

namespace hoist::residency {
namespace {

/// What is tried. In a long pass each try costs more, and a few bytes of ring matter less.
struct Grid {
  std::span<const double> ring_slots;  ///< in longest stretches
  int stretch_limits;                  ///< with cuts, and again without
  std::uint64_t limit_falls_by;        ///< one part in this many
};
constexpr std::array many_slots{1.0, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 6.0, 12.0, 24.0, 64.0, 256.0};
constexpr std::array few_slots{2.0, 4.0, 16.0, 64.0, 256.0};
constexpr Grid fine_grid{many_slots, 6, 5};
constexpr Grid coarse_grid{few_slots, 3, 2};
constexpr std::size_t long_pass = 1500;

/// The steps of all the variations that are simulated at the end.
constexpr std::size_t effort_in_steps = 40'000;

class Search {
 public:
  Search(const Pass& pass, const PlanLimits& limits, const Spreader& spreader)
      : pass_(pass),
        limits_(limits),
        spreader_(spreader),
        grid_(pass.steps.size() + pass.groups.size() < 2 * long_pass ? fine_grid : coarse_grid),
        contest_(pass, limits),
        whole_(all_resident(pass)),
        compute_(compute_seconds(pass)) {}

  PassPlan run() {
    const Frame widest = frame_for(UINT64_MAX, false);
    try_tactics(widest, ring_of(widest, 2));
    try_rings(widest);
    try_shorter_stretches(widest.longest, false);
    try_shorter_stretches(widest.longest, true);
    if (spreader_.tactics().size() > 1) try_tactics(Frame(best_frame_), best_ring_);
    try_first_groups(widest);
    try_variations();
    return contest_.best();
  }

 private:
  /// What a limit on the length of a stretch leaves to choose.
  struct Frame {
    Residency least{};
    Residency most{};
    bool may_cut = false;
    std::uint64_t longest = 0;
    std::uint64_t slot = 0;   ///< the longest stretch that a ring can hold
    std::uint64_t spare = 0;  ///< `longest`, if none can
    bool fits = false;
    std::uint64_t largest_ring = 0;
  };

  [[nodiscard]] Frame frame_for(std::uint64_t limit, bool may_cut) const {
    Frame frame{least_resident(pass_, limit, may_cut), whole_, may_cut};
    frame.longest = longest_stretch(pass_, frame.least);
    frame.slot = longest_stretch(pass_, frame.least, limits_.largest_ring);
    frame.spare = frame.longest > frame.slot ? frame.longest : 0;
    const std::uint64_t least = total_of(frame.least);
    frame.fits = least <= contest_.room_beside(frame.longest);
    if (frame.fits) {
      frame.largest_ring = std::min(limits_.budget - least - frame.spare, limits_.largest_ring);
    }
    return frame;
  }

  [[nodiscard]] std::uint64_t ring_of(const Frame& frame, double slots) const {
    const std::uint64_t pitch = (frame.slot + pass_.alignment - 1) / pass_.alignment;
    const auto more = static_cast<std::uint64_t>((slots - 1) * static_cast<double>(pitch));
    return std::min(frame.slot + more * pass_.alignment, frame.largest_ring);
  }

  double try_one(const Frame& frame, std::uint64_t ring, const Tactic& tactic) {
    const std::uint64_t room = contest_.room_beside(ring + frame.spare);
    const unsigned wins = contest_.wins();
    // What no group fills of the room goes to the ring.
    const double seconds = contest_.enter(
        spreader_.choose({frame.least, frame.most, room, ring, frame.may_cut}, tactic),
        room < limits_.most_resident ? UINT64_MAX : ring);
    if (contest_.wins() > wins) {
      best_frame_ = frame;
      best_ring_ = ring;
      best_tactic_ = tactic;
    }
    return seconds;
  }

  void try_tactics(const Frame& frame, std::uint64_t ring) {
    for (const Tactic& tactic : spreader_.tactics()) try_one(frame, ring, tactic);
  }

  void try_rings(const Frame& frame) {
    const Tactic tactic = best_tactic_;
    if (frame.spare > 0) try_one(frame, 0, tactic);
    double fastest = Contest::never;
    for (const double slots : grid_.ring_slots) {
      const std::uint64_t ring = ring_of(frame, slots);
      const double seconds = try_one(frame, ring, tactic);
      if (ring == frame.largest_ring || ring == 0 || (slots >= 4 && seconds > 0.999 * fastest)) {
        return;
      }
      fastest = std::min(fastest, seconds);
    }
  }

  /// The ring is what a plan loses to the bound, and it shrinks with the longest stretch.
  void try_shorter_stretches(std::uint64_t longest, bool may_cut) {
    const auto is_uncut = [](const Pass::Group& group) { return group.cuts.empty(); };
    if (may_cut && (is_streaming_free() || std::ranges::all_of(pass_.groups, is_uncut))) return;
    for (int tried = 0; tried < grid_.stretch_limits && !is_ring_negligible(); ++tried) {
      std::uint64_t limit = longest - 1 - (longest - 1) / grid_.limit_falls_by;
      if (tried == 0) limit = std::min(limit, limits_.largest_ring);
      Frame frame = frame_for(limit, may_cut);
      if (!frame.fits) return try_shortest_between(limit, longest, may_cut);
      try_rings(frame);
      longest = frame.longest;
    }
  }

  void try_shortest_between(std::uint64_t too_short, std::uint64_t longest, bool may_cut) {
    Frame shortest;
    for (std::uint64_t enough = longest; enough - too_short > longest / 32 + 1;) {
      const std::uint64_t limit = too_short + (enough - too_short) / 2;
      Frame frame = frame_for(limit, may_cut);
      (frame.fits ? enough : too_short) = limit;
      if (frame.fits) shortest = std::move(frame);
    }
    if (!shortest.fits) shortest = frame_for(longest, may_cut);
    try_rings(shortest);
    if (!may_cut) return;
    // Short stretches of all groups, with some longer, load the link more evenly than gaps do.
    shortest.most = least_resident(pass_, too_short, true);
    try_rings(shortest);
  }

  [[nodiscard]] bool is_streaming_free() const {
    return contest_.best().seconds <= 1.002 * compute_;
  }

  [[nodiscard]] bool is_ring_negligible() const {
    const PassPlan& best = contest_.best();
    return best.spare_bytes == 0 &&
           200 * best.ring_bytes < total_of(whole_) - best.resident_bytes();
  }

  /// The usual policies, so that no plan is slower: the first groups resident, and the others
  /// loaded on use or one ahead.
  void try_first_groups(const Frame& frame) {
    for (const double slots : {1.0, 2.0}) {
      const std::uint64_t ring = ring_of(frame, slots);
      Residency resident = frame.least;
      std::uint64_t room = contest_.room_beside(ring + frame.spare) - total_of(resident);
      for (const Pass::Step& step : pass_.steps) {
        const std::uint64_t more = whole_[step.group] - resident[step.group];
        if (more > room) break;
        resident[step.group] += more;
        room -= more;
      }
      contest_.enter(std::move(resident), ring, 0.999 * contest_.best().seconds);
    }
  }

  /// Climbs from the best plan by changing a few groups at a time. In a short pass of uneven groups
  /// that finds fits which no rule does; in a long one, no few groups matter.
  void try_variations() {
    const std::size_t groups = pass_.groups.size();
    const std::size_t size = std::max(groups, pass_.steps.size());
    if (size * size > effort_in_steps) return;
    const bool may_cut = has_cuts(pass_, contest_.best().resident);
    std::minstd_rand random;
    for (std::size_t left = std::min(effort_in_steps / size, 4 * groups * groups); left > 0;
         --left) {
      if (is_streaming_free()) return;
      const PassPlan& best = contest_.best();
      Residency resident = best.resident;
      for (auto changes = 1 + random() % 4; changes > 0; --changes) {
        const std::size_t index = random() % groups;
        const Pass::Group& group = pass_.groups[index];
        if (group.stays) continue;
        if (may_cut && !group.cuts.empty() && random() % 2 == 0) {
          resident[index] = group.cuts[random() % group.cuts.size()];
        } else {
          resident[index] = resident[index] == group.bytes ? 0 : group.bytes;
        }
      }
      const bool is_budget_binding = limits_.budget <= limits_.most_resident;
      contest_.enter(std::move(resident), is_budget_binding ? UINT64_MAX : best.ring_bytes,
                     0.998 * best.seconds);
    }
  }

  const Pass& pass_;
  const PlanLimits& limits_;
  const Spreader& spreader_;
  Grid grid_;
  Contest contest_;
  Residency whole_;
  double compute_;
  Frame best_frame_;
  std::uint64_t best_ring_ = 0;
  Tactic best_tactic_;
};

}  // namespace

PassPlan search_plans(const Pass& pass, const PlanLimits& limits, const Spreader& spreader) {
  return Search(pass, limits, spreader).run();
}

}  // namespace hoist::residency
