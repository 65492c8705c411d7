#pragma once

#include <cstdint>
#include <functional>

namespace hoist::tensor {

/// Cuts `count` items, each worth `elements` conversions, into short ranges, and does them in the
/// default floating-point environment on at most `threads` threads (0: one for each processor).
/// Rethrows the first exception.
void in_parallel(std::uint64_t count, std::uint64_t elements, unsigned threads,
                 const std::function<void(std::uint64_t begin, std::uint64_t end)>& work);

}  // namespace hoist::tensor
