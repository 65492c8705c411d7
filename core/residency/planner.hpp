#pragma once

#include <cstdint>

#include "residency/pass.hpp"

namespace hoist::residency {

/// Chooses what stays resident and how large the ring is, by simulating candidates. Resident groups
/// are spread through the pass, so that the link has work while they run. A pure function.
///
/// `budget` must hold the largest group. The ring is one allocation, of `largest_ring` at most.
PassPlan plan_pass(const Pass& pass, std::uint64_t budget, std::uint64_t largest_ring);

}  // namespace hoist::residency
