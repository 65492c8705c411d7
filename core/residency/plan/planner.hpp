// What stays resident and how large the ring is. All are pure functions.
#pragma once

#include <cstdint>
#include <vector>

#include "residency/plan/pass.hpp"

namespace hoist::residency {

struct PlanLimits {
  std::uint64_t budget = 0;                 ///< for PassPlan::bytes
  std::uint64_t largest_ring = UINT64_MAX;  ///< it is one allocation
  /// For PassPlan::resident_bytes. Groups that stay count towards it, and may exceed it.
  std::uint64_t most_resident = UINT64_MAX;
};

/// The groups that stay, and the largest of the others.
std::uint64_t least_budget(const Pass& pass);

/// Chooses by simulating candidates. Resident bytes are spread through the pass, so that the link
/// has work while they run. Any group, even one that the pass never uses, can be leased.
///
/// `current` is the plan in force for the same groups, or null. A plan that only drops from it or
/// only adds to it, and keeps its ring, is preferred while it is within 2% of the best.
/// Throws ErrorCode::budget_too_small below `least_budget`.
PassPlan plan_pass(const Pass& pass, const PlanLimits& limits, const PassPlan* current = nullptr);

/// `current` with just about `bytes` fewer resident, and at least that many if so many can go.
/// What is left stays well spread. Groups that stay or are `held` (empty, or a flag for each group)
/// are untouched. The ring is too, so `spare_bytes` may rise; that room is not counted as taken.
PassPlan shed(const Pass& pass, const PassPlan& current, std::uint64_t bytes,
              const std::vector<bool>& held = {});

/// About the least budget at which a pass takes within 2% of its compute time. At most the model.
std::uint64_t budget_for_free_streaming(const Pass& pass, std::uint64_t largest_ring = UINT64_MAX);

}  // namespace hoist::residency
