#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hoist/dtype.hpp"

namespace hoist {

/// Cuts `extent` indices into consecutive runs, one for each weight and in proportion to it. Cuts
/// fall on multiples of `block`, whole blocks are dealt so that the largest ratio of run to weight
/// is least, and a run may be empty. Throws ErrorCode::invalid_argument unless `block` is positive,
/// and the weights are finite, not negative and not all zero.
[[nodiscard]] std::vector<Interval> divide_extent(std::uint64_t extent,
                                                  std::span<const double> weights,
                                                  std::uint64_t block = 1);

}  // namespace hoist
