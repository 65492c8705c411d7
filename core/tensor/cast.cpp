// Chooses a kernel and shares the work among threads.
#include "hoist/cast.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "hoist/error.hpp"
#include "tensor/cast_kernel.hpp"
#include "tensor/float_environment.hpp"

namespace hoist {
namespace {

/// An output of this size would push out of the cache more than it could later find there.
constexpr std::size_t large_output_bytes = 16 << 20;
/// Elements that repay the start of a thread.
constexpr std::size_t elements_per_thread = 1 << 20;
/// Threads claim this many elements at a time, so one that loses its processor holds up little.
constexpr std::size_t elements_per_claim = 1 << 18;

tensor::CastKernel kernel_for([[maybe_unused]] Simd simd, DType from, DType to) {
#ifdef __x86_64__
  if (simd == Simd::avx512) return tensor::avx512_kernel(from, to);
  if (simd == Simd::avx2) return tensor::avx2_kernel(from, to);
#endif
  return tensor::portable_kernel(from, to);
}

/// One call of `cast`, any range of which can be done on any thread.
struct Conversion {
  const std::byte* from;
  std::byte* to;
  std::size_t from_width;
  std::size_t to_width;
  float scale;
  bool is_copy;
  bool bypass_cache;
  tensor::CastKernel block_kernel;
  tensor::CastKernel edge_kernel;

  void operator()(std::size_t begin, std::size_t end) const {
    if (is_copy) {
      std::memcpy(to + begin * to_width, from + begin * from_width, (end - begin) * to_width);
      return;
    }
    // Blocks start on a cache line of the output, unless no element does.
    const std::size_t to_line =
        -reinterpret_cast<std::uintptr_t>(to + begin * to_width) % tensor::cache_line;
    const std::size_t first = std::min(begin + to_line / to_width, end);
    const std::size_t last = end - (end - first) % tensor::cast_block;

    const tensor::DefaultFloatEnvironment environment;
    edge_kernel(job(begin, first, false));
    block_kernel(job(first, last, bypass_cache && to_line % to_width == 0));
    edge_kernel(job(last, end, false));
  }

  [[nodiscard]] tensor::CastJob job(std::size_t begin, std::size_t end, bool bypass) const {
    return {from + begin * from_width, to + begin * to_width, end - begin, scale, bypass};
  }
};

std::size_t threads_for(std::size_t count, unsigned allowed) {
  const std::size_t useful = count / elements_per_thread;
  if (useful < 2) return 1;
  return std::min<std::size_t>(useful, allowed > 0 ? allowed : std::thread::hardware_concurrency());
}

void convert_on_threads(const Conversion& convert, std::size_t count, std::size_t threads) {
  std::atomic<std::size_t> unclaimed = 0;
  const auto work = [&] {
    for (std::size_t begin = 0; (begin = unclaimed.fetch_add(elements_per_claim)) < count;) {
      convert(begin, std::min(begin + elements_per_claim, count));
    }
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < threads) {
    try {
      others.emplace_back(work);
    } catch (const std::system_error&) {
      break;  // the threads that did start claim all the work
    }
  }
  work();
}

}  // namespace

Simd best_simd() noexcept {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f")) return Simd::avx512;
  // F16C came before AVX2, and x86-64-v3 requires both.
  if (__builtin_cpu_supports("avx2")) return Simd::avx2;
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

bool is_castable(DType dtype) noexcept {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16 ||
         dtype == DType::f8_e4m3fn || dtype == DType::f8_e5m2;
}

void cast(const void* from, DType from_dtype, void* to, DType to_dtype, std::size_t count,
          const CastOptions& options) {
  if (!is_castable(from_dtype) || !is_castable(to_dtype)) {
    throw Error(ErrorCode::unsupported,
                "cannot cast " + std::string(name_of(from_dtype)) + " to " +
                    std::string(name_of(to_dtype)) +
                    "; casts are among f32, f16, bf16, f8_e4m3fn and f8_e5m2");
  }
  if (!std::isfinite(options.scale)) {
    throw Error(ErrorCode::invalid_argument,
                "the scale of a cast must be finite, not " + std::to_string(options.scale));
  }
  if (count == 0) return;

  const std::size_t to_width = bits_of(to_dtype) / 8;
  const Conversion convert{
      .from = static_cast<const std::byte*>(from),
      .to = static_cast<std::byte*>(to),
      .from_width = bits_of(from_dtype) / 8,
      .to_width = to_width,
      .scale = options.scale,
      .is_copy = from_dtype == to_dtype && options.scale == 1.0F,
      .bypass_cache = options.bypass_cache || count * to_width >= large_output_bytes,
      .block_kernel = kernel_for(std::min(options.simd, best_simd()), from_dtype, to_dtype),
      .edge_kernel = tensor::portable_kernel(from_dtype, to_dtype),
  };
  const std::size_t threads = threads_for(count, options.threads);
  if (threads > 1) return convert_on_threads(convert, count, threads);
  convert(0, count);
}

}  // namespace hoist
