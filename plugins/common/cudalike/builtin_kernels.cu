// The plugins' own kernels, as both CUDA and HIP. convert_math.h comes before this file.

extern "C" __global__ void hoist_convert(void* to, const void* from, hoist_u64 count,
                                         hoist_u32 to_dtype, hoist_u32 from_dtype,
                                         hoist_u32 scale) {
  const hoist_u64 stride = (hoist_u64)gridDim.x * blockDim.x;
  for (hoist_u64 index = (hoist_u64)blockIdx.x * blockDim.x + threadIdx.x; index < count;
       index += stride) {
    hoist_convert_element(to, from, index, to_dtype, from_dtype, scale);
  }
}

#if defined(__NVPTX__)
#define HOIST_READ_CLOCK(ticks) asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ticks))
#elif defined(HOIST_HAS_WALL_CLOCK)
#define HOIST_READ_CLOCK(ticks) ticks = wall_clock64()
#endif

#ifdef HOIST_READ_CLOCK
// These clocks keep their rate whatever the processors' frequency does.
extern "C" __global__ void hoist_occupy(hoist_u64 ticks) {
  hoist_u64 start;
  hoist_u64 now;
  HOIST_READ_CLOCK(start);
  do {
    HOIST_READ_CLOCK(now);
  } while (now - start < ticks);
}
#endif
