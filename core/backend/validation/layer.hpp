// The validation layer: a plugin's table in front of another.
#pragma once

#include <memory>

#include "backend/validation/validator.hpp"
#include "hoist/plugin.h"

namespace hoist::backend::validation {

/// Replaces a started instance, which has streams, by one that shows its calls to the validator and
/// passes on those that are sound. Shutting that down shuts down both.
///
/// Beyond plugin.h, a kernel's argument that is a place gives in `value_bytes` how much it reads.
void wrap(hoist_plugin& hooks, hoist_backend*& backend, std::shared_ptr<Validator> validator);

}  // namespace hoist::backend::validation
