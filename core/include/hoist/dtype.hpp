#pragma once

#include <cstdint>
#include <string>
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
  // GGUF's block types, which keep their scales among their elements.
  q4_0,
  q4_1,
  q5_0,
  q5_1,
  q8_0,
  q2_k,
  q3_k,
  q4_k,
  q5_k,
  q6_k,
  q8_1,
  q8_k,
  q1_0,
  iq1_s,
  iq1_m,
  iq2_xxs,
  iq2_xs,
  iq2_s,
  iq3_xxs,
  iq3_s,
  iq4_nl,
  iq4_xs,
  tq1_0,
  tq2_0,
  gguf_mxfp4,
  gguf_nvfp4,
};

/// Extents, outermost first. Empty for a scalar.
using Shape = std::vector<std::uint64_t>;

/// Consecutive indices of one dimension.
struct Interval {
  std::uint64_t first = 0;
  std::uint64_t count = 0;

  bool operator==(const Interval&) const = default;
};

/// The enumerator's own name; "bool" for DType::boolean.
HOIST_API std::string_view name_of(DType dtype) noexcept;
/// The reverse of name_of, in any letter case. Throws ErrorCode::invalid_argument.
HOIST_API DType parse_dtype(std::string_view name);

/// The shortest run of elements that fills whole bytes: 1 in 4 for f32, 32 in 34 for q8_0.
struct DTypeBlock {
  unsigned elements = 1;
  unsigned bytes = 1;
};

HOIST_API DTypeBlock block_of(DType dtype) noexcept;
/// Whether this is one of GGUF's block types.
HOIST_API bool is_block_type(DType dtype) noexcept;
/// The width of one element. For a block type it is rounded up, so take sizes from `bytes_of`.
HOIST_API unsigned bits_of(DType dtype) noexcept;

/// Throws ErrorCode::invalid_argument if the count overflows.
HOIST_API std::uint64_t elements_of(const Shape& shape);
/// Throws ErrorCode::invalid_argument if the size overflows, or the elements end inside a block.
/// A block may span rows.
HOIST_API std::uint64_t bytes_of(DType dtype, const Shape& shape);
/// "[2, 3]".
HOIST_API std::string format_shape(const Shape& shape);

}  // namespace hoist
