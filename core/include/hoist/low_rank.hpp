// The sum that applies a low-rank adapter, on the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "hoist/cast.hpp"
#include "hoist/export.hpp"

namespace hoist {

/// The matrix `up` × `down`. Both factors are dense, in row-major order.
struct LowRank {
  const float* up = nullptr;    ///< [rows, rank]
  const float* down = nullptr;  ///< [rank, columns]
  std::size_t columns = 0;
  std::size_t rank = 0;
};

/// Adds elements of the product, from `first_element` on in row-major order, to `values`. The sum
/// is fixed, so that every instruction set and every device gives the same bits, NaN payloads
/// aside: acc = 0; acc = fma(up[i][r], down[r][j], acc) for rising r; value + acc. The caller's
/// rounding mode and flush-to-zero setting have no effect. `simd` is the highest level to use.
HOIST_API void add_low_rank(const LowRank& factors, std::uint64_t first_element,
                            std::span<float> values, Simd simd = Simd::avx512) noexcept;

}  // namespace hoist
