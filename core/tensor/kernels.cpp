// What this processor has, and is good at.
#include "tensor/kernels.hpp"

#include <algorithm>

namespace hoist {

Simd best_simd() noexcept {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512bw")) return Simd::avx512;
  // F16C came before these, and x86-64-v3 requires all three.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Simd::avx2;
#endif
  return Simd::portable;
}

std::string_view name_of(Simd simd) noexcept {
  switch (simd) {
    case Simd::avx512: return "avx512";
    case Simd::avx2: return "avx2";
    case Simd::portable: break;
  }
  return "portable";
}

namespace tensor {

Kernels kernels_for([[maybe_unused]] Simd at_most) {
#ifdef __x86_64__
  const Simd simd = std::min(at_most, best_simd());
  if (simd == Simd::avx512) return avx512_kernels();
  if (simd == Simd::avx2) return avx2_kernels();
#endif
  return portable_kernels();
}

bool repays_bypass(std::size_t output_bytes) {
#ifdef __x86_64__
  // On these servers a core writes faster through the cache, if it prefetches.
  __builtin_cpu_init();
  if (__builtin_cpu_is("skylake-avx512") || __builtin_cpu_is("cascadelake") ||
      __builtin_cpu_is("cooperlake")) {
    return false;
  }
#endif
  // So large an output would push out of the cache more than it could later find there.
  return output_bytes >= 16 << 20;
}

void finish_bypass() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

}  // namespace tensor
}  // namespace hoist
