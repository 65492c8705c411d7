#pragma once

#include <cstdint>

#include "hoist/model.hpp"
#include "residency/layout.hpp"
#include "residency/venue.hpp"

namespace hoist::residency {

/// All that is decided about a model before any of it is loaded.
struct Blueprint {
  Layout layout;
  Plan plan;
  /// Scratch for each transfer stream if weights are widened on the device, and otherwise 0.
  std::uint64_t scratch_share = 0;
};

/// Gathers the facts, measuring the link if it has to, and asks the planner. Throws
/// ErrorCode::budget_too_small if the largest group does not fit.
Blueprint draw_blueprint(const Checkpoint& checkpoint, const ModelOptions& options,
                         const Venue& venue);

}  // namespace hoist::residency
