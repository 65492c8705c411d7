#include "residency/plan/planner.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

namespace hoist::residency {
namespace {

/// How many of the largest sizes are tried as the limit above which all groups are resident.
constexpr std::size_t size_limits = 4;

class Planner {
 public:
  Planner(const Pass& pass, std::uint64_t budget, std::uint64_t largest_ring)
      : pass_(pass),
        slower_(pass),
        budget_(budget),
        largest_ring_(largest_ring),
        uses_(pass.groups.size()) {
    for (const Pass::Step& step : pass.steps) {
      if (uses_[step.group]++ == 0) by_first_use_.push_back(step.group);
    }
    for (const Pass::Group& group : pass.groups) sizes_.insert(group.bytes);
    for (Pass::Group& group : slower_.groups) group.load_seconds *= 2;
    best_.seconds = std::numeric_limits<double>::infinity();
  }

  PassPlan plan() {
    // One large group makes the ring large, so it may pay to keep the largest ones resident.
    auto limit = sizes_.lower_bound(largest_ring_);
    for (std::size_t tried = 0; limit != sizes_.end() && tried < size_limits; ++limit, ++tried) {
      const std::uint64_t slot = (*limit + pass_.alignment - 1) / pass_.alignment * pass_.alignment;
      for (const double slots : {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0}) {
        const auto ring = *limit + static_cast<std::uint64_t>(slots * static_cast<double>(slot));
        consider(*limit, std::min(ring, largest_ring_), false);
        if (by_first_use_.size() < pass_.steps.size()) {
          consider(*limit, std::min(ring, largest_ring_), true);
        }
      }
    }
    if (best_.resident.empty()) load_on_use();
    return std::move(best_);
  }

 private:
  /// Tries a ring of at least `ring` bytes, with all groups over `limit` resident.
  void consider(std::uint64_t limit, std::uint64_t ring, bool keep_repeated) {
    std::vector<std::uint64_t> resident(pass_.groups.size());
    std::uint64_t taken = ring;
    for (std::size_t group = 0; group < resident.size(); ++group) {
      const std::uint64_t size = bytes(group);
      resident[group] = size > limit || (keep_repeated && uses_[group] > 1) ? size : 0;
      if (resident[group]) taken += size;
    }
    if (taken > budget_) return;

    const std::uint64_t left = spread(resident, budget_ - taken);
    ring = std::min(ring + left, largest_ring_);
    const double seconds = simulate(pass_, resident, ring);
    // Among plans as fast as each other, take the one that suffers least if the link is slower.
    constexpr double tie = 1e-4;
    if (seconds < best_.seconds * (1 - tie) ||
        (seconds <= best_.seconds * (1 + tie) &&
         simulate(slower_, resident, ring) < simulate(slower_, best_.resident, best_.ring_bytes))) {
      best_ = {std::move(resident), ring, 0, seconds};
    }
  }

  /// For groups that no allocation can hold: no ring, and room left free for the largest.
  void load_on_use() {
    best_.resident.resize(pass_.groups.size());
    spread(best_.resident, budget_ - *sizes_.begin());
    best_.seconds = simulate(pass_, best_.resident, 0);
  }

  /// Makes up to `room` more bytes resident, evenly along the pass, and returns what is left.
  std::uint64_t spread(std::vector<std::uint64_t>& resident, std::uint64_t room) const {
    double open_bytes = 0;
    double all_bytes = 0;
    for (const std::size_t group : by_first_use_) {
      all_bytes += static_cast<double>(bytes(group));
      if (!resident[group]) open_bytes += static_cast<double>(bytes(group));
    }
    const auto keep = [&](std::size_t group) {
      if (resident[group] || bytes(group) > room) return;
      resident[group] = bytes(group);
      room -= bytes(group);
    };

    // As in drawing a line on a grid: stream a group whenever streaming has fallen behind its
    // share.
    const double share = std::max(open_bytes - static_cast<double>(room), 0.0) / all_bytes;
    double debt = 0;
    for (const std::size_t group : by_first_use_) {
      const auto size = static_cast<double>(bytes(group));
      debt += share * size;
      if (debt < size / 2) keep(group);
      if (!resident[group]) debt -= size;
    }
    for (const std::size_t group : by_first_use_) keep(group);
    return room;
  }

  [[nodiscard]] std::uint64_t bytes(std::size_t group) const { return pass_.groups[group].bytes; }

  const Pass& pass_;
  Pass slower_;  // the same on half the link
  std::uint64_t budget_;
  std::uint64_t largest_ring_;
  std::vector<unsigned> uses_;
  std::vector<std::size_t> by_first_use_;
  std::set<std::uint64_t, std::greater<>> sizes_;
  PassPlan best_;
};

}  // namespace

PassPlan plan_pass(const Pass& pass, const PlanLimits& limits, const PassPlan*) {
  const std::uint64_t total =
      std::transform_reduce(pass.groups.begin(), pass.groups.end(), std::uint64_t{0}, std::plus{},
                            [](const Pass::Group& group) { return group.bytes; });
  if (total > limits.budget) return Planner(pass, limits.budget, limits.largest_ring).plan();

  PassPlan whole;
  for (const Pass::Group& group : pass.groups) whole.resident.push_back(group.bytes);
  whole.seconds = simulate(pass, whole.resident, 0);
  return whole;
}

}  // namespace hoist::residency
