#ifdef __x86_64__

// g++ 12 mistakes the unused operands of its own intrinsics for an error (GCC bug 105593).
#if !defined(__clang__) && __GNUC__ < 13
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

#include <immintrin.h>

#define HOIST_SIMD __attribute__((target("avx512f,avx512bw,f16c")))
#include "tensor/simd/avx512.hpp"
#include "tensor/simd/loops.hpp"

hoist::tensor::Kernels hoist::tensor::avx512_kernels() { return {cast_kernel, decode_kernel, dot}; }

#endif
