#ifdef __x86_64__

// g++ 12 mistakes the unused operands of its own intrinsics for an error (GCC bug 105593).
#if !defined(__clang__) && __GNUC__ < 13
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

#include <immintrin.h>

#define HOIST_AVX512 __attribute__((target("avx512f")))
#include "tensor/cast_avx512.hpp"

namespace hoist::tensor {

CastKernel avx512_kernel(DType from, DType to) { return select_kernel<Avx512Loop>(from, to); }

}  // namespace hoist::tensor

#endif
