/* The plugins' own kernels, as OpenCL C, CUDA and HIP at once. decode_math.h comes first.
 *
 * Each serves every dtype and layout, since drivers compile it on the user's time; all items take
 * the same branches. Each loops, so any grid along x gives the same result. A buffer comes with an
 * offset in bytes, which need not be aligned as an OpenCL sub-buffer must. */
#ifndef HOIST_KERNELS_H
#define HOIST_KERNELS_H

#ifndef HOIST_DECODE_MATH_H
#include "common/decode_math.h"
#endif

#if defined(__OPENCL_C_VERSION__)
#define HOIST_KERNEL kernel void
#define HOIST_OWN_ITEM get_global_id(0)
#define HOIST_ALL_ITEMS get_global_size(0)
#elif !defined(HOIST_KERNEL)
#define HOIST_KERNEL extern "C" __global__ void
#define HOIST_OWN_ITEM ((hoist_u64)blockIdx.x * blockDim.x + threadIdx.x)
#define HOIST_ALL_ITEMS ((hoist_u64)gridDim.x * blockDim.x)
#endif

/* `scale` is the bits of an f32. */
HOIST_KERNEL hoist_convert(HOIST_GLOBAL unsigned char* to, hoist_u64 to_offset, hoist_bytes from,
                           hoist_u64 from_offset, hoist_u64 count, hoist_u32 to_dtype,
                           hoist_u32 from_dtype, hoist_u32 scale) {
  for (hoist_u64 index = HOIST_OWN_ITEM; index < count; index += HOIST_ALL_ITEMS) {
    const hoist_u32 bits = hoist_load(from + from_offset, index, from_dtype);
    hoist_store(to + to_offset, index, to_dtype,
                hoist_convert_bits(bits, to_dtype, from_dtype, scale));
  }
}

HOIST_KERNEL hoist_decode(HOIST_GLOBAL unsigned char* to, hoist_u64 to_offset, hoist_bytes data,
                          hoist_u64 data_offset, hoist_bytes scales, hoist_u64 scales_offset,
                          hoist_bytes second_scale, hoist_u64 second_offset, hoist_u64 count,
                          hoist_u64 columns, hoist_u64 scale_bytes, hoist_u32 dtype,
                          hoist_u32 layout) {
  for (hoist_u64 index = HOIST_OWN_ITEM; index < count; index += HOIST_ALL_ITEMS) {
    const hoist_u32 bits =
        hoist_decode_element(data + data_offset, scales + scales_offset, scale_bytes,
                             second_scale + second_offset, index, columns, layout);
    hoist_store(to + to_offset, index, dtype, hoist_narrow(bits, dtype));
  }
}

/* The sum uses the device's floats, and so needs one that keeps subnormals. */
HOIST_KERNEL hoist_add_low_rank(HOIST_GLOBAL unsigned char* weight, hoist_u64 weight_offset,
                                hoist_bytes up, hoist_u64 up_offset, hoist_bytes down,
                                hoist_u64 down_offset, hoist_u64 count, hoist_u64 columns,
                                hoist_u64 rank, hoist_u32 dtype) {
  for (hoist_u64 index = HOIST_OWN_ITEM; index < count; index += HOIST_ALL_ITEMS) {
    const hoist_u64 row = index / columns;
    const HOIST_GLOBAL float* left = (const HOIST_GLOBAL float*)(up + up_offset) + row * rank;
    const HOIST_GLOBAL float* right =
        (const HOIST_GLOBAL float*)(down + down_offset) + (index - row * columns);
    float sum = 0;
    for (hoist_u64 r = 0; r < rank; ++r) sum = HOIST_FMA(left[r], right[r * columns], sum);
    const hoist_u32 old = hoist_widen(hoist_load(weight + weight_offset, index, dtype), dtype);
    hoist_store(weight + weight_offset, index, dtype,
                hoist_narrow(HOIST_AS_BITS(HOIST_AS_FLOAT(old) + sum), dtype));
  }
}

#endif
