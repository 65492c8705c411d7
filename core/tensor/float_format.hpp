// The narrow floating-point formats, described by the f32 bit patterns that rounding needs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hoist/dtype.hpp"

namespace hoist::tensor {

inline constexpr std::uint32_t f32_sign = 0x8000'0000;
inline constexpr std::uint32_t f32_infinity = 0x7f80'0000;
/// Set in a NaN, it also keeps the value a NaN when low bits are dropped.
inline constexpr std::uint32_t f32_quiet = 0x0040'0000;

inline constexpr std::uint32_t f8_nan = 0x7f;
inline constexpr std::uint32_t f8_e5m2_infinity = 0x7c;

/// A format with fewer exponent bits than f32.
struct FloatFormat {
  /// Mantissa bits that f32 has and this format lacks.
  unsigned dropped;
  /// The difference of the biases, in f32's exponent field.
  std::uint32_t rebias;
  std::uint32_t smallest_normal;
  /// The f32 whose last place is worth this format's smallest subnormal. Adding it to a small
  /// magnitude makes the processor round, and leaves the subnormal's code in the low bits.
  std::uint32_t subnormal_anchor;
  /// Larger magnitudes round as this one does.
  std::uint32_t ceiling;
  /// Vectors round all magnitudes to fp8 in that way, with an anchor of this plus the exponent
  /// field (no less than `smallest_normal`). The sum's low byte then holds the rounded significand
  /// less the bias, so that adding the exponent field, moved down, completes the code.
  std::uint32_t anchor_step;

  constexpr FloatFormat(unsigned mantissa_bits, unsigned bias, std::uint32_t highest_code)
      : dropped(23 - mantissa_bits),
        rebias((127 - bias) << 23),
        smallest_normal(rebias + (1U << 23)),
        subnormal_anchor(smallest_normal + (dropped << 23)),
        ceiling(rebias + (highest_code << dropped)),
        anchor_step((dropped << 23) + (-(smallest_normal >> dropped) & 0xff)) {}
};

/// f16 overflows to infinity, and fp8 stops at its largest finite value.
template <DType dtype>
inline constexpr FloatFormat format_of = dtype == DType::f16         ? FloatFormat(10, 15, 0x7c00)
                                         : dtype == DType::f8_e4m3fn ? FloatFormat(3, 7, 0x7e)
                                                                     : FloatFormat(2, 15, 0x7b);

template <DType dtype>
inline constexpr std::size_t width_of = dtype == DType::f32                           ? 4
                                        : dtype == DType::f16 || dtype == DType::bf16 ? 2
                                                                                      : 1;

}  // namespace hoist::tensor
