// The built-in layouts, and what they have in common.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "hoist/error.hpp"
#include "hoist/layout.hpp"
#include "tensor/scalar.hpp"

namespace hoist::tensor {

void add_scaled_layouts(LayoutRegistry& registry);
void add_microscaled_layouts(LayoutRegistry& registry);
void add_gguf_layouts(LayoutRegistry& registry);

[[noreturn]] inline void refuse(const Layout& layout, const std::string& fault) {
  throw Error(ErrorCode::invalid_argument, layout.name() + ": " + fault);
}

inline PartInfo make_part(std::string name, DType dtype, Shape shape) {
  const std::uint64_t bytes = bytes_of(dtype, shape);
  return {std::move(name), dtype, std::move(shape), bytes};
}

/// The scale that takes the largest code to `amax`. Its reciprocal is always finite.
inline float scale_for(float amax, float largest_code) {
  return amax == 0 ? 1.0F : std::max(amax / largest_code, std::numeric_limits<float>::min());
}

/// Compares bits, which vectorises where floats would not.
inline float largest_magnitude_of(const auto& values) {
  std::int32_t largest = 0;
  for (const float value : values) {
    largest = std::max(largest, static_cast<std::int32_t>(scalar::as_bits(value) & ~f32_sign));
  }
  return scalar::as_float(largest);
}

inline float finite_scale_at(const Layout& layout, const std::byte* from) {
  const float scale = scalar::read<DType::f32>(from);
  if (!std::isfinite(scale)) refuse(layout, "a scale is " + std::to_string(scale));
  return scale;
}

}  // namespace hoist::tensor
