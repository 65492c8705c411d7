#pragma once

#include "residency/plan/planner.hpp"
#include "residency/plan/spreader.hpp"

namespace hoist::residency {

/// The best plan that a bounded search finds, for a model that cannot be wholly resident and a
/// budget of at least `least_budget`.
PassPlan search_plans(const Pass& pass, const PlanLimits& limits, const Spreader& spreader);

}  // namespace hoist::residency
