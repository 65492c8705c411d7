// The loops of add_low_rank, for any width of vector. Define HOIST_TARGET, the attribute of the
// instruction set, before including this.
#pragma once

#include <algorithm>
#include <cstddef>

#include "tensor/low_rank_kernel.hpp"

namespace hoist::tensor {

/// A tile's sums stay in registers through the whole rank, so each value is touched once. Only a
/// tile of one vector may be narrower than its lanes.
template <class Isa, std::size_t rows, std::size_t vectors>
HOIST_TARGET inline void add_tile(const LowRankJob& job, std::size_t row, std::size_t column) {
  using Vector = typename Isa::Vector;
  const auto mask = Isa::first(vectors == 1 ? std::min(job.columns - column, Isa::lanes) : 0);
  const float* up = job.up + row * job.rank;
  const float* down = job.down + column;
  Vector sums[rows][vectors] = {};
  for (std::size_t r = 0; r < job.rank; ++r) {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < vectors; ++v) {
      const float* from = down + r * job.pitch + v * Isa::lanes;
      const Vector right = vectors == 1 ? Isa::load(from, mask) : Isa::load(from);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < rows; ++i) {
        sums[i][v] = Isa::fma(up[i * job.rank + r], right, sums[i][v]);
      }
    }
  }
#pragma GCC unroll 8
  for (std::size_t i = 0; i < rows; ++i) {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < vectors; ++v) {
      float* values = job.values + (row + i) * job.pitch + column + v * Isa::lanes;
      if constexpr (vectors == 1) {
        Isa::store(values, Isa::load(values, mask) + sums[i][v], mask);
      } else {
        Isa::store(values, Isa::load(values) + sums[i][v]);
      }
    }
  }
}

template <class Isa, std::size_t rows, std::size_t vectors>
HOIST_TARGET inline void add_strip(const LowRankJob& job, std::size_t row) {
  std::size_t column = 0;
  for (; column + vectors * Isa::lanes <= job.columns; column += vectors * Isa::lanes) {
    add_tile<Isa, rows, vectors>(job, row, column);
  }
  for (; column < job.columns; column += Isa::lanes) add_tile<Isa, rows, 1>(job, row, column);
}

template <class Isa>
HOIST_TARGET inline void add_tiles(const LowRankJob& job) {
  constexpr std::size_t tall = 6;
  std::size_t row = 0;
  for (; row + tall <= job.rows; row += tall) add_strip<Isa, tall, Isa::tile_vectors>(job, row);
  for (; row < job.rows; ++row) add_strip<Isa, 1, 8>(job, row);
}

}  // namespace hoist::tensor
