// Why a model or a lease cannot have its memory, in words. These need the residency's lock.
#pragma once

#include <cstdint>
#include <span>

#include "residency/model.hpp"

namespace hoist::residency {

/// The most of the budget that these models could have if all others that may be evicted were, and
/// all leases ended.
std::uint64_t attainable(const Venue& venue, std::span<const Model* const> models);

/// Throws ErrorCode::budget_too_small unless the models, which are on one device, can be loaded
/// now, with `working` bytes of the budget left over; or ErrorCode::out_of_memory if only leases
/// are in the way.
void require_room(std::span<const Model* const> models, std::uint64_t working);

/// Throws if the lease cannot be met, even when all leases but this thread's have ended.
void require_attainable(const Hold& hold);
[[noreturn]] void refuse(const Hold& hold, const Shortage& shortage);

}  // namespace hoist::residency
