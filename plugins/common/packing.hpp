// The quantized layouts of hoist_decoding (plugin.h), and how large their parts must be.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "hoist/plugin.h"
#include "hoist/plugin/error.hpp"

namespace hoist::common {

enum class Scaling : std::uint8_t {
  outer,         ///< one f32 for the tensor, or one for each row
  swizzled,      ///< a byte for each block; rows are padded to whole blocks
  two_level,     ///< the same, and an f32 for the tensor
  inside_blocks  ///< blocks run on from one row to the next
};

struct Packing {
  std::string_view name;
  Scaling scaling;
  std::uint32_t block_elements;
  std::uint32_t block_bytes;
};

/// decode_math.h numbers them in this order.
inline constexpr std::array<Packing, 15> packings{{
    {"float8_e4m3fn", Scaling::outer, 1, 1},
    {"float8_e5m2", Scaling::outer, 1, 1},
    {"int8_tensorwise", Scaling::outer, 1, 1},
    {"mxfp8", Scaling::swizzled, 32, 32},
    {"nvfp4", Scaling::two_level, 16, 8},
    {"q4_0", Scaling::inside_blocks, 32, 18},
    {"q4_1", Scaling::inside_blocks, 32, 20},
    {"q5_0", Scaling::inside_blocks, 32, 22},
    {"q5_1", Scaling::inside_blocks, 32, 24},
    {"q8_0", Scaling::inside_blocks, 32, 34},
    {"q2_k", Scaling::inside_blocks, 256, 84},
    {"q3_k", Scaling::inside_blocks, 256, 110},
    {"q4_k", Scaling::inside_blocks, 256, 144},
    {"q5_k", Scaling::inside_blocks, 256, 176},
    {"q6_k", Scaling::inside_blocks, 256, 210},
}};

/// The size of an element of a weight. Throws HOIST_UNSUPPORTED unless it is f32, f16 or bf16.
inline std::uint32_t weight_element_bytes(hoist_dtype dtype) {
  if (dtype > HOIST_DTYPE_BF16) {
    throw plugin::Error(HOIST_UNSUPPORTED,
                        "a weight must be f32, f16 or bf16, not dtype " + std::to_string(dtype));
  }
  return dtype == HOIST_DTYPE_F32 ? 4 : 2;
}

/// Throws HOIST_UNSUPPORTED unless `layout` is known, and decodes to `to`.
inline const Packing& find_packing(std::string_view layout, hoist_dtype to) {
  weight_element_bytes(to);
  const auto* found = std::ranges::find(packings, layout, &Packing::name);
  if (found == packings.end()) {
    throw plugin::Error(HOIST_UNSUPPORTED, "it has no decoder for " + std::string(layout));
  }
  return *found;
}

/// rows × columns, which leaves room to pad it and to count its bytes.
inline std::uint64_t matrix_elements(std::uint64_t rows, std::uint64_t columns) {
  if (columns != 0 && rows > (std::uint64_t{1} << 48) / columns) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "no matrix has " + std::to_string(rows) + " x " +
                                                    std::to_string(columns) + " elements");
  }
  return rows * columns;
}

/// The bytes that a decoding touches, which are 0 for a part that it does not.
struct PackedExtents {
  std::uint64_t to = 0;
  std::uint64_t data = 0;
  std::array<std::uint64_t, 2> scales{};
};

/// Throws HOIST_INVALID_ARGUMENT, naming the part, if one is too small.
inline PackedExtents checked_extents(const hoist_decoding& decoding) {
  const auto& [name, scaling, block_elements, block_bytes] =
      find_packing(decoding.layout, decoding.to_dtype);
  const std::uint64_t rows = decoding.rows;
  const std::uint64_t elements = matrix_elements(rows, decoding.columns);
  const auto refuse = [&](const std::string& reason) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, std::to_string(rows) + " x " +
                                                    std::to_string(decoding.columns) + " of " +
                                                    decoding.layout + " needs " + reason);
  };

  PackedExtents extents{.to = elements * weight_element_bytes(decoding.to_dtype)};
  if (scaling == Scaling::outer) {
    const std::uint64_t given = decoding.scales[0].bytes;
    extents.data = elements;
    if (given != 0)
      extents.scales[0] = given <= sizeof(float) ? sizeof(float) : rows * sizeof(float);
  } else if (scaling == Scaling::inside_blocks) {
    if (elements % block_elements != 0) refuse("whole blocks of " + std::to_string(block_elements));
    extents.data = elements / block_elements * block_bytes;
  } else {
    const std::uint64_t blocks = (decoding.columns + block_elements - 1) / block_elements;
    extents.data = rows * blocks * block_bytes;
    extents.scales[0] = (rows + 127) / 128 * ((blocks + 3) / 4) * 512;
    if (scaling == Scaling::two_level) extents.scales[1] = sizeof(float);
  }

  const auto require = [&](const hoist_part& part, std::uint64_t bytes, const char* what) {
    if (part.bytes >= bytes) return;
    refuse(std::to_string(bytes) + " bytes of " + what + ", not " + std::to_string(part.bytes));
  };
  require(decoding.data, extents.data, "data");
  require(decoding.scales[0], extents.scales[0], "scales");
  require(decoding.scales[1], extents.scales[1], "its second scale");
  return extents;
}

}  // namespace hoist::common
