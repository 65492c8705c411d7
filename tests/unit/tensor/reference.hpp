// The formats by their definitions, in double arithmetic, and inputs worth converting.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "hoist/dtype.hpp"

namespace hoist::reference {

using Bytes = std::vector<unsigned char>;

struct Format {
  DType dtype;
  int exponent_bits;
  int mantissa_bits;
  std::uint32_t largest_finite;

  [[nodiscard]] std::size_t width() const { return (1 + exponent_bits + mantissa_bits) / 8; }
  [[nodiscard]] std::uint32_t sign() const { return 1U << (exponent_bits + mantissa_bits); }
  [[nodiscard]] bool has_infinity() const { return dtype != DType::f8_e4m3fn; }

  /// The value of a code without a sign, as if the exponent had no upper end.
  [[nodiscard]] double magnitude(std::uint32_t code) const {
    const int exponent = static_cast<int>(code >> mantissa_bits);
    const double fraction = std::ldexp(code % (1U << mantissa_bits), -mantissa_bits);
    const int bias = (1 << (exponent_bits - 1)) - 1;
    return exponent == 0 ? std::ldexp(fraction, 1 - bias)
                         : std::ldexp(1 + fraction, exponent - bias);
  }

  [[nodiscard]] double decode(std::uint32_t code) const {
    const std::uint32_t rest = code & ~sign();
    const bool is_infinite = has_infinity() && rest == largest_finite + 1;
    const double value = rest <= largest_finite ? magnitude(rest) : is_infinite ? HUGE_VAL : NAN;
    return std::copysign(value, (code & sign()) != 0 ? -1.0 : 1.0);
  }

  /// What a value becomes: the nearest multiple of the format's spacing there, an even one in a
  /// tie.
  [[nodiscard]] double round(double value) const {
    const double largest = magnitude(largest_finite);
    if (std::isnan(value) || value == 0 || (std::isinf(value) && has_infinity())) return value;
    if (std::isinf(value)) return std::copysign(largest, value);
    const double spacing = std::max(magnitude(1), std::ldexp(1, std::ilogb(value) - mantissa_bits));
    const double nearest = std::nearbyint(value / spacing) * spacing;
    if (std::abs(nearest) <= largest) return nearest;
    return std::copysign(width() == 1 ? largest : HUGE_VAL, value);
  }

  [[nodiscard]] std::uint32_t code_at(const Bytes& bytes, std::size_t index) const {
    std::uint32_t code = 0;
    std::memcpy(&code, bytes.data() + index * width(), width());
    return code;
  }

  [[nodiscard]] Bytes pack(const std::vector<std::uint32_t>& codes) const {
    Bytes bytes(codes.size() * width());
    for (std::size_t i = 0; i < codes.size(); ++i) {
      std::memcpy(&bytes[i * width()], &codes[i], width());
    }
    return bytes;
  }
};

inline constexpr Format f32{DType::f32, 8, 23, 0x7f7f'ffff};
inline constexpr Format f16{DType::f16, 5, 10, 0x7bff};
inline constexpr Format bf16{DType::bf16, 8, 7, 0x7f7f};
inline constexpr Format e4m3{DType::f8_e4m3fn, 4, 3, 0x7e};
inline constexpr Format e5m2{DType::f8_e5m2, 5, 2, 0x7b};
inline constexpr std::array formats{f32, f16, bf16, e4m3, e5m2};

/// Every code of a narrow format. Of f32: special values, the ties of `to` and their neighbours,
/// and a seeded sample. The count is a multiple of 64.
inline Bytes inputs(const Format& from, const Format& to) {
  std::vector<std::uint32_t> codes;
  if (from.dtype != DType::f32) {
    for (std::uint32_t code = 0; code < 2 * from.sign(); ++code) codes.push_back(code);
    return from.pack(codes);
  }
  const auto add_around = [&](std::uint32_t code) {
    const std::uint32_t sign = codes.size() % 2 == 0 ? 0 : from.sign();
    for (const std::uint32_t near : {code - 1, code, code + 1}) codes.push_back(near ^ sign);
  };
  for (const std::uint32_t code : {0x0U, 0x80'0000U, 0x7f80'0000U, 0x7fc0'0000U, 0x7fff'ffffU}) {
    add_around(code);
    add_around(code);  // with the other sign
  }
  for (std::uint32_t code = 0; to.dtype != DType::f32 && code <= to.largest_finite; ++code) {
    const double tie = (to.magnitude(code) + to.magnitude(code + 1)) / 2;
    add_around(std::bit_cast<std::uint32_t>(static_cast<float>(tie)));
  }
  std::mt19937 random(1);
  codes.resize(codes.size() / 64 * 64 + 16384, 0);
  std::generate(codes.end() - 16320, codes.end(),
                [&] { return static_cast<std::uint32_t>(random()); });
  return from.pack(codes);
}

/// The first is no scale at all, and the last makes products that are subnormal in f32.
inline constexpr std::array scales{1.0F, -0.3F, 1e-38F};

}  // namespace hoist::reference
