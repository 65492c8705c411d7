// Lanes as arrays, for any processor.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "tensor/scalar.hpp"
#include "tensor/simd/lanes.hpp"

// Vectors never leave this file, so how they are passed does not matter.
#pragma GCC diagnostic ignored "-Wpsabi"
#define HOIST_SIMD

namespace hoist::tensor {
namespace {

constexpr Reading reading{.ahead = 512, .in_quarters = false};

struct Floats {
  std::array<float, lanes> lane;
};

template <class Function>
Floats each_lane(Function function) {
  Floats result;
  for (std::size_t i = 0; i < lanes; ++i) result.lane[i] = function(i);
  return result;
}

Floats operator*(const Floats& a, const Floats& b) {
  return each_lane([&](std::size_t i) { return a.lane[i] * b.lane[i]; });
}
Floats operator+(const Floats& a, const Floats& b) {
  return each_lane([&](std::size_t i) { return a.lane[i] + b.lane[i]; });
}
Floats multiply_add(const Floats& a, const Floats& b, const Floats& c) { return a * b + c; }
Floats multiply_subtract(const Floats& a, const Floats& b, const Floats& c) {
  return each_lane([&](std::size_t i) { return a.lane[i] * b.lane[i] - c.lane[i]; });
}

Floats spread(float low, float high) {
  return each_lane([=](std::size_t i) { return i < lanes / 2 ? low : high; });
}

Floats halves(const Floats& a, const Floats& b) {
  return each_lane([&](std::size_t i) { return (i < lanes / 2 ? a : b).lane[i]; });
}

Floats spread_half(const std::byte* from) {
  const float value = scalar::read<DType::f16>(from);
  return spread(value, value);
}

Bytes twice(const std::byte* from) {
  std::array<std::byte, lanes> both{};
  std::copy_n(from, lanes / 2, std::copy_n(from, lanes / 2, both.begin()));
  return std::bit_cast<Bytes>(both);
}

Bytes look_up(const Bytes& table, const Bytes& codes) {
  Bytes found{};
  for (std::size_t i = 0; i < lanes; ++i) found[i] = table[codes[i]];
  return found;
}

template <DType>
inline constexpr float unit = 1;

// This and `store` are shared by all formats, which keeps the file quick to compile.
template <DType dtype, DType /*to*/>
[[gnu::noinline]] Floats widen(const Bytes& codes) {
  return each_lane([&](std::size_t i) {
    if constexpr (dtype == DType::i8) {
      return static_cast<float>(static_cast<std::int8_t>(codes[i]));
    } else {
      return scalar::as_float(scalar::widen<dtype>(codes[i]));
    }
  });
}

template <DType dtype>
Floats load(const std::byte* from) {
  return each_lane([=](std::size_t i) { return scalar::read<dtype>(from + i * width_of<dtype>); });
}

template <DType dtype, Origin>
[[gnu::noinline]] void store(std::byte* to, const Floats& values, bool /*bypass_cache*/) {
  for (std::size_t i = 0; i < lanes; ++i) {
    scalar::write<dtype>(to + i * width_of<dtype>, values.lane[i]);
  }
}

}  // namespace
}  // namespace hoist::tensor

#include "tensor/simd/loops.hpp"

hoist::tensor::Kernels hoist::tensor::portable_kernels() {
  return {cast_kernel, decode_kernel, dot};
}
