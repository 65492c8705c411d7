#include "hoist/cast.hpp"

#include <gtest/gtest.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <cfenv>
#include <string>

#include "hoist/error.hpp"
#include "unit/tensor/reference.hpp"

namespace hoist {
namespace {

using namespace reference;

Bytes converted(const Bytes& input, const Format& from, const Format& to,
                const CastOptions& options) {
  const std::size_t count = input.size() / from.width();
  Bytes output(count * to.width());
  cast(input.data(), from.dtype, output.data(), to.dtype, count, options);
  return output;
}

std::uint32_t code_of(float value, const Format& to, float scale = 1.0F) {
  const Bytes input = f32.pack({std::bit_cast<std::uint32_t>(value)});
  return to.code_at(converted(input, f32, to, {.scale = scale}), 0);
}

template <class Check>
void for_every_pair(Check check) {
  for (const Format& from : formats) {
    for (const Format& to : formats) {
      SCOPED_TRACE(std::string(name_of(from.dtype)) + " to " + std::string(name_of(to.dtype)));
      check(from, to);
    }
  }
}

TEST(Cast, GivesTheNearestValueAndTheEvenOneInATie) {
  for_every_pair([](const Format& from, const Format& to) {
    const Bytes input = inputs(from, to);
    for (const float scale : scales) {
      const Bytes output = converted(input, from, to, {.scale = scale, .simd = Simd::portable});
      for (std::size_t i = 0; i < input.size() / from.width(); ++i) {
        const double value = from.decode(from.code_at(input, i));
        const double expected = to.round(f32.round(value * scale));
        const double actual = to.decode(to.code_at(output, i));
        if (std::isnan(expected) && std::isnan(actual)) continue;
        if (actual == expected && std::signbit(actual) == std::signbit(expected)) continue;
        FAIL() << value << " times " << scale << " gave " << actual << ", not " << expected;
      }
    }
  });
}

TEST(Cast, OverflowsOrSaturatesAsEachFormatDoes) {
  EXPECT_EQ(code_of(65519.0F, f16), 0x7bff);
  EXPECT_EQ(code_of(65520.0F, f16), 0x7c00);
  EXPECT_EQ(code_of(-3.4e38F, bf16), 0xff80);
  EXPECT_EQ(code_of(1000.0F, e4m3), 0x7e);
  EXPECT_EQ(code_of(-INFINITY, e4m3), 0xfe);
  EXPECT_EQ(code_of(1e30F, e5m2), 0x7b);
  EXPECT_EQ(code_of(INFINITY, e5m2), 0x7c);
}

TEST(Cast, ScalesBeforeItRounds) {
  EXPECT_EQ(code_of(1048576.0F, f16, 1.0F / 1048576), 0x3c00);
  EXPECT_EQ(code_of(4480.0F, e4m3, 0.05F), 0x76);  // 224
}

TEST(Cast, KeepsTheSignOfANaN) {
  const auto nan = std::bit_cast<float>(0xff80'0001U);
  EXPECT_EQ(code_of(nan, f16), 0xfe00);
  EXPECT_EQ(code_of(nan, bf16), 0xffc0);
  EXPECT_EQ(code_of(nan, e4m3), 0xff);
  EXPECT_EQ(code_of(nan, e5m2), 0xff);
}

TEST(Cast, CopiesEveryBitWhenNothingChanges) {
  for (const Format& format : formats) {
    const Bytes input = inputs(format, format);
    EXPECT_TRUE(converted(input, format, format, {}) == input) << name_of(format.dtype);
  }
}

TEST(Cast, GivesTheSameResultOnSeveralThreads) {
  const Bytes pattern = inputs(f32, f16);
  Bytes input;
  while (input.size() < (13U << 20)) input.insert(input.end(), pattern.begin(), pattern.end() - 4);
  for (const Format& to : {f16, f32}) {
    EXPECT_TRUE(converted(input, f32, to, {.threads = 3}) ==
                converted(input, f32, to, {.threads = 1}));
  }
}

TEST(Cast, TouchesNoMemoryForNoElements) {
  EXPECT_NO_THROW(cast(nullptr, DType::f32, nullptr, DType::f32, 0));
}

TEST(Cast, RefusesOtherTypesByName) {
  try {
    cast(nullptr, DType::i64, nullptr, DType::f16, 0);
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::unsupported);
    EXPECT_TRUE(std::string(error.what()).starts_with("cannot cast i64 to f16")) << error.what();
  }
}

TEST(Cast, RefusesAScaleThatIsNotFinite) {
  EXPECT_THROW(code_of(1.0F, f16, NAN), Error);
  EXPECT_THROW(code_of(1.0F, f16, INFINITY), Error);
}

class CastOn : public testing::TestWithParam<Simd> {
 protected:
  void SetUp() override {
    if (GetParam() > best_simd()) GTEST_SKIP() << "this processor lacks " << name_of(GetParam());
  }
};

TEST_P(CastOn, GivesThePortableBits) {
  for_every_pair([](const Format& from, const Format& to) {
    const Bytes input = inputs(from, to);
    for (const float scale : {1.0F, -0.3F, 1e-38F, 0.0F}) {
      EXPECT_TRUE(converted(input, from, to, {.scale = scale, .simd = GetParam()}) ==
                  converted(input, from, to, {.scale = scale, .simd = Simd::portable}))
          << "scale " << scale;
    }
  });
}

TEST_P(CastOn, WritesExactlyItsRangeAtAnyLengthAndAlignment) {
  std::mt19937 random(2);
  for_every_pair([&](const Format& from, const Format& to) {
    for (std::size_t trial = 0; trial < 256; ++trial) {
      const std::size_t count = 1 + random() % 150;
      const std::size_t from_offset = random() % 8;
      const std::size_t to_offset = trial % 64;
      Bytes input(from_offset + count * from.width());
      for (auto& byte : input) byte = static_cast<unsigned char>(random());
      Bytes output(to_offset + count * to.width() + 64, 0xa5);

      Bytes expected = output;
      const Bytes aligned(input.data() + from_offset, input.data() + input.size());
      std::ranges::copy(converted(aligned, from, to, {.simd = Simd::portable}),
                        &expected[to_offset]);
      cast(&input[from_offset], from.dtype, &output[to_offset], to.dtype, count,
           {.simd = GetParam(), .bypass_cache = trial >= 128});
      ASSERT_TRUE(output == expected) << count << " elements at " << to_offset;
    }
  });
}

TEST_P(CastOn, NeitherHeedsNorChangesTheCallersFloatSettings) {
  for_every_pair([](const Format& from, const Format& to) {
    const Bytes input = inputs(from, to);
    const CastOptions options{.scale = 0.3F, .simd = GetParam()};
    const Bytes expected = converted(input, from, to, options);

    std::fesetround(FE_UPWARD);
#ifdef __x86_64__
    // Flush to zero, read subnormals as zero, and trap on everything.
    const unsigned control = (_mm_getcsr() | 0x8040U) & ~0x1fbfU;
    _mm_setcsr(control);
#endif
    const Bytes actual = converted(input, from, to, options);
#ifdef __x86_64__
    EXPECT_EQ(_mm_getcsr(), control);
#endif
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    std::fesetenv(FE_DFL_ENV);
    EXPECT_TRUE(actual == expected);
  });
}

INSTANTIATE_TEST_SUITE_P(, CastOn, testing::Values(Simd::portable, Simd::avx2, Simd::avx512),
                         [](const auto& level) { return std::string(name_of(level.param)); });

TEST(DType, NamesParseBackInAnyLetterCase) {
  for (int i = 0; i <= static_cast<int>(DType::f4); ++i) {
    EXPECT_EQ(parse_dtype(name_of(static_cast<DType>(i))), static_cast<DType>(i));
  }
  EXPECT_EQ(parse_dtype("BF16"), DType::bf16);
  EXPECT_EQ(parse_dtype("Bool"), DType::boolean);
}

TEST(DType, AnUnknownNameIsRefusedWithTheKnownOnes) {
  try {
    parse_dtype("f17");
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::invalid_argument);
    EXPECT_TRUE(
        std::string(error.what()).starts_with("unknown dtype \"f17\"; the dtypes are f32, "));
  }
}

}  // namespace
}  // namespace hoist
