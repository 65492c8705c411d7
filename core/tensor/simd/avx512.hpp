// Lanes as two vectors of sixteen. The file that includes this one supplies the intrinsics and
// HOIST_SIMD, so the tests can run the same source, emulated, on any processor.
#pragma once

#include <array>
#include <cstdint>

#include "tensor/float_format.hpp"
#include "tensor/simd/lanes.hpp"

namespace hoist::tensor {
namespace {

inline constexpr Reading reading{.ahead = 8192, .in_quarters = false};  // measured on Zen 5

struct Floats {
  __m512 low, high;
};

HOIST_SIMD inline Floats operator*(const Floats& x, const Floats& y) {
  return {x.low * y.low, x.high * y.high};
}
HOIST_SIMD inline Floats operator+(const Floats& x, const Floats& y) {
  return {x.low + y.low, x.high + y.high};
}
HOIST_SIMD inline Floats multiply_add(const Floats& x, const Floats& y, const Floats& z) {
  return {_mm512_fmadd_ps(x.low, y.low, z.low), _mm512_fmadd_ps(x.high, y.high, z.high)};
}
HOIST_SIMD inline Floats multiply_subtract(const Floats& x, const Floats& y, const Floats& z) {
  return {_mm512_fmsub_ps(x.low, y.low, z.low), _mm512_fmsub_ps(x.high, y.high, z.high)};
}

HOIST_SIMD inline Floats spread(float low, float high) {
  return {_mm512_set1_ps(low), _mm512_set1_ps(high)};
}

HOIST_SIMD inline Floats halves(const Floats& x, const Floats& y) { return {x.low, y.high}; }

HOIST_SIMD inline __m512i splat(std::uint32_t bits) {
  return _mm512_set1_epi32(static_cast<int>(bits));
}

HOIST_SIMD inline Floats widen_halves(__m512i words) {
  return {_mm512_cvtph_ps(_mm512_castsi512_si256(words)),
          _mm512_cvtph_ps(_mm512_extracti64x4_epi64(words, 1))};
}

HOIST_SIMD inline Floats spread_half(const std::byte* from) {
  const __m512 value = _mm512_cvtph_ps(_mm256_broadcastw_epi16(_mm_loadu_si16(from)));
  return {value, value};
}

HOIST_SIMD inline Bytes twice(const std::byte* from) {
  const __m128i half = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from));
  return reinterpret_cast<Bytes>(_mm256_broadcastsi128_si256(half));
}

HOIST_SIMD inline Bytes look_up(const Bytes& table, const Bytes& codes) {
  return reinterpret_cast<Bytes>(
      _mm256_shuffle_epi8(reinterpret_cast<__m256i>(table), reinterpret_cast<__m256i>(codes)));
}

template <DType dtype>
inline constexpr float unit = dtype == DType::f8_e4m3fn ? 0x1p8F : 1;

template <DType dtype, DType /*to*/>
HOIST_SIMD inline Floats widen(const Bytes& codes) {
  const auto bytes = reinterpret_cast<__m256i>(codes);
  if constexpr (dtype == DType::i8) {
    return {_mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm256_castsi256_si128(bytes))),
            _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm256_extracti128_si256(bytes, 1)))};
  } else {
    // e5m2 is the high byte of an f16.
    const __m512i words = _mm512_cvtepi8_epi16(bytes);
    if constexpr (dtype == DType::f8_e5m2) return widen_halves(_mm512_slli_epi16(words, 8));
    // e4m3fn, moved under a fifth exponent bit, is an f16 that is 256 times too small.
    const __m512i moved = _mm512_and_si512(_mm512_slli_epi16(words, 7), splat(0xbfff'bfff));
    const __mmask32 is_nan =
        _mm512_cmpeq_epi16_mask(_mm512_slli_epi16(words, 9), splat(0xfe00'fe00));
    const __m512i to_nan = _mm512_set1_epi16(0x7e00 - 0x3f80);
    return widen_halves(_mm512_mask_add_epi16(moved, is_nan, moved, to_nan));
  }
}

template <DType dtype>
HOIST_SIMD inline __m512 load_sixteen(const std::byte* from) {
  if constexpr (dtype == DType::f32) {
    return _mm512_castsi512_ps(_mm512_loadu_si512(from));
  } else {
    const __m256i words = _mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(from));
    if constexpr (dtype == DType::f16) return _mm512_cvtph_ps(words);
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(words), 16));
  }
}

template <DType dtype>
HOIST_SIMD inline Floats load(const std::byte* from) {
  return {load_sixteen<dtype>(from), load_sixteen<dtype>(from + 16 * width_of<dtype>)};
}

/// Codes of bf16, one in the high half of each 32-bit lane. The processor's own conversion is of no
/// use here: it flushes subnormals.
template <Origin origin>
HOIST_SIMD inline __m512i narrow_to_bf16(__m512 values) {
  const __m512i bits = _mm512_castps_si512(values);
  const __mmask16 is_odd = _mm512_test_epi32_mask(bits, splat(0x1'0000));
  const __m512i rounded =
      _mm512_mask_add_epi32(_mm512_add_epi32(bits, splat(0x7fff)), is_odd, bits, splat(0x8000));
  if constexpr (origin == Origin::widened) return rounded;
  const __mmask16 is_nan = _mm512_cmp_ps_mask(values, values, _CMP_UNORD_Q);
  return _mm512_mask_or_epi32(rounded, is_nan, bits, splat(f32_quiet));
}

/// Sixteen codes of fp8. FloatFormat::anchor_step says how.
template <DType dtype>
HOIST_SIMD inline __m128i narrow_to_f8(__m512 values) {
  constexpr FloatFormat format = format_of<dtype>;
  const __m512i bits = _mm512_castps_si512(values);
  const __m512i magnitude = _mm512_and_si512(bits, splat(~f32_sign));
  const __m512i capped = _mm512_min_epi32(magnitude, splat(format.ceiling));
  const __m512i exponent = _mm512_max_epi32(_mm512_and_si512(capped, splat(f32_infinity)),
                                            splat(format.smallest_normal));
  const __m512i anchor = _mm512_add_epi32(exponent, splat(format.anchor_step));
  const __m512 sum = _mm512_castsi512_ps(capped) + _mm512_castsi512_ps(anchor);
  __m512i codes =
      _mm512_add_epi32(_mm512_castps_si512(sum), _mm512_srli_epi32(exponent, format.dropped));
  if constexpr (dtype == DType::f8_e5m2) {
    const __mmask16 is_infinite = _mm512_cmpeq_epi32_mask(magnitude, splat(f32_infinity));
    codes = _mm512_mask_mov_epi32(codes, is_infinite, splat(f8_e5m2_infinity));
  }
  const __mmask16 is_nan = _mm512_cmpgt_epi32_mask(magnitude, splat(f32_infinity));
  codes = _mm512_mask_mov_epi32(codes, is_nan, splat(f8_nan));
  const __m512i sign = _mm512_and_si512(_mm512_srli_epi32(bits, 24), splat(0x80));
  return _mm512_cvtepi32_epi8(_mm512_or_si512(codes, sign));
}

HOIST_SIMD inline void put(std::byte* to, __m512i bytes, bool bypass_cache) {
  if (bypass_cache) return _mm512_stream_si512(reinterpret_cast<__m512i*>(to), bytes);
  _mm512_storeu_si512(to, bytes);
}

HOIST_SIMD inline void put(std::byte* to, __m256i bytes, bool bypass_cache) {
  if (bypass_cache) return _mm256_stream_si256(reinterpret_cast<__m256i*>(to), bytes);
  _mm256_storeu_si256(reinterpret_cast<__m256i_u*>(to), bytes);
}

inline constexpr auto odd_words = [] {
  std::array<std::uint16_t, lanes> indices{};
  for (std::size_t i = 0; i < lanes; ++i) indices[i] = static_cast<std::uint16_t>(2 * i + 1);
  return indices;
}();

template <DType dtype, Origin origin>
HOIST_SIMD inline void store(std::byte* to, const Floats& values, bool bypass_cache) {
  const auto& [low, high] = values;
  if constexpr (dtype == DType::f32) {
    put(to, _mm512_castps_si512(low), bypass_cache);
    put(to + 64, _mm512_castps_si512(high), bypass_cache);
  } else if constexpr (dtype == DType::f16) {
    put(to, _mm512_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT), bypass_cache);
    put(to + 32, _mm512_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT), bypass_cache);
  } else if constexpr (dtype == DType::bf16) {
    const __m512i words =
        _mm512_permutex2var_epi16(narrow_to_bf16<origin>(low), _mm512_loadu_si512(odd_words.data()),
                                  narrow_to_bf16<origin>(high));
    put(to, words, bypass_cache);
  } else {
    put(to, _mm256_setr_m128i(narrow_to_f8<dtype>(low), narrow_to_f8<dtype>(high)), bypass_cache);
  }
}

}  // namespace
}  // namespace hoist::tensor
