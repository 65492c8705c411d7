#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "hoist/export.hpp"

namespace hoist {

enum class DType : std::uint8_t {
  f32,
  f16,
  bf16,
  f8_e4m3fn,
  f8_e5m2,
  f64,
  boolean,
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  u64,
  i64,
  c64,
  f8_e4m3fnuz,
  f8_e5m2fnuz,
  f8_e8m0,
  f6_e2m3,
  f6_e3m2,
  f4,
};

/// Extents, outermost first. Empty for a scalar.
using Shape = std::vector<std::uint64_t>;

/// The enumerator's own name; "bool" for DType::boolean.
HOIST_API std::string_view name_of(DType dtype) noexcept;
/// The reverse of name_of, in any letter case. Throws ErrorCode::invalid_argument.
HOIST_API DType parse_dtype(std::string_view name);
/// The width of one element.
HOIST_API unsigned bits_of(DType dtype) noexcept;

}  // namespace hoist
