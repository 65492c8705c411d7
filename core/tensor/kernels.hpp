// What each instruction set provides. Every kernel widens to f32, scales, and narrows, and expects
// the default floating-point environment.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hoist/cast.hpp"
#include "hoist/dtype.hpp"

namespace hoist::tensor {

/// Kernels work on this many elements at a time.
inline constexpr std::size_t lanes = 32;
/// The alignment that writing around the cache needs.
inline constexpr std::size_t cache_line = 64;

struct CastJob {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  std::size_t count = 0;
  float scale = 1.0F;         ///< 1 is not multiplied by, which would alter a signalling NaN
  bool bypass_cache = false;  ///< then `finish_bypass` must follow
};

/// The layouts that are more than a cast.
enum class Coding : std::uint8_t {
  mxfp8,
  nvfp4,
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
};

/// Rows of packed data. Blocks that carry their own scales all count as one row.
struct DecodeJob {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  std::size_t columns = 0;
  std::size_t rows = 1;
  std::size_t row_bytes = 0;
  std::size_t first_row = 0;          ///< within the tensor, to find the scales
  const std::byte* scales = nullptr;  ///< the tensor's swizzled grid, if it has one
  std::size_t scale_columns = 0;      ///< of that grid, padded
  float scale = 1.0F;                 ///< of the whole tensor; finite
  bool bypass_cache = false;          ///< then `finish_bypass` must follow
};

using CastKernel = void (*)(CastJob);
using DecodeKernel = void (*)(const DecodeJob&);
using DotKernel = float (*)(const float* a, const float* b, std::size_t count);

struct Kernels {
  CastKernel (*cast)(DType from, DType to);         ///< both castable, or from i8
  DecodeKernel (*decode)(Coding coding, DType to);  ///< to f32, f16 or bf16
  DotKernel dot;
};

// The vector kernels exist on x86-64 only.
Kernels portable_kernels();
Kernels avx2_kernels();
Kernels avx512_kernels();

/// The best that this processor has, up to a level.
Kernels kernels_for(Simd at_most);

/// Whether an output of this size is written faster around the cache.
bool repays_bypass(std::size_t output_bytes);
/// Orders what this thread wrote around the cache before whatever it writes next.
void finish_bypass();

}  // namespace hoist::tensor
