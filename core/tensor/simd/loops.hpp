// The kernels of kernels.hpp, over the lanes of lanes.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "tensor/simd/blocks.hpp"
#include "tensor/simd/gguf_blocks.hpp"

namespace hoist::tensor {
namespace {

/// Asks early for memory that a loop will reach, since the processor's own prefetching stops at the
/// end of every page. The address may lie past the range, so it is formed as an integer.
template <std::size_t bytes>
HOIST_SIMD inline void prefetch_ahead(const std::byte* from, std::size_t distance = reading.ahead) {
  const std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(from) + distance;
  HOIST_UNROLL
  for (std::size_t i = 0; i < bytes; i += cache_line) {
    __builtin_prefetch(reinterpret_cast<const void*>(ahead + i));
  }
}

/// Rounds values and writes them one after another.
template <DType dtype, Origin origin>
struct Output {
  std::byte* to;
  bool bypass_cache;

  template <DType from>
  HOIST_SIMD static Floats widened(const Bytes& codes) {
    return widen<from, dtype>(codes);
  }
  HOIST_SIMD static Floats integers(const Bytes& codes) { return widened<DType::i8>(codes); }

  HOIST_SIMD void operator()(const Floats& values) {
    store<dtype, origin>(to, values, bypass_cache);
    if (!bypass_cache) prefetch_ahead<lanes * width_of<dtype>>(to, 2048);
    to += lanes * width_of<dtype>;
  }
};

/// Which block of `count` to convert at some turn, when reading in quarters. They take turns, two
/// blocks at a time to fill whole lines of the output.
inline std::size_t interleaved(std::size_t turn, std::size_t count) {
  const std::size_t quarter = count / 8 * 2;
  return turn < 4 * quarter ? turn / 2 % 4 * quarter + turn / 8 * 2 + turn % 2 : turn;
}

/// `first` is the number within its row of the block at `from`.
template <DType dtype, Origin origin, class Format>
[[gnu::noinline, HOIST_FLATTEN]] HOIST_SIMD void convert_blocks(const Format format,
                                                                const std::byte* from,
                                                                std::byte* to, std::size_t first,
                                                                std::size_t count,
                                                                bool bypass_cache) {
  constexpr std::size_t bytes = Format::bytes;
  if constexpr (requires { Format::factors(from); }) {
    // Factors take long to arrive, so they are worked out a block early.
    std::array<Factors, 2> factors;
    Output<dtype, origin> out{to, bypass_cache};
    for (std::size_t i = 0; i <= count; ++i) {
      prefetch_ahead<bytes>(from + i * bytes);
      if (i < count) {
        store<DType::f32, origin>(reinterpret_cast<std::byte*>(&factors[i % 2]),
                                  Format::factors(from + i * bytes), false);
      }
      if (i > 0) Format::decode(from + (i - 1) * bytes, factors[(i - 1) % 2], out);
    }
  } else {
    for (std::size_t turn = 0; turn < count; ++turn) {
      const std::size_t i =
          reading.in_quarters && bytes > cache_line ? interleaved(turn, count) : turn;
      Output<dtype, origin> out{to + i * Format::elements * width_of<dtype>, bypass_cache};
      prefetch_ahead<bytes>(from + i * bytes);
      format.decode(from + i * bytes, first + i, out);
    }
  }
}

/// A short last block goes through padded copies.
template <DType dtype, Origin origin, class Format>
void convert_row(const Format& format, const std::byte* from, std::byte* to, std::size_t count,
                 bool bypass_cache) {
  const std::size_t whole = count / Format::elements;
  convert_blocks<dtype, origin>(format, from, to, 0, whole, bypass_cache);
  if (const std::size_t rest = count % Format::elements; rest > 0) {
    std::array<std::byte, Format::bytes> block{};
    std::array<std::byte, Format::elements * width_of<dtype>> values{};
    std::memcpy(block.data(), from + whole * Format::bytes,
                (rest * Format::bytes + Format::elements - 1) / Format::elements);
    convert_blocks<dtype, origin>(format, block.data(), values.data(), whole, 1, false);
    std::memcpy(to + whole * values.size(), values.data(), rest * width_of<dtype>);
  }
}

template <DType from, DType to>
void run_cast(CastJob job) {
  constexpr Origin origin = width_of<from> == 1 ? Origin::widened : Origin::loaded;
  const Plain<from> format{job.scale};
  // All but the first few start on a cache line of the output, unless no element does.
  const std::size_t to_line = -reinterpret_cast<std::uintptr_t>(job.to) % cache_line;
  const bool bypass_cache = job.bypass_cache && to_line % width_of<to> == 0;
  const std::size_t few = bypass_cache ? std::min(to_line / width_of<to>, job.count) : 0;
  if (few > 0) convert_row<to, origin>(format, job.from, job.to, few, false);
  convert_row<to, origin>(format, job.from + few * width_of<from>, job.to + few * width_of<to>,
                          job.count - few, bypass_cache);
}

template <class Format, DType to>
void run_decode(const DecodeJob& job) {
  for (std::size_t row = 0; row < job.rows; ++row) {
    std::byte* target = job.to + row * job.columns * width_of<to>;
    const bool starts_line = reinterpret_cast<std::uintptr_t>(target) % cache_line == 0;
    convert_row<to, Origin::widened>(Format(job, job.first_row + row),
                                     job.from + row * job.row_bytes, target, job.columns,
                                     job.bypass_cache && starts_line);
  }
}

template <DType from>
CastKernel cast_from(DType to) {
  switch (to) {
    case DType::f16: return run_cast<from, DType::f16>;
    case DType::bf16: return run_cast<from, DType::bf16>;
    case DType::f8_e4m3fn: return run_cast<from, DType::f8_e4m3fn>;
    case DType::f8_e5m2: return run_cast<from, DType::f8_e5m2>;
    default: return run_cast<from, DType::f32>;
  }
}

inline CastKernel cast_kernel(DType from, DType to) {
  switch (from) {
    case DType::i8:
      return to == DType::f16    ? run_cast<DType::i8, DType::f16>
             : to == DType::bf16 ? run_cast<DType::i8, DType::bf16>
                                 : run_cast<DType::i8, DType::f32>;
    case DType::f16: return cast_from<DType::f16>(to);
    case DType::bf16: return cast_from<DType::bf16>(to);
    case DType::f8_e4m3fn: return cast_from<DType::f8_e4m3fn>(to);
    case DType::f8_e5m2: return cast_from<DType::f8_e5m2>(to);
    default: return cast_from<DType::f32>(to);
  }
}

template <class Format>
DecodeKernel decode_from(DType to) {
  switch (to) {
    case DType::f16: return run_decode<Format, DType::f16>;
    case DType::bf16: return run_decode<Format, DType::bf16>;
    default: return run_decode<Format, DType::f32>;
  }
}

inline DecodeKernel decode_kernel(Coding coding, DType to) {
  switch (coding) {
    case Coding::mxfp8: return decode_from<Mxfp8>(to);
    case Coding::nvfp4: return decode_from<Nvfp4>(to);
    case Coding::q4_0: return decode_from<Q40>(to);
    case Coding::q4_1: return decode_from<Q41>(to);
    case Coding::q5_0: return decode_from<Q50>(to);
    case Coding::q5_1: return decode_from<Q51>(to);
    case Coding::q8_0: return decode_from<Q80>(to);
    case Coding::q2_k: return decode_from<Q2K>(to);
    case Coding::q3_k: return decode_from<Q3K>(to);
    case Coding::q4_k: return decode_from<Q4OrQ5K<false>>(to);
    case Coding::q5_k: return decode_from<Q4OrQ5K<true>>(to);
    case Coding::q6_k: break;
  }
  return decode_from<Q6K>(to);
}

/// Each lane has a sum of its own, and those are then added in halves.
HOIST_SIMD inline float dot(const float* a, const float* b, std::size_t count) {
  Floats sums = spread(0);
  std::size_t done = 0;
  for (; done + lanes <= count; done += lanes) {
    sums = sums + load<DType::f32>(reinterpret_cast<const std::byte*>(a + done)) *
                      load<DType::f32>(reinterpret_cast<const std::byte*>(b + done));
  }
  auto lane = std::bit_cast<std::array<float, lanes>>(sums);
  for (std::size_t i = 0; done + i < count; ++i) lane[i] += a[done + i] * b[done + i];
  for (std::size_t half = lanes / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) lane[i] += lane[i + half];
  }
  return lane[0];
}

}  // namespace
}  // namespace hoist::tensor
