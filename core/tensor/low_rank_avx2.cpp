#ifdef __x86_64__

#include <immintrin.h>

#define HOIST_TARGET __attribute__((target("avx2,fma")))
#include "tensor/low_rank_tiles.hpp"

namespace hoist::tensor {
namespace {

struct Avx2Floats {
  using Vector = __m256;
  static constexpr std::size_t lanes = 8;
  static constexpr std::size_t tile_vectors = 2;

  HOIST_TARGET static __m256i first(std::size_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
  HOIST_TARGET static Vector load(const float* from) { return _mm256_loadu_ps(from); }
  HOIST_TARGET static Vector load(const float* from, __m256i mask) {
    return _mm256_maskload_ps(from, mask);
  }
  HOIST_TARGET static void store(float* to, Vector values) { _mm256_storeu_ps(to, values); }
  HOIST_TARGET static void store(float* to, Vector values, __m256i mask) {
    _mm256_maskstore_ps(to, mask, values);
  }
  HOIST_TARGET static Vector fma(float left, Vector right, Vector sum) {
    return _mm256_fmadd_ps(_mm256_set1_ps(left), right, sum);
  }
};

}  // namespace

void add_low_rank_avx2(const LowRankJob& job) { add_tiles<Avx2Floats>(job); }

}  // namespace hoist::tensor

#endif
