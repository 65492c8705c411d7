// The order in which tensor cores read a grid of block scales: tiles of 128 rows and 4 columns.
#pragma once

#include <cstdint>

namespace hoist::tensor {

inline constexpr std::uint64_t swizzle_rows = 128;
inline constexpr std::uint64_t swizzle_columns = 4;

/// A scale lies at the sum of these two. `columns` is the width of the padded grid.
constexpr std::uint64_t swizzled_row(std::uint64_t row, std::uint64_t columns) {
  return row / swizzle_rows * swizzle_rows * columns + row % 32 * 16 + row % swizzle_rows / 32 * 4;
}
constexpr std::uint64_t swizzled_column(std::uint64_t column) {
  return column / swizzle_columns * swizzle_columns * swizzle_rows + column % swizzle_columns;
}

}  // namespace hoist::tensor
