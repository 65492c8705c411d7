#pragma once

#include <span>

#include "hoist/progress.hpp"
#include "residency/clone.hpp"

namespace hoist::residency {

/// Waits for the resident weights of models that have been prepared, and reports on them. If the
/// application cancels or a load fails, the models that are not complete are unloaded.
void await_arrival(std::span<const Clone* const> clones, const OnProgress& on_progress);

}  // namespace hoist::residency
