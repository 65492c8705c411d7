#include "residency/plan/planner.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "hoist/units.hpp"
#include "residency/plan/search.hpp"
#include "residency/plan/spreader.hpp"

namespace hoist::residency {
namespace {

/// A pass that is no more than this much slower than another is as good.
constexpr double as_good = 1.02;

PassPlan plan_of(const Pass& pass, Residency resident, std::uint64_t ring_bytes) {
  const std::uint64_t longest = longest_stretch(pass, resident);
  const double seconds = simulate(pass, resident, ring_bytes);
  return {std::move(resident), ring_bytes, longest > ring_bytes ? longest : 0, seconds};
}

/// For the ring of the request.
PassPlan fastest_choice(const Pass& pass, const Spreader& spreader,
                        const Spreader::Request& request) {
  std::optional<PassPlan> fastest;
  for (const Tactic& tactic : spreader.tactics()) {
    PassPlan plan = plan_of(pass, spreader.choose(request, tactic), request.ring_bytes);
    if (!fastest || plan.seconds < fastest->seconds) fastest = std::move(plan);
  }
  return *std::move(fastest);
}

/// `resident` grown or shrunk to fit beside the ring and the spare room of `frame`.
std::optional<PassPlan> refit(const Pass& pass, const PlanLimits& limits, const Spreader& spreader,
                              Residency resident, const PassPlan& frame) {
  const std::uint64_t taken = frame.ring_bytes + frame.spare_bytes;
  if (taken > limits.budget || frame.ring_bytes > limits.largest_ring) return std::nullopt;
  const std::uint64_t staying = total_of(least_resident(pass, UINT64_MAX, false));
  const std::uint64_t room =
      std::min(limits.budget - taken, std::max(limits.most_resident, staying));

  const bool may_cut = has_cuts(pass, resident) || has_cuts(pass, frame.resident);
  const Residency least =
      least_resident(pass, std::max(frame.ring_bytes, frame.spare_bytes), may_cut);
  if (total_of(least) > room) return std::nullopt;
  std::ranges::transform(resident, least, resident.begin(), std::ranges::max);
  if (total_of(resident) >= room) {
    return fastest_choice(pass, spreader, {least, resident, room, frame.ring_bytes, may_cut});
  }
  return fastest_choice(pass, spreader,
                        {resident, all_resident(pass), room, frame.ring_bytes, may_cut});
}

/// The least that `shed` may leave, if no stretch is to grow beyond `limit`.
Residency least_after_shedding(const Pass& pass, const PassPlan& current, std::uint64_t limit,
                               const std::vector<bool>& held) {
  Residency least = least_resident(pass, limit, true);
  for (std::size_t group = 0; group < least.size(); ++group) {
    const bool is_held = !held.empty() && held[group];
    if (is_held || least[group] > current.resident[group]) least[group] = current.resident[group];
  }
  return least;
}

}  // namespace

std::uint64_t least_budget(const Pass& pass) {
  const Residency staying = least_resident(pass, UINT64_MAX, false);
  return total_of(staying) + longest_stretch(pass, staying);
}

PassPlan plan_pass(const Pass& pass, const PlanLimits& limits, const PassPlan* current) {
  if (const std::uint64_t least = least_budget(pass); limits.budget < least) {
    fail(ErrorCode::budget_too_small, "the model needs a budget of {} ({} bytes), but has {}",
         format_size(least), least, format_size(limits.budget));
  }
  Residency whole = all_resident(pass);
  if (total_of(whole) <= std::min(limits.budget, limits.most_resident) ||
      whole == least_resident(pass, UINT64_MAX, false)) {
    return {std::move(whole), 0, 0, compute_seconds(pass)};
  }

  const Spreader spreader(pass);
  PassPlan best = search_plans(pass, limits, spreader);
  if (current == nullptr) return best;
  // Failing the same ring, it still saves loads to keep the same groups.
  for (const PassPlan* frame : {current, &std::as_const(best)}) {
    if (frame == &best && std::ranges::equal(best.resident, current->resident, std::less_equal{})) {
      break;
    }
    auto kept = refit(pass, limits, spreader, current->resident, *frame);
    if (kept && kept->seconds <= as_good * best.seconds) return *std::move(kept);
  }
  return best;
}

PassPlan shed(const Pass& pass, const PassPlan& current, std::uint64_t bytes,
              const std::vector<bool>& held) {
  const std::uint64_t room = current.resident_bytes() - std::min(current.resident_bytes(), bytes);
  // A stretch that the ring cannot hold is not prefetched, so those come last.
  Residency least = least_after_shedding(pass, current, current.ring_bytes, held);
  if (total_of(least) > room) least = least_after_shedding(pass, current, UINT64_MAX, held);
  if (total_of(least) >= room) return plan_of(pass, std::move(least), current.ring_bytes);

  const Spreader spreader(pass);
  const auto choose = [&](const Residency& bound) {
    return fastest_choice(pass, spreader,
                          {bound, current.resident, room, current.ring_bytes, true});
  };
  PassPlan plan = choose(least);
  // If that was too much, leave the largest groups alone.
  for (int attempt = 0; attempt < 8 && room - plan.resident_bytes() > bytes / 32; ++attempt) {
    std::uint64_t largest = 0;
    for (std::size_t group = 0; group < least.size(); ++group) {
      largest = std::max(largest, current.resident[group] - least[group]);
    }
    for (std::size_t group = 0; group < least.size(); ++group) {
      if (current.resident[group] - least[group] >= largest - largest / 8) {
        least[group] = current.resident[group];
      }
    }
    if (total_of(least) > room) break;
    PassPlan closer = choose(least);
    if (closer.resident_bytes() > plan.resident_bytes()) plan = std::move(closer);
  }
  return plan;
}

std::uint64_t budget_for_free_streaming(const Pass& pass, std::uint64_t largest_ring) {
  const double free_seconds = as_good * compute_seconds(pass);
  const auto is_free = [&](std::uint64_t budget) {
    return plan_pass(pass, {budget, largest_ring}).seconds <= free_seconds;
  };
  std::uint64_t too_small = least_budget(pass);
  if (is_free(too_small)) return too_small;
  std::uint64_t enough = total_of(all_resident(pass));
  while (enough - too_small > enough / 256 + 1) {
    const std::uint64_t budget = too_small + (enough - too_small) / 2;
    (is_free(budget) ? enough : too_small) = budget;
  }
  return enough;
}

}  // namespace hoist::residency
