// Cutting a dense array along a dimension, between the blocks of its dtype.
#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

#include "hoist/layout.hpp"

namespace hoist::tensor {

/// The elements in the dimensions from `first` up to `end`.
inline std::uint64_t elements_between(const Shape& shape, std::size_t first, std::size_t end) {
  return elements_of({shape.begin() + static_cast<std::ptrdiff_t>(first),
                      shape.begin() + static_cast<std::ptrdiff_t>(end)});
}

/// As Layout::block_along. No cut is possible where a block spans indices of an outer dimension.
inline std::uint64_t dense_block_along(DType dtype, const Shape& shape, std::size_t dimension) {
  if (elements_of(shape) == 0) return 1;
  const std::uint64_t block = block_of(dtype).elements;
  const std::uint64_t inner = elements_between(shape, dimension + 1, shape.size());
  return shape[dimension] * inner % block == 0 ? block / std::gcd(block, inner) : 0;
}

/// As Layout::slice, for a part that is cut in a dimension of its own.
inline PartSlice dense_slice(const PartInfo& whole, std::size_t dimension, Interval run) {
  PartInfo piece = whole;
  piece.shape[dimension] = run.count;
  piece.bytes = bytes_of(piece.dtype, piece.shape);
  if (piece.bytes == 0) return {std::move(piece)};
  const std::uint64_t inner = elements_between(whole.shape, dimension + 1, whole.shape.size());
  return {std::move(piece), elements_between(whole.shape, 0, dimension),
          bytes_of(whole.dtype, {run.first, inner})};
}

}  // namespace hoist::tensor
