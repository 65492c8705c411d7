// Checkpoints whose bytes lie in memory.
#pragma once

#include <vector>

#include "checkpoint/catalog.hpp"

namespace hoist::checkpoint {

/// Points at the application's tensors. Throws ErrorCode::invalid_argument.
Inventory borrow(std::vector<MemoryTensor> tensors);

/// Copies every tensor into one new allocation, tied ones once.
Inventory read_all(const Catalog& catalog, unsigned threads, const OnProgress& on_progress);

}  // namespace hoist::checkpoint
