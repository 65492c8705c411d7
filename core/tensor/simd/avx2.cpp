// Lanes as four vectors of eight.
#ifdef __x86_64__

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "tensor/float_format.hpp"
#include "tensor/simd/lanes.hpp"

#define HOIST_SIMD __attribute__((target("avx2,f16c,fma")))

namespace hoist::tensor {
namespace {

constexpr Reading reading{.ahead = 512, .in_quarters = true};  // measured on Zen 3

struct Floats {
  __m256 a, b, c, d;
};

HOIST_SIMD inline Floats operator*(const Floats& x, const Floats& y) {
  return {x.a * y.a, x.b * y.b, x.c * y.c, x.d * y.d};
}
HOIST_SIMD inline Floats operator+(const Floats& x, const Floats& y) {
  return {x.a + y.a, x.b + y.b, x.c + y.c, x.d + y.d};
}
HOIST_SIMD inline Floats multiply_add(const Floats& x, const Floats& y, const Floats& z) {
  return {_mm256_fmadd_ps(x.a, y.a, z.a), _mm256_fmadd_ps(x.b, y.b, z.b),
          _mm256_fmadd_ps(x.c, y.c, z.c), _mm256_fmadd_ps(x.d, y.d, z.d)};
}
HOIST_SIMD inline Floats multiply_subtract(const Floats& x, const Floats& y, const Floats& z) {
  return {_mm256_fmsub_ps(x.a, y.a, z.a), _mm256_fmsub_ps(x.b, y.b, z.b),
          _mm256_fmsub_ps(x.c, y.c, z.c), _mm256_fmsub_ps(x.d, y.d, z.d)};
}

HOIST_SIMD inline Floats spread(float low, float high) {
  return {_mm256_set1_ps(low), _mm256_set1_ps(low), _mm256_set1_ps(high), _mm256_set1_ps(high)};
}

HOIST_SIMD inline Floats halves(const Floats& x, const Floats& y) { return {x.a, x.b, y.c, y.d}; }

HOIST_SIMD inline __m256i splat(std::uint32_t bits) {
  return _mm256_set1_epi32(static_cast<int>(bits));
}
HOIST_SIMD inline __m128i lower(__m256i both) { return _mm256_castsi256_si128(both); }
HOIST_SIMD inline __m128i upper(__m256i both) { return _mm256_extracti128_si256(both, 1); }

HOIST_SIMD inline Floats spread_half(const std::byte* from) {
  const __m256 value = _mm256_cvtph_ps(_mm_broadcastw_epi16(_mm_loadu_si16(from)));
  return {value, value, value, value};
}

HOIST_SIMD inline Bytes twice(const std::byte* from) {
  const __m128i half = _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(from));
  return reinterpret_cast<Bytes>(_mm256_broadcastsi128_si256(half));
}

HOIST_SIMD inline Bytes look_up(const Bytes& table, const Bytes& codes) {
  return reinterpret_cast<Bytes>(
      _mm256_shuffle_epi8(reinterpret_cast<__m256i>(table), reinterpret_cast<__m256i>(codes)));
}

/// An integer is widened as the top byte of its lane, and e4m3fn under a fifth exponent bit.
template <DType dtype>
inline constexpr float unit = dtype == DType::i8          ? 0x1p-24F
                              : dtype == DType::f8_e4m3fn ? 0x1p8F
                                                          : 1;

/// Four bytes of each half of a vector, `step` apart.
template <unsigned first, unsigned step>
HOIST_SIMD inline __m256 widen_integers(__m256i bytes) {
  constexpr auto top = [](unsigned i) {
    return static_cast<int>((first + i * step) << 24 | 0x80'8080);
  };
  const __m256i pattern =
      _mm256_setr_epi32(top(0), top(1), top(2), top(3), top(0), top(1), top(2), top(3));
  return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, pattern));
}

/// Codes of fp8 in the high bytes of words, as f16. The low bytes must be zero.
template <DType dtype>
HOIST_SIMD inline __m256i as_halves(__m256i words, bool has_nan) {
  if constexpr (dtype == DType::f8_e5m2) return words;
  const __m256i moved = _mm256_andnot_si256(splat(0x4000'4000), _mm256_srai_epi16(words, 1));
  if (!has_nan) [[likely]]
    return moved;
  const __m256i is_nan = _mm256_cmpeq_epi16(_mm256_slli_epi16(words, 1), splat(0xfe00'fe00));
  return _mm256_xor_si256(moved, _mm256_and_si256(is_nan, splat((0x3f80 ^ 0x7e00) * 0x1'0001)));
}

/// For bf16, a half has its even elements in one vector and its odd ones in the other. Their high
/// words then interleave without crossing the middle of a vector, which is slow.
template <DType from, DType to>
HOIST_SIMD inline Floats widen(const Bytes& codes) {
  const auto bytes = reinterpret_cast<__m256i>(codes);
  if constexpr (from == DType::i8 && to == DType::bf16) {
    const __m256i eights = _mm256_permute4x64_epi64(bytes, 0b11'01'10'00);
    return {widen_integers<0, 2>(eights), widen_integers<1, 2>(eights),
            widen_integers<8, 2>(eights), widen_integers<9, 2>(eights)};
  } else if constexpr (from == DType::i8) {
    const __m256i fours =
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
    return {widen_integers<0, 1>(fours), widen_integers<4, 1>(fours), widen_integers<8, 1>(fours),
            widen_integers<12, 1>(fours)};
  } else {
    const bool has_nan =
        _mm256_movemask_epi8(reinterpret_cast<__m256i>((codes | 0x80) == 0xff)) != 0;
    const __m256i zero = _mm256_setzero_si256();
    const __m256i first = as_halves<from>(
        to == DType::bf16 ? _mm256_slli_epi16(bytes, 8) : _mm256_unpacklo_epi8(zero, bytes),
        has_nan);
    const __m256i second =
        as_halves<from>(to == DType::bf16 ? _mm256_and_si256(bytes, splat(0xff00'ff00))
                                          : _mm256_unpackhi_epi8(zero, bytes),
                        has_nan);
    return {_mm256_cvtph_ps(lower(first)), _mm256_cvtph_ps(lower(second)),
            _mm256_cvtph_ps(upper(first)), _mm256_cvtph_ps(upper(second))};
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

/// Codes of bf16, one in each 32-bit lane.
HOIST_SIMD inline __m256i narrow_to_bf16(__m256 values) {
  const __m256i bits = _mm256_castps_si256(values);
  const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), splat(1));
  const __m256i rounded = _mm256_add_epi32(bits, _mm256_add_epi32(odd, splat(0x7fff)));
  const __m256i is_nan = _mm256_castps_si256(_mm256_cmp_ps(values, values, _CMP_UNORD_Q));
  const __m256i quiet = _mm256_or_si256(bits, splat(f32_quiet));
  return _mm256_srli_epi32(_mm256_blendv_epi8(rounded, quiet, is_nan), 16);
}

/// Sixteen codes of bf16.
template <Origin origin>
HOIST_SIMD inline __m256i narrow_to_bf16(__m256 first, __m256 second) {
  if constexpr (origin == Origin::loaded) {
    // Packing interleaves the halves of its operands, and the permutation undoes that.
    const __m256i words = _mm256_packus_epi32(narrow_to_bf16(first), narrow_to_bf16(second));
    return _mm256_permute4x64_epi64(words, 0b11'01'10'00);
  } else {
    const __m256i even = _mm256_castps_si256(first);
    const __m256i odd = _mm256_castps_si256(second);
    const __m256i kept = _mm256_blend_epi16(_mm256_srli_epi32(even, 16), odd, 0b1010'1010);
    const __m256i dropped = _mm256_blend_epi16(even, _mm256_slli_epi32(odd, 16), 0b1010'1010);
    // A half rounds up, except under an even code, where one is taken from it first.
    const __m256i is_even = _mm256_andnot_si256(kept, splat(0x0001'0001));
    return _mm256_add_epi16(kept, _mm256_srli_epi16(_mm256_subs_epu16(dropped, is_even), 15));
  }
}

HOIST_SIMD inline __m256i magnitude_of(__m256 values) {
  return _mm256_and_si256(_mm256_castps_si256(values), splat(~f32_sign));
}

/// Rounds by adding the power of two whose last place is the code's. The sum has the significand in
/// its low word and an exponent from bit 7 of its high word, and the result is those two joined.
template <DType dtype>
HOIST_SIMD inline __m256i round_to_f8(__m256 values) {
  constexpr FloatFormat format = format_of<dtype>;
  const __m256i capped = _mm256_min_epi32(magnitude_of(values), splat(format.ceiling));
  const __m256i power = _mm256_max_epi32(_mm256_and_si256(capped, splat(f32_infinity)),
                                         splat(format.smallest_normal));
  const __m256 sum = _mm256_fmadd_ps(
      _mm256_castsi256_ps(power), _mm256_set1_ps(1 << format.dropped), _mm256_castsi256_ps(capped));
  return _mm256_madd_epi16(_mm256_castps_si256(sum), splat(1 << 16 | 1 << (format.dropped - 16)));
}

/// Sixteen codes of fp8 without their signs, one in each word, as packing orders them.
template <DType dtype>
HOIST_SIMD inline __m256i narrow_to_f8(__m256 first, __m256 second) {
  constexpr FloatFormat format = format_of<dtype>;
  const __m256i joined = _mm256_packs_epi32(round_to_f8<dtype>(first), round_to_f8<dtype>(second));
  return _mm256_sub_epi16(_mm256_srli_epi16(joined, format.dropped - 16),
                          _mm256_set1_epi16(format.subnormal_anchor >> format.dropped));
}

/// Saturation keeps signs. The bytes come out in the order 0, 2, 4, 6, 1, 3, 5, 7 of fours.
HOIST_SIMD inline __m256i pack_bytes(__m256i a, __m256i b, __m256i c, __m256i d) {
  return _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
}

template <DType dtype>
HOIST_SIMD inline __m256i narrow_to_f8(const Floats& values) {
  const auto& [a, b, c, d] = values;
  __m256i codes = _mm256_packus_epi16(narrow_to_f8<dtype>(a, b), narrow_to_f8<dtype>(c, d));

  const __m256i m[] = {magnitude_of(a), magnitude_of(b), magnitude_of(c), magnitude_of(d)};
  const __m256i most = _mm256_max_epi32(_mm256_max_epi32(m[0], m[1]), _mm256_max_epi32(m[2], m[3]));
  const __m256i finite = splat(f32_infinity - 1);
  if (_mm256_movemask_epi8(_mm256_cmpgt_epi32(most, finite)) != 0) [[unlikely]] {
    // These have the largest finite code so far. In e5m2, infinity is the next.
    const Bytes excess = reinterpret_cast<Bytes>(
        pack_bytes(_mm256_sub_epi32(m[0], finite), _mm256_sub_epi32(m[1], finite),
                   _mm256_sub_epi32(m[2], finite), _mm256_sub_epi32(m[3], finite)));
    const __m256i is_infinite = reinterpret_cast<__m256i>(excess == 1);
    const __m256i is_nan = _mm256_cmpgt_epi8(reinterpret_cast<__m256i>(excess), splat(0x0101'0101));
    if constexpr (dtype == DType::f8_e5m2) codes = _mm256_sub_epi8(codes, is_infinite);
    codes = _mm256_or_si256(codes, _mm256_and_si256(is_nan, splat(f8_nan * 0x0101'0101)));
  }
  const __m256i signs = pack_bytes(_mm256_castps_si256(a), _mm256_castps_si256(b),
                                   _mm256_castps_si256(c), _mm256_castps_si256(d));
  codes = _mm256_or_si256(codes, _mm256_and_si256(signs, splat(0x8080'8080)));
  return _mm256_permutevar8x32_epi32(codes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

HOIST_SIMD inline __m256i narrow_to_f16(__m256 first, __m256 second) {
  return _mm256_setr_m128i(_mm256_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT),
                           _mm256_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT));
}

HOIST_SIMD inline void put(std::byte* to, bool bypass_cache, auto... vectors) {
  auto* next = reinterpret_cast<__m256i_u*>(to);
  if (bypass_cache) [[likely]] {
    (_mm256_stream_si256(next++, reinterpret_cast<__m256i>(vectors)), ...);
  } else {
    (_mm256_storeu_si256(next++, reinterpret_cast<__m256i>(vectors)), ...);
  }
}

template <DType dtype, Origin origin>
HOIST_SIMD inline void store(std::byte* to, const Floats& values, bool bypass_cache) {
  const auto& [a, b, c, d] = values;
  if constexpr (dtype == DType::f32) {
    put(to, bypass_cache, a, b, c, d);
  } else if constexpr (dtype == DType::f16) {
    put(to, bypass_cache, narrow_to_f16(a, b), narrow_to_f16(c, d));
  } else if constexpr (dtype == DType::bf16) {
    put(to, bypass_cache, narrow_to_bf16<origin>(a, b), narrow_to_bf16<origin>(c, d));
  } else {
    put(to, bypass_cache, narrow_to_f8<dtype>(values));
  }
}

}  // namespace
}  // namespace hoist::tensor

#include "tensor/simd/loops.hpp"

hoist::tensor::Kernels hoist::tensor::avx2_kernels() { return {cast_kernel, decode_kernel, dot}; }

#endif
