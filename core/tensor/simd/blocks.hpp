// How each layout's blocks become f32, over the lanes of lanes.hpp. A format is made for one row of
// a job, and `decode` hands the values of its block `index` to `out`, 32 at a time.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "tensor/scalar.hpp"
#include "tensor/simd/lanes.hpp"
#include "tensor/swizzle.hpp"

namespace hoist::tensor {
namespace {

using HalfBytes = std::uint8_t __attribute__((vector_size(lanes / 2)));
using Words = std::uint16_t __attribute__((vector_size(lanes)));
using Quads = std::uint32_t __attribute__((vector_size(lanes)));

/// The NaN that x86 makes of infinity times zero. With no other NaN among the scales, results do
/// not depend on the order in which a compiler puts operands.
inline constexpr float plain_nan = std::bit_cast<float>(f32_sign | f32_infinity | f32_quiet);

HOIST_SIMD inline Floats spread(float value) { return spread(value, value); }

HOIST_SIMD inline float half_at(const std::byte* from) {
  const float value = load_half(from);
  if (std::isnan(value)) [[unlikely]]
    return plain_nan;
  return value;
}

template <class Value = Bytes>
HOIST_SIMD inline Value at(const std::byte* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// `width` bits of each byte, from bit `lowest` up. Processors shift words, not bytes.
HOIST_SIMD inline Bytes field(const Bytes& bytes, unsigned lowest, unsigned width) {
  const auto mask = static_cast<std::uint8_t>((1U << width) - 1);
  return reinterpret_cast<Bytes>(reinterpret_cast<Words>(bytes) >> lowest) & mask;
}

/// Each byte shifted up, where that loses no bits.
HOIST_SIMD inline Bytes raised(const Bytes& bytes, unsigned places) {
  return reinterpret_cast<Bytes>(reinterpret_cast<Words>(bytes) << places);
}

/// The low nibbles of sixteen bytes, and then their high ones.
HOIST_SIMD inline Bytes nibbles_at(const std::byte* from) {
  const auto low = at<HalfBytes>(from);
  const HalfBytes high = low >> 4;
  return __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
                                 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31) &
         15;
}

HOIST_SIMD inline Floats integers(const Bytes& codes) { return widen<DType::i8>(codes); }

/// e4m3fn, with a power of two for each block.
struct Mxfp8 {
  static constexpr std::size_t elements = 32, bytes = 32;
  const std::byte* scales;

  Mxfp8(const DecodeJob& job, std::size_t row)
      : scales(job.scales + swizzled_row(row, job.scale_columns)) {}

  HOIST_SIMD void decode(const std::byte* block, std::size_t index, auto& out) const {
    const auto exponent = static_cast<std::uint32_t>(scales[swizzled_column(index)]);
    if (exponent == 0xff) [[unlikely]]
      return out(spread(plain_nan));
    const float scale = exponent == 0 ? 0x1p-127F : scalar::as_float(exponent << 23);
    out(widen<DType::f8_e4m3fn>(at(block)) * spread(scale));
  }
};

/// Two blocks of sixteen e2m1 codes, the even ones in high nibbles, each with an e4m3fn scale.
struct Nvfp4 {
  static constexpr std::size_t elements = 32, bytes = 16;
  const std::byte* scales;
  float scale;

  Nvfp4(const DecodeJob& job, std::size_t row)
      : scales(job.scales + swizzled_row(row, job.scale_columns)), scale(job.scale) {}

  HOIST_SIMD void decode(const std::byte* block, std::size_t index, auto& out) const {
    const auto odd = at<HalfBytes>(block);
    const HalfBytes even = odd >> 4;
    const Bytes codes =
        __builtin_shufflevector(even, odd, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23,
                                8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    // Moved under three more exponent bits, e2m1 is an e5m2 that is 2^14 times too small.
    const Bytes moved = raised(codes & 8, 4) | raised(codes & 7, 1);
    const std::byte* pair = scales + swizzled_column(2 * index);
    out(widen<DType::f8_e5m2>(moved) * spread(0x1p14F) *
        spread(scale * scalar::read<DType::f8_e4m3fn>(pair),
               scale * scalar::read<DType::f8_e4m3fn>(pair + 1)));
  }
};

}  // namespace
}  // namespace hoist::tensor
