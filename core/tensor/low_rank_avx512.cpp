#ifdef __x86_64__

#include <immintrin.h>

#define HOIST_TARGET __attribute__((target("avx512f")))
#include "tensor/low_rank_tiles.hpp"

namespace hoist::tensor {
namespace {

struct Avx512Floats {
  using Vector = __m512;
  static constexpr std::size_t lanes = 16;
  static constexpr std::size_t tile_vectors = 4;

  static __mmask16 first(std::size_t count) { return static_cast<__mmask16>((1U << count) - 1); }
  HOIST_TARGET static Vector load(const float* from) { return _mm512_loadu_ps(from); }
  HOIST_TARGET static Vector load(const float* from, __mmask16 mask) {
    return _mm512_maskz_loadu_ps(mask, from);
  }
  HOIST_TARGET static void store(float* to, Vector values) { _mm512_storeu_ps(to, values); }
  HOIST_TARGET static void store(float* to, Vector values, __mmask16 mask) {
    _mm512_mask_storeu_ps(to, mask, values);
  }
  HOIST_TARGET static Vector fma(float left, Vector right, Vector sum) {
    return _mm512_fmadd_ps(_mm512_set1_ps(left), right, sum);
  }
};

}  // namespace

void add_low_rank_avx512(const LowRankJob& job) { add_tiles<Avx512Floats>(job); }

}  // namespace hoist::tensor

#endif
