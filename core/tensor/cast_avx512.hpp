// A block is one vector of sixteen lanes. The file that includes this one supplies the intrinsics
// and HOIST_AVX512, so the tests can run the same source, emulated, on any processor.
#pragma once

#include <cstdint>

#include "tensor/cast_kernel.hpp"
#include "tensor/float_format.hpp"

namespace hoist::tensor {
namespace {

HOIST_AVX512 inline __m512i splat(std::uint32_t bits) {
  return _mm512_set1_epi32(static_cast<int>(bits));
}

/// Sixteen elements as f32.
template <DType dtype>
HOIST_AVX512 inline __m512 load(const std::byte* from) {
  if constexpr (dtype == DType::f32) {
    return _mm512_castsi512_ps(_mm512_loadu_si512(from));
  } else if constexpr (width_of<dtype> == 2) {
    const __m256i words = _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from));
    if constexpr (dtype == DType::f16) return _mm512_cvtph_ps(words);
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(words), 16));
  } else {
    // e5m2 is the high byte of an f16.
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from));
    const __m256i high = _mm256_slli_epi16(_mm256_cvtepu8_epi16(bytes), 8);
    if constexpr (dtype == DType::f8_e5m2) return _mm512_cvtph_ps(high);
    // e4m3fn, moved under a fifth exponent bit, is an f16 that is 256 times too small.
    const __m256i moved =
        _mm256_andnot_si256(_mm256_set1_epi16(0x4000), _mm256_srai_epi16(high, 1));
    const __m256i is_nan =
        _mm256_cmpeq_epi16(_mm256_slli_epi16(moved, 2), _mm256_set1_epi16(-0x200));
    const __m256i to_nan = _mm256_and_si256(is_nan, _mm256_set1_epi16(0x3f80 ^ 0x7e00));
    return _mm512_mul_ps(_mm512_cvtph_ps(_mm256_xor_si256(moved, to_nan)), _mm512_set1_ps(256.0F));
  }
}

/// Drops the low bits of each lane, rounding to nearest even.
template <unsigned dropped>
HOIST_AVX512 inline __m512i round_off(__m512i bits) {
  const __m512i odd = _mm512_and_si512(_mm512_srli_epi32(bits, dropped), splat(1));
  const __m512i nudge = _mm512_add_epi32(odd, splat((1U << (dropped - 1)) - 1));
  return _mm512_srli_epi32(_mm512_add_epi32(bits, nudge), dropped);
}

/// Codes of bf16 or fp8, one in each 32-bit lane. The processor's own conversion to bf16 is of no
/// use here: it flushes subnormals.
template <DType dtype>
HOIST_AVX512 inline __m512i narrow(__m512 values) {
  const __m512i bits = _mm512_castps_si512(values);
  const __m512i magnitude = _mm512_and_si512(bits, splat(~f32_sign));
  const __mmask16 is_nan = _mm512_cmpgt_epi32_mask(magnitude, splat(f32_infinity));
  if constexpr (dtype == DType::bf16) {
    const __m512i nan = _mm512_srli_epi32(_mm512_or_si512(bits, splat(f32_quiet)), 16);
    return _mm512_mask_mov_epi32(round_off<16>(bits), is_nan, nan);
  } else {
    constexpr FloatFormat format = format_of<dtype>;
    const __m512i anchor = splat(format.subnormal_anchor);
    const __m512 sum = _mm512_add_ps(_mm512_castsi512_ps(magnitude), _mm512_castsi512_ps(anchor));
    const __m512i subnormal = _mm512_sub_epi32(_mm512_castps_si512(sum), anchor);
    const __m512i capped = _mm512_min_epu32(magnitude, splat(format.ceiling));
    const __m512i normal =
        round_off<format.dropped>(_mm512_sub_epi32(capped, splat(format.rebias)));
    const __mmask16 is_small = _mm512_cmpgt_epi32_mask(splat(format.smallest_normal), magnitude);
    __m512i codes = _mm512_mask_mov_epi32(normal, is_small, subnormal);
    if constexpr (dtype == DType::f8_e5m2) {
      const __mmask16 is_infinite = _mm512_cmpeq_epi32_mask(magnitude, splat(f32_infinity));
      codes = _mm512_mask_mov_epi32(codes, is_infinite, splat(f8_e5m2_infinity));
    }
    codes = _mm512_mask_mov_epi32(codes, is_nan, splat(f8_nan));
    return _mm512_or_si512(codes, _mm512_srli_epi32(_mm512_and_si512(bits, splat(f32_sign)), 24));
  }
}

HOIST_AVX512 inline void put(std::byte* to, __m512i bytes, bool bypass_cache) {
  if (bypass_cache) return _mm512_stream_si512(reinterpret_cast<__m512i*>(to), bytes);
  _mm512_storeu_si512(to, bytes);
}

HOIST_AVX512 inline void put(std::byte* to, __m256i bytes, bool bypass_cache) {
  if (bypass_cache) return _mm256_stream_si256(reinterpret_cast<__m256i*>(to), bytes);
  _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(to), bytes);
}

HOIST_AVX512 inline void put(std::byte* to, __m128i bytes, bool bypass_cache) {
  if (bypass_cache) return _mm_stream_si128(reinterpret_cast<__m128i*>(to), bytes);
  _mm_storeu_si128(reinterpret_cast<__m128i_u*>(to), bytes);
}

template <DType dtype>
HOIST_AVX512 inline void store(std::byte* to, __m512 values, bool bypass_cache) {
  if constexpr (dtype == DType::f32) {
    put(to, _mm512_castps_si512(values), bypass_cache);
  } else if constexpr (dtype == DType::f16) {
    put(to, _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT), bypass_cache);
  } else if constexpr (dtype == DType::bf16) {
    put(to, _mm512_cvtepi32_epi16(narrow<dtype>(values)), bypass_cache);
  } else {
    put(to, _mm512_cvtepi32_epi8(narrow<dtype>(values)), bypass_cache);
  }
}

template <DType from, DType to>
struct Avx512Loop {
  HOIST_AVX512 static void run(CastJob job) {
    const auto [source, target, count, scale, bypass_cache] = job;
    const bool scaled = scale != 1.0F;
    const __m512 factor = _mm512_set1_ps(scale);
    for (std::size_t i = 0; i < count; i += cast_block) {
      prefetch_ahead(source + i * width_of<from>);
      __m512 values = load<from>(source + i * width_of<from>);
      if (scaled) values = _mm512_mul_ps(values, factor);
      store<to>(target + i * width_of<to>, values, bypass_cache);
    }
    if (bypass_cache) _mm_sfence();
  }
};

}  // namespace
}  // namespace hoist::tensor
