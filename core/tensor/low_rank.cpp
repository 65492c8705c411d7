#include "hoist/low_rank.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "tensor/float_environment.hpp"
#include "tensor/low_rank_kernel.hpp"

namespace hoist {
namespace {

void add_low_rank_portable(const tensor::LowRankJob& job) {
  constexpr std::size_t tile = 64;
  for (std::size_t row = 0; row < job.rows; ++row) {
    for (std::size_t column = 0; column < job.columns; column += tile) {
      const std::size_t width = std::min(tile, job.columns - column);
      std::array<float, tile> sums{};
      for (std::size_t r = 0; r < job.rank; ++r) {
        const float up = job.up[row * job.rank + r];
        const float* down = job.down + r * job.pitch + column;
        for (std::size_t j = 0; j < width; ++j) sums[j] = std::fma(up, down[j], sums[j]);
      }
      float* values = job.values + row * job.pitch + column;
      for (std::size_t j = 0; j < width; ++j) values[j] += sums[j];
    }
  }
}

auto low_rank_kernel([[maybe_unused]] Simd simd) {
#ifdef __x86_64__
  if (simd == Simd::avx512) return tensor::add_low_rank_avx512;
  if (simd == Simd::avx2 && __builtin_cpu_supports("fma")) return tensor::add_low_rank_avx2;
#endif
  return add_low_rank_portable;
}

}  // namespace

void add_low_rank(const LowRank& factors, std::uint64_t first_element, std::span<float> values,
                  Simd simd) noexcept {
  if (factors.columns == 0) return;
  const auto kernel = low_rank_kernel(std::min(simd, best_simd()));
  const tensor::DefaultFloatEnvironment environment;
  // Up to three rectangles: the end of a row, whole rows, and the start of a row.
  while (!values.empty()) {
    const std::size_t row = first_element / factors.columns;
    const std::size_t column = first_element % factors.columns;
    const std::size_t columns = std::min(factors.columns - column, values.size());
    const std::size_t rows = columns == factors.columns ? values.size() / columns : 1;
    kernel({factors.up + row * factors.rank, factors.down + column, values.data(), rows, columns,
            factors.rank, factors.columns});
    first_element += rows * columns;
    values = values.subspan(rows * columns);
  }
}

}  // namespace hoist
