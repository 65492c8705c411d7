// The kernel that only takes time, as both CUDA and HIP. kernels.h comes before this file.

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
