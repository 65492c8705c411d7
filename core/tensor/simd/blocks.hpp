// How each layout's blocks become f32, over the lanes of lanes.hpp. A format is made for one row of
// a job, and `decode` hands the values of its block `index` to `out`, 32 at a time.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include "tensor/scalar.hpp"
#include "tensor/simd/lanes.hpp"
#include "tensor/swizzle.hpp"

namespace hoist::tensor {
namespace {

using Words = std::uint16_t __attribute__((vector_size(lanes)));
using Quads = std::uint32_t __attribute__((vector_size(lanes)));

/// The NaN that x86 makes of infinity times zero, as an f16. With no other NaN among the scales,
/// results do not depend on the order in which a compiler puts operands.
inline constexpr std::array plain_nan = {std::byte{0x00}, std::byte{0xfe}};

template <class Value = Bytes>
HOIST_SIMD inline Value at(const std::byte* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

HOIST_SIMD inline Floats spread(float value) { return spread(value, value); }

HOIST_SIMD inline Floats half_at(const std::byte* from) {
  const bool is_nan = (at<std::uint16_t>(from) & 0x7fff) > 0x7c00;
  return spread_half(is_nan ? plain_nan.data() : from);
}

/// `width` bits of each byte, moved from bit `from` to bit `to`. Processors shift words, not bytes.
HOIST_SIMD inline Bytes field(const Bytes& bytes, unsigned width, unsigned from, unsigned to = 0) {
  const auto words = reinterpret_cast<Words>(bytes);
  const auto mask = static_cast<std::uint8_t>(((1U << width) - 1) << to);
  return reinterpret_cast<Bytes>(from > to ? words >> (from - to) : words << (to - from)) & mask;
}

/// The same, from a different bit in each four bytes.
HOIST_SIMD inline Bytes field(const Bytes& bytes, unsigned width, const Quads& from,
                              unsigned to = 0) {
  return field(reinterpret_cast<Bytes>(reinterpret_cast<Quads>(bytes) >> from), width, 0, to);
}

/// The low nibbles of sixteen bytes, and then their high ones.
HOIST_SIMD inline Bytes nibbles_at(const std::byte* from) {
  return field(twice(from), 4, Quads{0, 0, 0, 0, 4, 4, 4, 4});
}

/// The plain types.
template <DType dtype>
struct Plain {
  static constexpr std::size_t elements = lanes, bytes = lanes * width_of<dtype>;
  float scale;
  /// Whether one product serves for the scale and the unit of widened bytes.
  bool folds = scale * unit<dtype> / unit<dtype> == scale;

  HOIST_SIMD void decode(const std::byte* block, std::size_t /*index*/, auto& out) const {
    if constexpr (width_of<dtype> == 1) {
      const Floats codes = out.template widened<dtype>(at(block));
      out(folds ? codes * spread(scale * unit<dtype>)
                : codes * spread(unit<dtype>) * spread(scale));
    } else {
      const Floats values = load<dtype>(block);
      out(scale != 1.0F ? values * spread(scale) : values);
    }
  }
};

/// The values of e8m0 that stay finite when multiplied by the unit of e4m3fn, so multiplied.
inline constexpr auto folded_powers = [] {
  std::array<float, 247> powers{0x1p-127F * unit<DType::f8_e4m3fn>};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 2 * powers[i - 1];
  return powers;
}();

/// e4m3fn, with a power of two for each block.
struct Mxfp8 {
  static constexpr std::size_t elements = 32, bytes = 32;
  const std::byte* scales;

  Mxfp8(const DecodeJob& job, std::size_t row)
      : scales(job.scales + swizzled_row(row, job.scale_columns)) {}

  HOIST_SIMD void decode(const std::byte* block, std::size_t index, auto& out) const {
    const auto exponent = static_cast<std::uint32_t>(scales[swizzled_column(index)]);
    const Floats codes = out.template widened<DType::f8_e4m3fn>(at(block));
    if (exponent < folded_powers.size()) [[likely]]
      return out(codes * spread(folded_powers[exponent]));
    out(exponent == 0xff
            ? spread_half(plain_nan.data())
            : codes * spread(unit<DType::f8_e4m3fn>) * spread(scalar::as_float(exponent << 23)));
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
    constexpr Bytes each_twice = {0, 0, 1, 1, 2,  2,  3,  3,  4,  4,  5,  5,  6,  6,  7,  7,
                                  8, 8, 9, 9, 10, 10, 11, 11, 12, 12, 13, 13, 14, 14, 15, 15};
    static constexpr std::array<std::uint8_t, 16> as_e5m2 = {0x00, 0x38, 0x3c, 0x3e, 0x40, 0x42,
                                                             0x44, 0x46, 0x80, 0xb8, 0xbc, 0xbe,
                                                             0xc0, 0xc2, 0xc4, 0xc6};
    const auto pairs = reinterpret_cast<Words>(look_up(twice(block), each_twice));
    const auto codes = reinterpret_cast<Bytes>(pairs >> 12 | (pairs & 0x0f00));
    const Bytes values = look_up(twice(std::as_bytes(std::span(as_e5m2)).data()), codes);
    const std::byte* own = scales + swizzled_column(2 * index);
    const Floats factors =
        spread(scalar::read<DType::f8_e4m3fn>(own), scalar::read<DType::f8_e4m3fn>(own + 1));
    out(out.template widened<DType::f8_e5m2>(values) * (factors * spread(scale)));
  }
};

}  // namespace
}  // namespace hoist::tensor
