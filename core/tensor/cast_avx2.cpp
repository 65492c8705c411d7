// A block is two vectors of eight lanes, so that 16-bit results fill a whole register.
#ifdef __x86_64__

#include <immintrin.h>

#include <cstdint>

#include "tensor/cast_kernel.hpp"
#include "tensor/float_format.hpp"

// An attribute, because a compiler flag would also reach inline functions shared with other files.
#define HOIST_AVX2 __attribute__((target("avx2,f16c")))

namespace hoist::tensor {
namespace {

HOIST_AVX2 inline __m256i splat(std::uint32_t bits) {
  return _mm256_set1_epi32(static_cast<int>(bits));
}

/// Eight elements as f32.
template <DType dtype>
HOIST_AVX2 inline __m256 load(const std::byte* from) {
  const auto* half = reinterpret_cast<const __m128i_u*>(from);
  if constexpr (dtype == DType::f32) {
    return _mm256_castsi256_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from)));
  } else if constexpr (dtype == DType::f16) {
    return _mm256_cvtph_ps(_mm_loadu_si128(half));
  } else if constexpr (dtype == DType::bf16) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(half)), 16));
  } else {
    // e5m2 is the high byte of an f16.
    const __m128i high = _mm_unpacklo_epi8(_mm_setzero_si128(), _mm_loadu_si64(from));
    if constexpr (dtype == DType::f8_e5m2) return _mm256_cvtph_ps(high);
    // e4m3fn, moved under a fifth exponent bit, is an f16 that is 256 times too small.
    const __m128i moved = _mm_andnot_si128(_mm_set1_epi16(0x4000), _mm_srai_epi16(high, 1));
    const __m128i is_nan = _mm_cmpeq_epi16(_mm_slli_epi16(moved, 2), _mm_set1_epi16(-0x200));
    const __m128i to_nan = _mm_and_si128(is_nan, _mm_set1_epi16(0x3f80 ^ 0x7e00));
    return _mm256_mul_ps(_mm256_cvtph_ps(_mm_xor_si128(moved, to_nan)), _mm256_set1_ps(256.0F));
  }
}

/// Drops the low bits of each lane, rounding to nearest even.
template <unsigned dropped>
HOIST_AVX2 inline __m256i round_off(__m256i bits) {
  const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, dropped), splat(1));
  const __m256i nudge = _mm256_add_epi32(odd, splat((1U << (dropped - 1)) - 1));
  return _mm256_srli_epi32(_mm256_add_epi32(bits, nudge), dropped);
}

/// Codes of bf16 or fp8, one in each 32-bit lane.
template <DType dtype>
HOIST_AVX2 inline __m256i narrow(__m256 values) {
  const __m256i bits = _mm256_castps_si256(values);
  const __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(values, values, _CMP_UNORD_Q));
  if constexpr (dtype == DType::bf16) {
    const __m256i nan = _mm256_srli_epi32(_mm256_or_si256(bits, splat(f32_quiet)), 16);
    return _mm256_blendv_epi8(round_off<16>(bits), nan, is_nan);
  } else {
    constexpr FloatFormat format = format_of<dtype>;
    const __m256i magnitude = _mm256_and_si256(bits, splat(~f32_sign));
    const __m256i anchor = splat(format.subnormal_anchor);
    const __m256 sum = _mm256_add_ps(_mm256_castsi256_ps(magnitude), _mm256_castsi256_ps(anchor));
    const __m256i subnormal = _mm256_sub_epi32(_mm256_castps_si256(sum), anchor);
    const __m256i capped = _mm256_min_epu32(magnitude, splat(format.ceiling));
    const __m256i normal =
        round_off<format.dropped>(_mm256_sub_epi32(capped, splat(format.rebias)));
    const __m256i is_small = _mm256_cmpgt_epi32(splat(format.smallest_normal), magnitude);
    __m256i codes = _mm256_blendv_epi8(normal, subnormal, is_small);
    if constexpr (dtype == DType::f8_e5m2) {
      const __m256i is_infinite = _mm256_cmpeq_epi32(magnitude, splat(f32_infinity));
      codes = _mm256_blendv_epi8(codes, splat(f8_e5m2_infinity), is_infinite);
    }
    codes = _mm256_blendv_epi8(codes, splat(f8_nan), is_nan);
    return _mm256_or_si256(codes, _mm256_srli_epi32(_mm256_and_si256(bits, splat(f32_sign)), 24));
  }
}

HOIST_AVX2 inline void put(std::byte* to, __m256i bytes, bool bypass_cache) {
  if (bypass_cache) return _mm256_stream_si256(reinterpret_cast<__m256i*>(to), bytes);
  _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(to), bytes);
}

HOIST_AVX2 inline void put(std::byte* to, __m128i bytes, bool bypass_cache) {
  if (bypass_cache) return _mm_stream_si128(reinterpret_cast<__m128i*>(to), bytes);
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to), bytes);
}

template <DType dtype>
HOIST_AVX2 inline void store(std::byte* to, __m256 low, __m256 high, bool bypass_cache) {
  if constexpr (dtype == DType::f32) {
    put(to, _mm256_castps_si256(low), bypass_cache);
    put(to + sizeof low, _mm256_castps_si256(high), bypass_cache);
  } else if constexpr (dtype == DType::f16) {
    const __m256i words = _mm256_setr_m128i(_mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT),
                                            _mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT));
    put(to, words, bypass_cache);
  } else {
    // Packing interleaves the halves of its operands, and the permutation undoes that.
    const __m256i packed = _mm256_packus_epi32(narrow<dtype>(low), narrow<dtype>(high));
    const __m256i words = _mm256_permute4x64_epi64(packed, 0b11'01'10'00);
    if constexpr (dtype == DType::bf16) {
      put(to, words, bypass_cache);
    } else {
      const __m128i upper = _mm256_extracti128_si256(words, 1);
      put(to, _mm_packus_epi16(_mm256_castsi256_si128(words), upper), bypass_cache);
    }
  }
}

template <DType from, DType to>
struct Avx2Loop {
  HOIST_AVX2 static void run(CastJob job) {
    const auto [source, target, count, scale, bypass_cache] = job;
    const bool scaled = scale != 1.0F;
    const __m256 factor = _mm256_set1_ps(scale);
    for (std::size_t i = 0; i < count; i += cast_block) {
      prefetch_ahead(source + i * width_of<from>);
      __m256 low = load<from>(source + i * width_of<from>);
      __m256 high = load<from>(source + (i + 8) * width_of<from>);
      if (scaled) {
        low = _mm256_mul_ps(low, factor);
        high = _mm256_mul_ps(high, factor);
      }
      store<to>(target + i * width_of<to>, low, high, bypass_cache);
    }
    if (bypass_cache) _mm_sfence();
  }
};

}  // namespace

CastKernel avx2_kernel(DType from, DType to) { return select_kernel<Avx2Loop>(from, to); }

}  // namespace hoist::tensor

#endif
