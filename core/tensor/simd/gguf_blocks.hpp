// GGUF's blocks, in the manner of blocks.hpp. Each comment lists a block's fields in order.
#pragma once

#include <array>
#include <cstdint>

#include "tensor/simd/blocks.hpp"

namespace hoist::tensor {
namespace {

template <std::size_t block_elements, std::size_t block_bytes>
struct GgufBlock {
  static constexpr std::size_t elements = block_elements, bytes = block_bytes;
  GgufBlock(const DecodeJob& /*job*/, std::size_t /*row*/) {}
};

/// The f16 scale of a block, as a factor of widened integers.
HOIST_SIMD inline Floats step_at(const std::byte* from) {
  return half_at(from) * spread(unit<DType::i8>);
}

/// Codes of five bits: 32 top bits, then 16 bytes of nibbles.
HOIST_SIMD inline Bytes five_bits_at(const std::byte* from) {
  constexpr Bytes eighths = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1,
                             2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3};
  const Bytes owners = look_up(twice(from), eighths);
  constexpr Bytes bit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128,
                         1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  return nibbles_at(from + 4) | (reinterpret_cast<Bytes>((owners & bit) == bit) & 16);
}

/// f16 scale, 32 signed bytes.
struct Q80 : GgufBlock<32, 34> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    out(out.integers(at(block + 2)) * step_at(block));
  }
};

/// f16 scale, nibbles centred on 8.
struct Q40 : GgufBlock<32, 18> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    out(out.integers(nibbles_at(block + 2) - 8) * step_at(block));
  }
};

/// f16 scale, f16 minimum, nibbles.
struct Q41 : GgufBlock<32, 20> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    out(multiply_add(out.integers(nibbles_at(block + 4)), step_at(block), half_at(block + 2)));
  }
};

/// f16 scale, five-bit codes centred on 16.
struct Q50 : GgufBlock<32, 22> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    out(out.integers(five_bits_at(block + 2) - 16) * step_at(block));
  }
};

/// f16 scale, f16 minimum, five-bit codes.
struct Q51 : GgufBlock<32, 24> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    out(multiply_add(out.integers(five_bits_at(block + 4)), step_at(block), half_at(block + 2)));
  }
};

// The K types have eight runs of 32 elements. Each run or half of one has a small integer scale,
// and in some types an offset to subtract, which are multiples of an f16 of the block. `factors`
// works those out, and `decode` takes them from memory, where spreading one costs no arithmetic.

/// Scales in the first half, as factors of widened integers, and offsets in the second.
using Factors = std::array<float, lanes>;

HOIST_SIMD inline Floats multiples(const Bytes& codes, const Floats& of_scales,
                                   const Floats& of_offsets) {
  constexpr float one = unit<DType::i8>;
  return widen<DType::i8, DType::f32>(codes) *
         (halves(of_scales, of_offsets) * spread(one * one, one));
}

/// Two-bit codes lie four runs to a stretch of 32 bytes.
HOIST_SIMD inline Bytes two_bits_at(const std::byte* from, unsigned run, unsigned to = 0) {
  return field(at(from + run / 4 * lanes), 2, run % 4 * 2, to);
}

/// 16 bytes of a scale nibble under an offset nibble, two-bit codes, f16 units of both.
struct Q2K : GgufBlock<256, 84> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static Floats factors(const std::byte* block) {
    return multiples(nibbles_at(block), half_at(block + 80), half_at(block + 82));
  }
  HOIST_SIMD static void decode(const std::byte* block, const Factors& f, auto& out) {
    HOIST_UNROLL
    for (unsigned run = 0; run < 8; ++run) {
      out(multiply_subtract(out.integers(two_bits_at(block + 16, run)),
                            spread(f[2 * run], f[2 * run + 1]),
                            spread(f[16 + 2 * run], f[17 + 2 * run])));
    }
  }
};

/// Top bits of codes centred on 4, their two low bits, 16 six-bit scales centred on 32, f16 unit.
struct Q3K : GgufBlock<256, 110> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static Floats factors(const std::byte* block) {
    // Eight bytes of nibbles, and four of two top bits each, end the sixteen bytes that are read.
    const Bytes packed = twice(block + 92);
    constexpr Bytes low_places = {4, 5, 6, 7, 8, 9, 10, 11, 4, 5, 6, 7, 8, 9, 10, 11};
    constexpr Bytes top_places = {12, 13, 14, 15, 12, 13, 14, 15, 12, 13, 14, 15, 12, 13, 14, 15};
    const Bytes lows = field(look_up(packed, low_places), 4, Quads{0, 0, 4, 4});
    const Bytes tops = field(look_up(packed, top_places), 2, Quads{0, 2, 4, 6}, 4);
    const Floats step = half_at(block + 108) * spread(1 / 32.0F);
    return multiples((lows | tops) - 32, step, step);
  }
  HOIST_SIMD static void decode(const std::byte* block, const Factors& f, auto& out) {
    HOIST_UNROLL
    for (unsigned run = 0; run < 8; ++run) {
      // With its top bit inverted and in the place of the sign, a code is centred, and 32 times too
      // large.
      const Bytes codes = two_bits_at(block + 32, run, 5) | field(~at(block), 1, run, 7);
      out(out.integers(codes) * spread(f[2 * run], f[2 * run + 1]));
    }
  }
};

/// f16 units of scales and offsets, eight of each in six bits, (top bits of codes,) nibbles.
template <bool has_top_bits>
struct Q4OrQ5K : GgufBlock<256, has_top_bits ? 176 : 144> {
  using Q4OrQ5K::GgufBlock::GgufBlock;
  HOIST_SIMD static Floats factors(const std::byte* block) {
    // The first four of each kind are whole. The rest have a nibble in the last four bytes, and
    // their top bits above the first four.
    const auto packed = reinterpret_cast<Quads>(twice(block));
    const Quads own = __builtin_shufflevector(packed, packed, 1, 1, 1, 1, 6, 6, 6, 6);
    const Quads last = __builtin_shufflevector(packed, packed, 3, 3, 3, 3, 7, 7, 7, 7);
    constexpr std::uint32_t six = 0x3f3f'3f3f, low = 0x0f0f'0f0f, top = 0x3030'3030;
    const Quads both = (own >> Quads{0, 2, 0, 0, 0, 2} & Quads{six, top, 0, 0, six, top}) |
                       (last >> Quads{0, 0, 0, 0, 0, 4} & Quads{0, low, 0, 0, 0, low});
    return multiples(reinterpret_cast<Bytes>(both), half_at(block), half_at(block + 2));
  }
  HOIST_SIMD static void decode(const std::byte* block, const Factors& f, auto& out) {
    const std::byte* nibbles = block + (has_top_bits ? 48 : 16);
    HOIST_UNROLL
    for (unsigned run = 0; run < 8; ++run) {
      Bytes codes = field(at(nibbles + run / 2 * lanes), 4, run % 2 * 4);
      if constexpr (has_top_bits) codes |= field(at(block + 16), 1, run, 4);
      out(multiply_subtract(out.integers(codes), spread(f[run]), spread(f[16 + run])));
    }
  }
};

/// Nibbles of codes centred on 32, their two top bits, 16 signed scales, f16 unit.
struct Q6K : GgufBlock<256, 210> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static Floats factors(const std::byte* block) {
    const Floats step = half_at(block + 208);
    return multiples(twice(block + 192), step, step);
  }
  HOIST_SIMD static void decode(const std::byte* block, const Factors& f, auto& out) {
    HOIST_UNROLL
    for (unsigned run = 0; run < 8; ++run) {
      const Bytes low = field(at(block + (run / 4 * 2 + run % 2) * lanes), 4, run % 4 / 2 * 4);
      const Bytes codes = low | two_bits_at(block + 128, run, 4);
      out(out.integers(codes - 32) * spread(f[2 * run], f[2 * run + 1]));
    }
  }
};

}  // namespace
}  // namespace hoist::tensor
