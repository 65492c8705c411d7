// What a lane with room issues next.
#pragma once

#include "schedule/targets.hpp"

namespace hoist::schedule {

/// Whether anything is queued that the lane may come to take.
bool has_candidates(const Lane& lane, Precedence precedence);

/// Null if there is nothing, or if all is better left to other lanes for now.
Node* choose_next(const Lane& lane, Precedence precedence);

}  // namespace hoist::schedule
