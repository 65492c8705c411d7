// What each instruction set provides for add_low_rank.
#pragma once

#include <cstddef>

namespace hoist::tensor {

/// A rectangle of the product. Rows of `down` and of `values` are `pitch` elements apart.
struct LowRankJob {
  const float* up;
  const float* down;
  float* values;
  std::size_t rows;
  std::size_t columns;
  std::size_t rank;
  std::size_t pitch;
};

// They expect the default floating-point environment, and exist on x86-64 only.
void add_low_rank_avx2(const LowRankJob& job);
void add_low_rank_avx512(const LowRankJob& job);

}  // namespace hoist::tensor
