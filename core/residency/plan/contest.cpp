#include "residency/plan/contest.hpp"

#include <algorithm>
#include <random>
#include <utility>
#include <vector>

namespace hoist::residency {
namespace {

constexpr double weight_of_hardest = 0.1;
/// Parts of groups cost allocations and copies that the simulation does not see.
constexpr double price_of_cuts = 1.01;
/// Of two plans that score alike the earlier wins, which has the smaller ring.
constexpr double winning_margin = 0.9999;

/// The pass with link and compute in balance, so that neither has slack, and with unsteady steps.
Pass hardest_form_of(const Pass& pass, double streamed_share) {
  double loads = 0;
  for (const Pass::Step& step : pass.steps) {
    loads += step.probability * pass.groups[step.group].load_seconds;
  }
  const double link = streamed_share * loads;
  const double compute = compute_seconds(pass);

  Pass hardest{{}, pass.steps, pass.alignment, pass.overlaps};
  const double slowdown = link > 0 ? std::max(compute / link, 1.0) : 1;
  hardest.groups.reserve(pass.groups.size());
  for (const Pass::Group& group : pass.groups) {
    hardest.groups.push_back({group.bytes, group.load_seconds * slowdown});
  }
  std::minstd_rand random;
  for (Pass::Step& step : hardest.steps) {
    step.compute_seconds = compute > 0 ? step.compute_seconds * std::max(link / compute, 1.0)
                                       : pass.groups[step.group].load_seconds * streamed_share;
    step.compute_seconds *= 0.5 + static_cast<double>(random() % 101) / 100;
  }
  return hardest;
}

/// How long the link is busy in a pass, if nothing is found in the ring.
double streaming_seconds(const Pass& pass, const Residency& resident) {
  double seconds = 0;
  for (const Pass::Step& step : pass.steps) {
    const Pass::Group& group = pass.groups[step.group];
    seconds += step.probability * group.seconds_to_load(group.bytes - resident[step.group]);
  }
  return seconds;
}

/// Roughly the least that a pass can take, at a fraction of the cost of simulating it.
double link_seconds(const Pass& pass, const Residency& resident, std::uint64_t ring_bytes) {
  std::vector<bool> seen(resident.size());
  double seconds = 0;
  std::uint64_t streamed = 0;
  for (const Pass::Step& step : pass.steps) {
    const Pass::Group& group = pass.groups[step.group];
    const std::uint64_t stretch = group.bytes - resident[step.group];
    if (stretch == 0 || seen[step.group]) continue;
    seen[step.group] = true;
    streamed += stretch;
    seconds += step.probability * group.seconds_to_load(stretch);
  }
  return streamed > 2 * ring_bytes ? seconds : 0;  // or much of it may stay in the ring
}

}  // namespace

Contest::Contest(const Pass& pass, const PlanLimits& limits)
    : pass_(pass), limits_(limits), model_bytes_(total_of(all_resident(pass))) {
  limits_.most_resident =
      std::max(limits.most_resident, total_of(least_resident(pass, UINT64_MAX, false)));
  const std::uint64_t over = model_bytes_ - std::min(model_bytes_, room_beside(0));
  hardest_ = hardest_form_of(pass, static_cast<double>(over) / static_cast<double>(model_bytes_));
}

std::uint64_t Contest::room_beside(std::uint64_t taken) const noexcept {
  return std::min(limits_.budget - taken, limits_.most_resident);
}

double Contest::enter(Residency resident, std::uint64_t ring_bytes, double to_beat) {
  const std::uint64_t resident_bytes = total_of(resident);
  const std::uint64_t longest = longest_stretch(pass_, resident);
  if (longest > limits_.budget || resident_bytes > room_beside(longest)) return never;

  const std::uint64_t spare = longest > limits_.largest_ring ? longest : 0;
  // A ring that held all the rest would be residency under another name.
  std::uint64_t ring = std::min({ring_bytes, limits_.budget - resident_bytes - spare,
                                 limits_.largest_ring, model_bytes_ - resident_bytes - 1});
  ring -= ring % pass_.alignment;
  if (spare == 0) ring = std::max(ring, longest);
  if (spare > 0 && longest_stretch(pass_, resident, ring) == 0) ring = 0;

  if (to_beat < never && link_seconds(pass_, resident, ring) >= to_beat) return never;
  const double seconds = simulate(pass_, resident, ring);
  const double price = has_cuts(pass_, resident) ? price_of_cuts : 1;
  if (seconds >= to_beat || seconds * price > best_score_) return seconds;
  const double hardest = std::max(simulate(hardest_, resident, ring), seconds);
  const double toll = pass_.shares_processors ? streaming_seconds(pass_, resident) : 0;
  const double score = price * (seconds + toll + weight_of_hardest * (hardest - seconds));
  if (score < best_score_ * winning_margin) {
    best_ = {std::move(resident), ring, spare, seconds};
    best_score_ = score;
    ++wins_;
  }
  return seconds;
}

}  // namespace hoist::residency
