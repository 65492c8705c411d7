// How a model is to be spread over its devices, before anything is loaded.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "residency/clone.hpp"
#include "shard/features.hpp"

namespace hoist::shard {

/// What one device loads.
struct Share {
  std::size_t seat = 0;
  Checkpoint checkpoint;
  ModelOptions options;
};

struct Proposal {
  SplitPlan plan;  ///< by the planner's own estimates, and without the devices' plans
  std::vector<Share> shares{};
  std::optional<Features> features{};
  residency::ResolvedPatches patches{};  ///< of the whole model

  /// One model for each share, which has no memory yet.
  [[nodiscard]] std::vector<std::shared_ptr<residency::Clone>> models(const Request& request) const;
  /// With a plan for each share, which knows better what that device streams.
  [[nodiscard]] SplitPlan completed(const std::vector<Plan>& plans, std::size_t batches) const;
};

/// Refuses what cannot fit before it measures a link, which is all that it allocates for.
Proposal propose(const Request& request);

/// What loading the proposal would give.
SplitPlan foresee(const Request& request);

}  // namespace hoist::shard
