// Finds a wait that can never end: of a function on a stream, for what is queued behind it.
#pragma once

#include "schedule/targets.hpp"

namespace hoist::schedule {

/// Whether `goal` can neither end, nor lead a stream of `follower`, before the function that
/// `caller` is running has returned. Lanes hold `depth` operations. It may miss such a case, but
/// never reports a wait that can end.
bool is_behind(const backend::Stream& caller, const Node& goal, backend::Domain follower,
               unsigned depth, Precedence precedence);

}  // namespace hoist::schedule
