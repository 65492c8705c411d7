// What each instruction set provides. Every kernel widens to f32, scales, and narrows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hoist/dtype.hpp"

namespace hoist::tensor {

/// Vector kernels take whole blocks of this many elements.
inline constexpr std::size_t cast_block = 16;
/// The alignment that writing around the cache needs.
inline constexpr std::size_t cache_line = 64;

/// Asks early for input that a loop will reach, since the processor's own prefetching stops at the
/// end of every page. The address may lie past the input, so it is formed as an integer.
inline void prefetch_ahead(const std::byte* from) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(from) + 2048));
}

struct CastJob {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  std::size_t count = 0;
  float scale = 1.0F;  ///< 1 is not multiplied by, which would alter a signalling NaN
  bool bypass_cache = false;
};

/// Expects the default floating-point environment.
using CastKernel = void (*)(CastJob);

// Both types must be castable. The vector kernels exist on x86-64 only.
CastKernel portable_kernel(DType from, DType to);
CastKernel avx2_kernel(DType from, DType to);
CastKernel avx512_kernel(DType from, DType to);

// These two are static because g++ 12 overlooks that a template given as an argument is local to
// its file, and lets the linker merge the loops of different instruction sets.

/// Returns `function.operator()<dtype>()`, for a castable type known only at run time.
template <class Function>
static auto with_castable(DType dtype, Function function) {
  switch (dtype) {
    case DType::f16: return function.template operator()<DType::f16>();
    case DType::bf16: return function.template operator()<DType::bf16>();
    case DType::f8_e4m3fn: return function.template operator()<DType::f8_e4m3fn>();
    case DType::f8_e5m2: return function.template operator()<DType::f8_e5m2>();
    default: return function.template operator()<DType::f32>();
  }
}

/// The address of `Loop<from, to>::run`.
template <template <DType, DType> class Loop>
static CastKernel select_kernel(DType from, DType to) {
  return with_castable(from, [to]<DType source>() {
    return with_castable(to,
                         []<DType target>() -> CastKernel { return Loop<source, target>::run; });
  });
}

}  // namespace hoist::tensor
