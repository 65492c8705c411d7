// One element at a time. These functions define the bits that the vector kernels reproduce.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "tensor/float_format.hpp"

namespace hoist::tensor::scalar {

template <DType dtype>
using Code =
    std::conditional_t<width_of<dtype> == 4, std::uint32_t,
                       std::conditional_t<width_of<dtype> == 2, std::uint16_t, std::uint8_t>>;

constexpr float as_float(std::uint32_t bits) { return std::bit_cast<float>(bits); }
constexpr std::uint32_t as_bits(float value) { return std::bit_cast<std::uint32_t>(value); }

/// How far below f32's sign bit this type's lies.
template <DType dtype>
inline constexpr unsigned sign_shift = 32 - 8 * width_of<dtype>;

template <DType dtype>
constexpr std::uint32_t widen_magnitude(std::uint32_t code) {
  constexpr FloatFormat format = format_of<dtype>;
  const std::uint32_t shifted = code << format.dropped;
  if constexpr (dtype == DType::f8_e4m3fn) {
    if (code == f8_nan) return f32_infinity | f32_quiet;
  } else {
    constexpr std::uint32_t infinity = 0x1fU << 23;
    if (shifted >= infinity) return shifted | f32_infinity | (shifted > infinity ? f32_quiet : 0);
  }
  if (shifted + format.rebias >= format.smallest_normal) return shifted + format.rebias;
  return as_bits(as_float(format.subnormal_anchor + code) - as_float(format.subnormal_anchor));
}

template <DType dtype>
constexpr std::uint32_t widen_fields(std::uint32_t code) {
  constexpr std::uint32_t sign = f32_sign >> sign_shift<dtype>;
  return (code & sign) << sign_shift<dtype> | widen_magnitude<dtype>(code & ~sign);
}

// g++ would export it, as it does any variable template of a public enum.
template <DType dtype>
HOIST_LOCAL inline constexpr auto f8_table = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t code = 0; code < table.size(); ++code) table[code] = widen_fields<dtype>(code);
  return table;
}();

template <DType dtype>
std::uint32_t widen(std::uint32_t code) {
  if constexpr (dtype == DType::f32 || dtype == DType::bf16) {
    return code << sign_shift<dtype>;
  } else if constexpr (dtype == DType::f16) {
    return widen_fields<dtype>(code);
  } else {
    return f8_table<dtype>[code];
  }
}

/// Drops low bits, rounding to nearest even: just under a half is added, or a half to an odd value.
template <unsigned dropped>
std::uint32_t round_off(std::uint32_t bits) {
  const std::uint32_t odd = (bits >> dropped) & 1;
  return (bits + ((1U << (dropped - 1)) - 1) + odd) >> dropped;
}

template <DType dtype>
std::uint32_t narrow_magnitude(std::uint32_t magnitude) {
  constexpr FloatFormat format = format_of<dtype>;
  if (magnitude > f32_infinity) {
    return dtype == DType::f16 ? ((magnitude | f32_quiet) >> format.dropped) & 0x7fff : f8_nan;
  }
  if (dtype == DType::f8_e5m2 && magnitude == f32_infinity) return f8_e5m2_infinity;
  if (magnitude < format.smallest_normal) {
    return as_bits(as_float(magnitude) + as_float(format.subnormal_anchor)) -
           format.subnormal_anchor;
  }
  return round_off<format.dropped>(std::min(magnitude, format.ceiling) - format.rebias);
}

template <DType dtype>
std::uint32_t narrow(std::uint32_t bits) {
  if constexpr (dtype == DType::f32) {
    return bits;
  } else if constexpr (dtype == DType::bf16) {
    const bool is_nan = (bits & ~f32_sign) > f32_infinity;
    return is_nan ? (bits | f32_quiet) >> 16 : round_off<16>(bits);
  } else {
    return (bits & f32_sign) >> sign_shift<dtype> | narrow_magnitude<dtype>(bits & ~f32_sign);
  }
}

template <DType dtype>
float read(const std::byte* from) {
  Code<dtype> code = 0;
  std::memcpy(&code, from, sizeof code);
  return as_float(widen<dtype>(code));
}

template <DType dtype>
void write(std::byte* to, float value) {
  const auto code = static_cast<Code<dtype>>(narrow<dtype>(as_bits(value)));
  std::memcpy(to, &code, sizeof code);
}

}  // namespace hoist::tensor::scalar
