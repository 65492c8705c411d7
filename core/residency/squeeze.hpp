// Getting models within a lower budget while they run. Each takes the residency's lock.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "residency/venue.hpp"

namespace hoist::residency {

/// Throws ErrorCode::budget_too_small if a model there could no longer be leased within `budget`.
void require_models_fit(const Venue& venue, std::uint64_t budget);

/// What would stay reserved there, at the least, if all were evicted that may be. Waits for frees.
std::uint64_t immovable_bytes(Venue& venue);

/// Calls `attempt`, without the lock, until it returns true. Meanwhile other threads pause between
/// their leases on these venues. False if it fails with no lease in the way, or for too long.
bool between_leases(Residency& residency, const std::vector<Venue*>& venues,
                    const std::function<bool()>& attempt);

/// Frees every model's host tier. Each fills it again, within the limits, from its next pass on.
void drop_host_copies(Residency& residency);

}  // namespace hoist::residency
