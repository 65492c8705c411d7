// The AVX-512 kernels' own source, compiled against an emulation of the instructions.
#ifdef __x86_64__

#include <emmintrin.h>
#include <gtest/gtest.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
// SIMDe 0.7 would define this type a second time after Clang's own header.
#define __m128bh simde_native_m128bh
#include <simde/x86/avx512/add.h>
#include <simde/x86/avx512/and.h>
#include <simde/x86/avx512/cast.h>
#include <simde/x86/avx512/cmp.h>
#include <simde/x86/avx512/cmpeq.h>
#include <simde/x86/avx512/cmpgt.h>
#include <simde/x86/avx512/extract.h>
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/fmsub.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/mov.h>
#include <simde/x86/avx512/or.h>
#include <simde/x86/avx512/permutex2var.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/slli.h>
#include <simde/x86/avx512/srli.h>
#include <simde/x86/avx512/storeu.h>
#include <simde/x86/avx512/test.h>

#include <array>
#include <bit>
#include <cstring>
#include <random>
#include <span>
#include <vector>

#include "hoist/cast.hpp"
#include "unit/tensor/reference.hpp"

namespace {

/// Converts lanes as the language does, which for _Float16 is as IEEE 754 prescribes.
template <class From, class To, class Result, class Vector>
Result convert_lanes(const Vector& vector) {
  std::array<To, sizeof(Result) / sizeof(To)> to{};
  const auto from = std::bit_cast<std::array<From, sizeof(Vector) / sizeof(From)>>(vector);
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): the sign is meant to spread
  for (std::size_t i = 0; i < to.size(); ++i) to[i] = static_cast<To>(from[i]);
  return std::bit_cast<Result>(to);
}

simde__mmask32 equal_words(const simde__m512i& a, const simde__m512i& b) {
  using Words = std::array<std::uint16_t, 32>;
  simde__mmask32 mask = 0;
  for (unsigned i = 0; i < 32; ++i) {
    mask |= (std::bit_cast<Words>(a)[i] == std::bit_cast<Words>(b)[i] ? 1U : 0U) << i;
  }
  return mask;
}

}  // namespace

// What SIMDe 0.7 lacks.
#define __mmask16 simde__mmask16
#define __mmask32 simde__mmask32
#define __m256i_u simde__m256i
#undef _mm512_cvtepi8_epi16
#define _mm512_cmpeq_epi16_mask equal_words
#define _mm512_cvtepi8_epi16 convert_lanes<std::int8_t, std::int16_t, simde__m512i>
#define _mm512_cvtepi8_epi32 convert_lanes<std::int8_t, std::int32_t, simde__m512i>
#define _mm512_cvtepi32_epi8 convert_lanes<std::uint32_t, std::uint8_t, simde__m128i>
#define _mm512_cvtepi32_ps convert_lanes<std::int32_t, float, simde__m512>
#define _mm512_cvtepu16_epi32 convert_lanes<std::uint16_t, std::uint32_t, simde__m512i>
#define _mm512_cvtph_ps convert_lanes<_Float16, float, simde__m512>
#define _mm512_cvtps_ph(values, rounding) convert_lanes<float, _Float16, simde__m256i>(values)
#define _mm512_stream_si512 simde_mm512_storeu_si512

#define HOIST_SIMD
#include "tensor/simd/avx512.hpp"
#include "tensor/simd/loops.hpp"

namespace hoist::tensor {

TEST(CastOnEmulatedAvx512, GivesThePortableBits) {
  for (const reference::Format& from : reference::formats) {
    for (const reference::Format& to : reference::formats) {
      const reference::Bytes input = reference::inputs(from, to);
      const std::size_t count = input.size() / from.width();
      const std::size_t size = count * to.width();
      for (const float scale : reference::scales) {
        if (from.dtype == to.dtype && scale == 1.0F) continue;  // a copy, for which no kernel runs
        reference::Bytes expected(size);
        cast(input.data(), from.dtype, expected.data(), to.dtype, count,
             {.scale = scale, .simd = Simd::portable});

        std::vector<std::byte> room(size + cache_line);
        std::byte* line = &room[-reinterpret_cast<std::uintptr_t>(room.data()) % cache_line];
        const CastKernel kernel = cast_kernel(from.dtype, to.dtype);
        kernel({.from = std::as_bytes(std::span(input)).data(),
                .to = line,
                .count = count,
                .scale = scale,
                .bypass_cache = scale < 0});
        EXPECT_EQ(std::memcmp(line, expected.data(), size), 0)
            << name_of(from.dtype) << " to " << name_of(to.dtype) << " times " << scale;
      }
    }
  }
}

TEST(DecodingOnEmulatedAvx512, GivesThePortableBits) {
  // Random bytes have NaNs and infinities among their scales too.
  std::vector<std::byte> noise(1 << 15);
  std::minstd_rand random(7);
  for (std::byte& byte : noise) byte = static_cast<std::byte>(random() >> 8);

  for (const DType to : {DType::f32, DType::f16, DType::bf16}) {
    const auto expect_same = [&](const auto& run) {
      std::vector<std::byte> expected(1 << 16);
      std::vector<std::byte> actual(expected.size());
      run(portable_kernels(), expected.data());
      run(Kernels{cast_kernel, decode_kernel, dot}, actual.data());
      EXPECT_EQ(std::memcmp(actual.data(), expected.data(), expected.size()), 0) << name_of(to);
    };
    expect_same([&](const Kernels& kernels, std::byte* out) {
      kernels.cast(DType::i8, to)({noise.data(), out, 1001, 0.37F});
    });
    for (int coding = 0; coding <= static_cast<int>(Coding::q6_k); ++coding) {
      SCOPED_TRACE(coding);
      expect_same([&](const Kernels& kernels, std::byte* out) {
        kernels.decode(static_cast<Coding>(coding), to)({.from = noise.data(),
                                                         .to = out,
                                                         .columns = 4096,
                                                         .rows = 4,
                                                         .row_bytes = 5000,
                                                         .scales = noise.data(),
                                                         .scale_columns = 256,
                                                         .scale = 0.37F});
      });
    }
  }
}

TEST(DotOnEmulatedAvx512, GivesThePortableBits) {
  std::vector<float> values(200);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = 1 / static_cast<float>(i + 3);
  EXPECT_EQ(dot(values.data(), &values[99], 101),
            portable_kernels().dot(values.data(), &values[99], 101));
}

}  // namespace hoist::tensor

#endif
