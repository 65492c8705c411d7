// GGUF's blocks, in the manner of blocks.hpp. Each comment lists a block's fields in order. Where
// a product feeds a sum it is exact in f32, so fusing the two changes nothing.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "tensor/simd/blocks.hpp"

namespace hoist::tensor {
namespace {

template <std::size_t block_elements, std::size_t block_bytes>
struct GgufBlock {
  static constexpr std::size_t elements = block_elements, bytes = block_bytes;
  GgufBlock(const DecodeJob& /*job*/, std::size_t /*row*/) {}
};

/// Codes of five bits: 32 top bits, then 16 bytes of nibbles.
HOIST_SIMD inline Bytes five_bits_at(const std::byte* from) {
  const auto word = reinterpret_cast<Bytes>(Quads{} + at<std::uint32_t>(from));
  const Bytes owners =
      __builtin_shufflevector(word, word, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 18, 18,
                              18, 18, 18, 18, 18, 18, 19, 19, 19, 19, 19, 19, 19, 19);
  constexpr Bytes bit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128,
                         1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  return nibbles_at(from + 4) | (reinterpret_cast<Bytes>((owners & bit) == bit) & 16);
}

/// f16 scale, 32 signed bytes.
struct Q80 : GgufBlock<32, 34> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    out(integers(at(block + 2)) * spread(half_at(block)));
  }
};

/// f16 scale, nibbles centred on 8.
struct Q40 : GgufBlock<32, 18> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    out(integers(nibbles_at(block + 2) - 8) * spread(half_at(block)));
  }
};

/// f16 scale, f16 minimum, nibbles.
struct Q41 : GgufBlock<32, 20> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    out(integers(nibbles_at(block + 4)) * spread(half_at(block)) + spread(half_at(block + 2)));
  }
};

/// f16 scale, five-bit codes centred on 16.
struct Q50 : GgufBlock<32, 22> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    out(integers(five_bits_at(block + 2) - 16) * spread(half_at(block)));
  }
};

/// f16 scale, f16 minimum, five-bit codes.
struct Q51 : GgufBlock<32, 24> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    out(integers(five_bits_at(block + 4)) * spread(half_at(block)) + spread(half_at(block + 2)));
  }
};

// The K types have eight runs of 32 elements. Each run or half of one has a small integer scale,
// and in some types an offset to subtract, which are multiples of an f16 of the block.

using Factors = std::array<float, lanes>;

HOIST_SIMD inline Factors multiples(const Bytes& codes, const Floats& units) {
  const Floats products = integers(codes) * units;
  Factors factors;
  std::memcpy(factors.data(), &products, sizeof factors);
  // Spreading a factor costs no arithmetic if it comes from memory.
  asm("" : "+m"(factors));
  return factors;
}

/// Two-bit codes lie four runs to a stretch of 32 bytes.
HOIST_SIMD inline Bytes two_bits_at(const std::byte* from, unsigned run) {
  return field(at(from + run / 4 * lanes), run % 4 * 2, 2);
}

/// 16 bytes of a scale nibble under an offset nibble, two-bit codes, f16 units of both.
struct Q2K : GgufBlock<256, 84> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    const Factors f =
        multiples(nibbles_at(block), spread(half_at(block + 80), half_at(block + 82)));
#pragma GCC unroll 4
    for (unsigned run = 0; run < 8; ++run) {
      out(integers(two_bits_at(block + 16, run)) * spread(f[2 * run], f[2 * run + 1]) -
          spread(f[16 + 2 * run], f[17 + 2 * run]));
    }
  }
};

/// Top bits of codes centred on 4, their two low bits, 16 six-bit scales centred on 32, f16 unit.
struct Q3K : GgufBlock<256, 110> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    const auto [first, second, tops] = at<std::array<std::uint32_t, 3>>(block + 96);
    const Quads lows = {first, second, first >> 4, second >> 4};
    const Quads highs = {tops << 4, tops << 2, tops, tops >> 2};
    const auto scales = reinterpret_cast<Bytes>((lows & 0x0f0f'0f0f) | (highs & 0x3030'3030));
    const Factors f = multiples(scales - 32, spread(half_at(block + 108)));
#pragma GCC unroll 8
    for (unsigned run = 0; run < 8; ++run) {
      const Bytes codes = two_bits_at(block + 32, run) | raised(field(at(block), run, 1), 2);
      out(integers(codes - 4) * spread(f[2 * run], f[2 * run + 1]));
    }
  }
};

/// f16 units of scales and offsets, eight of each in six bits, (top bits of codes,) nibbles.
template <bool has_top_bits>
struct Q4OrQ5K : GgufBlock<256, has_top_bits ? 176 : 144> {
  using Q4OrQ5K::GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    // The first four of each kind are whole. The rest have a nibble in the third word, and their
    // top bits above the first four.
    const auto [scales, offsets, rest] = at<std::array<std::uint32_t, 3>>(block + 4);
    constexpr std::uint32_t six = 0x3f3f'3f3f, low = 0x0f0f'0f0f, top = 0x3030'3030;
    const Quads both = {scales & six,  (rest & low) | (scales >> 2 & top),       0, 0,
                        offsets & six, (rest >> 4 & low) | (offsets >> 2 & top), 0, 0};
    const Factors f =
        multiples(reinterpret_cast<Bytes>(both), spread(half_at(block), half_at(block + 2)));
    const std::byte* nibbles = block + (has_top_bits ? 48 : 16);
#pragma GCC unroll 8
    for (unsigned run = 0; run < 8; ++run) {
      Bytes codes = field(at(nibbles + run / 2 * lanes), run % 2 * 4, 4);
      if constexpr (has_top_bits) codes |= raised(field(at(block + 16), run, 1), 4);
      out(integers(codes) * spread(f[run]) - spread(f[16 + run]));
    }
  }
};

/// Nibbles of codes centred on 32, their two top bits, 16 signed scales, f16 unit.
struct Q6K : GgufBlock<256, 210> {
  using GgufBlock::GgufBlock;
  HOIST_SIMD static void decode(const std::byte* block, std::size_t /*index*/, auto& out) {
    const auto [a, b, c, d] = at<std::array<std::uint32_t, 4>>(block + 192);
    const Factors f =
        multiples(reinterpret_cast<Bytes>(Quads{a, b, c, d}), spread(half_at(block + 208)));
#pragma GCC unroll 8
    for (unsigned run = 0; run < 8; ++run) {
      const Bytes low = field(at(block + (run / 4 * 2 + run % 2) * lanes), run % 4 / 2 * 4, 4);
      const Bytes codes = low | raised(two_bits_at(block + 128, run), 4);
      out(integers(codes - 32) * spread(f[2 * run], f[2 * run + 1]));
    }
  }
};

}  // namespace
}  // namespace hoist::tensor
