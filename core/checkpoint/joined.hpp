#pragma once

#include <memory>
#include <vector>

#include "checkpoint/catalog.hpp"

namespace hoist::checkpoint {

/// All that `base` has, which it keeps alive, and the joined tensors.
Inventory join(std::shared_ptr<const Catalog> base, const std::vector<JoinedTensor>& tensors);

}  // namespace hoist::checkpoint
