// The loops and block formats of this folder are written once, over 32 lanes. The file of each
// instruction set defines the following in its unnamed namespace, and then includes loops.hpp.
//
//   HOIST_SIMD                 the attribute of every function; a compiler flag would also reach
//                              inline functions that are shared with other files
//   Floats                     32 of f32, with * and - and +
//   spread(low, high)          one value in the first 16 lanes, and one in the rest
//   widen<dtype>(Bytes)        from i8, f8_e4m3fn or f8_e5m2
//   load<dtype>(from)          from f32, f16 or bf16
//   load_half(from)            one f16
//   store<dtype, Nans>(to, Floats, bypass_cache)
#pragma once

#include <cstdint>

#include "tensor/kernels.hpp"

namespace hoist::tensor {

using Bytes = std::uint8_t __attribute__((vector_size(lanes)));

/// Rounding to bf16 needs no special case for a NaN that is quiet and has a short payload.
enum class Nans : std::uint8_t { any, short_and_quiet };

}  // namespace hoist::tensor
