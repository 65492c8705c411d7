// The loops and block formats of this folder are written once, over 32 lanes. The file of each
// instruction set defines the following in its unnamed namespace, and then includes loops.hpp.
//
//   HOIST_SIMD              the attribute of every function; a compiler flag would also reach
//                           inline functions that are shared with other files
//   reading                 the Reading that suits its processors
//   Floats                  32 of f32, with * and +
//   multiply_add(a, b, c)   fused or not, so only for exact products; multiply_subtract likewise
//   spread(low, high)       one value in the first 16 lanes, and one in the rest
//   halves(a, b)            the first 16 lanes of one, and the rest of the other
//   spread_half(from)       one f16 in all lanes
//   twice(from)             sixteen bytes in each half of Bytes
//   look_up(table, codes)   codes below 16, in a table that has the same in each half
//   load<from>(address)     from f32, f16 or bf16
//   widen<from, to>(Bytes)  from i8, f8_e4m3fn or f8_e5m2. The results count in unit<from>, a power
//                           of two, and within each half lie in the order that suits `to`
//   store<to, Origin>(address, Floats, bypass_cache)
#pragma once

#include <cstdint>

#include "tensor/kernels.hpp"

// These make the loops fast, and would make a build with sanitizers slow to compile.
#ifdef NDEBUG
#define HOIST_FLATTEN gnu::flatten
#define HOIST_UNROLL _Pragma("GCC unroll 8")
#else
#define HOIST_FLATTEN
#define HOIST_UNROLL
#endif

namespace hoist::tensor {

using Bytes = std::uint8_t __attribute__((vector_size(lanes)));

/// How a core reads memory fastest.
struct Reading {
  std::size_t ahead;  ///< how many bytes early to ask for it
  bool in_quarters;   ///< in four places at once, rather than in one
};

/// Where values came from. Any NaN among widened bytes is quiet and has a short payload, so that
/// rounding it to bf16 needs no special case.
enum class Origin : std::uint8_t { loaded, widened };

}  // namespace hoist::tensor
