// The numbers in an adapter's tensors.
#pragma once

#include <cstdint>
#include <span>

#include "hoist/checkpoint.hpp"

namespace hoist::residency {

/// Whether `read_values` takes this type: what can be cast, f64, and the integers of an alpha.
bool has_values(DType dtype) noexcept;

/// Elements from `first` on, times `scale`. Throws ErrorCode::io, or ErrorCode::bad_file if one is
/// not finite.
void read_values(const Checkpoint& checkpoint, const TensorInfo& tensor, std::uint64_t first,
                 float scale, std::span<float> into);

}  // namespace hoist::residency
