// Lanes as four vectors of eight.
#ifdef __x86_64__

#include <immintrin.h>

#include <cstdint>
#include <cstring>

#include "tensor/float_format.hpp"
#include "tensor/simd/lanes.hpp"

#define HOIST_SIMD __attribute__((target("avx2,f16c")))

namespace hoist::tensor {
namespace {

struct Floats {
  __m256 a, b, c, d;
};

HOIST_SIMD inline Floats operator*(const Floats& x, const Floats& y) {
  return {x.a * y.a, x.b * y.b, x.c * y.c, x.d * y.d};
}
HOIST_SIMD inline Floats operator+(const Floats& x, const Floats& y) {
  return {x.a + y.a, x.b + y.b, x.c + y.c, x.d + y.d};
}
HOIST_SIMD inline Floats operator-(const Floats& x, const Floats& y) {
  return {x.a - y.a, x.b - y.b, x.c - y.c, x.d - y.d};
}

HOIST_SIMD inline Floats spread(float low, float high) {
  return {_mm256_set1_ps(low), _mm256_set1_ps(low), _mm256_set1_ps(high), _mm256_set1_ps(high)};
}

HOIST_SIMD inline __m256i splat(std::uint32_t bits) {
  return _mm256_set1_epi32(static_cast<int>(bits));
}
HOIST_SIMD inline __m128i lower(__m256i both) { return _mm256_castsi256_si128(both); }
HOIST_SIMD inline __m128i upper(__m256i both) { return _mm256_extracti128_si256(both, 1); }

/// Sixteen of fp8 as f16. e5m2 is its high byte; e4m3fn, moved under a fifth exponent bit, comes
/// out 256 times too small.
template <DType dtype>
HOIST_SIMD inline __m256i as_halves(__m128i codes) {
  const __m256i words = _mm256_cvtepi8_epi16(codes);
  if constexpr (dtype == DType::f8_e5m2) return _mm256_slli_epi16(words, 8);
  const __m256i moved = _mm256_andnot_si256(_mm256_set1_epi16(0x4000), _mm256_slli_epi16(words, 7));
  const __m256i is_nan = _mm256_cmpeq_epi16(_mm256_slli_epi16(words, 9), _mm256_set1_epi16(-0x200));
  return _mm256_xor_si256(moved, _mm256_and_si256(is_nan, _mm256_set1_epi16(0x3f80 ^ 0x7e00)));
}

HOIST_SIMD inline __m256 widen_integers(__m128i codes) {
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(codes));
}

template <DType dtype>
HOIST_SIMD inline Floats widen(const Bytes& codes) {
  const __m128i low = lower(reinterpret_cast<__m256i>(codes));
  const __m128i high = upper(reinterpret_cast<__m256i>(codes));
  if constexpr (dtype == DType::i8) {
    return {widen_integers(low), widen_integers(_mm_srli_si128(low, 8)), widen_integers(high),
            widen_integers(_mm_srli_si128(high, 8))};
  } else {
    const __m256i first = as_halves<dtype>(low);
    const __m256i second = as_halves<dtype>(high);
    const Floats values{_mm256_cvtph_ps(lower(first)), _mm256_cvtph_ps(upper(first)),
                        _mm256_cvtph_ps(lower(second)), _mm256_cvtph_ps(upper(second))};
    return dtype == DType::f8_e5m2 ? values : values * spread(256, 256);
  }
}

template <DType dtype>
HOIST_SIMD inline __m256 load_eight(const std::byte* from) {
  if constexpr (dtype == DType::f32) {
    return _mm256_castsi256_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from)));
  } else {
    const __m128i words = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from));
    if constexpr (dtype == DType::f16) return _mm256_cvtph_ps(words);
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(words), 16));
  }
}

template <DType dtype>
HOIST_SIMD inline Floats load(const std::byte* from) {
  constexpr std::size_t step = 8 * width_of<dtype>;
  return {load_eight<dtype>(from), load_eight<dtype>(from + step),
          load_eight<dtype>(from + 2 * step), load_eight<dtype>(from + 3 * step)};
}

HOIST_SIMD inline float load_half(const std::byte* from) {
  return _mm_cvtss_f32(_mm_cvtph_ps(_mm_loadu_si16(from)));
}

/// Codes of bf16, one in each 32-bit lane.
template <Nans nans>
HOIST_SIMD inline __m256i narrow_to_bf16(__m256 values) {
  const __m256i bits = _mm256_castps_si256(values);
  const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), splat(1));
  __m256i rounded = _mm256_add_epi32(bits, _mm256_add_epi32(odd, splat(0x7fff)));
  if constexpr (nans == Nans::any) {
    const __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(values, values, _CMP_UNORD_Q));
    rounded = _mm256_blendv_epi8(rounded, _mm256_or_si256(bits, splat(f32_quiet)), is_nan);
  }
  return _mm256_srli_epi32(rounded, 16);
}

/// Codes of fp8 without their signs, one in each 32-bit lane. FloatFormat::anchor_step says how.
template <DType dtype>
HOIST_SIMD inline __m256i narrow_to_f8(__m256 values) {
  constexpr FloatFormat format = format_of<dtype>;
  const __m256i magnitude = _mm256_and_si256(_mm256_castps_si256(values), splat(~f32_sign));
  const __m256i capped = _mm256_min_epi32(magnitude, splat(format.ceiling));
  const __m256i exponent = _mm256_max_epi32(_mm256_and_si256(capped, splat(f32_infinity)),
                                            splat(format.smallest_normal));
  const __m256i anchor = _mm256_add_epi32(exponent, splat(format.anchor_step));
  const __m256 sum = _mm256_castsi256_ps(capped) + _mm256_castsi256_ps(anchor);
  __m256i codes =
      _mm256_add_epi32(_mm256_castps_si256(sum), _mm256_srli_epi32(exponent, format.dropped));
  if constexpr (dtype == DType::f8_e5m2) {
    // Infinity follows the largest finite code, and a true comparison is -1.
    codes = _mm256_sub_epi32(codes, _mm256_cmpeq_epi32(magnitude, splat(f32_infinity)));
  }
  const __m256i is_nan = _mm256_cmpgt_epi32(magnitude, splat(f32_infinity));
  return _mm256_and_si256(_mm256_or_si256(codes, is_nan), splat(f8_nan));
}

/// Saturation keeps signs. The bytes come out in the order 0, 2, 4, 6, 1, 3, 5, 7 of fours.
HOIST_SIMD inline __m256i pack_bytes(__m256i a, __m256i b, __m256i c, __m256i d) {
  return _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
}

template <DType dtype, Nans nans>
HOIST_SIMD inline __m256i narrow_to_words(__m256 low, __m256 high) {
  if constexpr (dtype == DType::f16) {
    return _mm256_setr_m128i(_mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT),
                             _mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT));
  } else {
    // Packing interleaves the halves of its operands, and the permutation undoes that.
    const __m256i words =
        _mm256_packus_epi32(narrow_to_bf16<nans>(low), narrow_to_bf16<nans>(high));
    return _mm256_permute4x64_epi64(words, 0b11'01'10'00);
  }
}

HOIST_SIMD inline void put(std::byte* to, __m256i bytes, bool bypass_cache) {
  if (bypass_cache) return _mm256_stream_si256(reinterpret_cast<__m256i*>(to), bytes);
  _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(to), bytes);
}

template <DType dtype, Nans nans>
[[gnu::always_inline]] HOIST_SIMD inline void store(std::byte* to, const Floats& values,
                                                    bool bypass_cache) {
  const auto& [a, b, c, d] = values;
  if constexpr (dtype == DType::f32) {
    put(to, _mm256_castps_si256(a), bypass_cache);
    put(to + 32, _mm256_castps_si256(b), bypass_cache);
    put(to + 64, _mm256_castps_si256(c), bypass_cache);
    put(to + 96, _mm256_castps_si256(d), bypass_cache);
  } else if constexpr (width_of<dtype> == 2) {
    put(to, narrow_to_words<dtype, nans>(a, b), bypass_cache);
    put(to + 32, narrow_to_words<dtype, nans>(c, d), bypass_cache);
  } else {
    const __m256i signs = pack_bytes(_mm256_castps_si256(a), _mm256_castps_si256(b),
                                     _mm256_castps_si256(c), _mm256_castps_si256(d));
    const __m256i magnitudes = pack_bytes(narrow_to_f8<dtype>(a), narrow_to_f8<dtype>(b),
                                          narrow_to_f8<dtype>(c), narrow_to_f8<dtype>(d));
    const __m256i codes = _mm256_or_si256(magnitudes, _mm256_and_si256(signs, splat(0x8080'8080)));
    put(to, _mm256_permutevar8x32_epi32(codes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)),
        bypass_cache);
  }
}

}  // namespace
}  // namespace hoist::tensor

#include "tensor/simd/loops.hpp"

hoist::tensor::Kernels hoist::tensor::avx2_kernels() { return {cast_kernel, decode_kernel, dot}; }

#endif
