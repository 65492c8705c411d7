#include "hoist/low_rank.hpp"

#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <random>
#include <vector>

namespace hoist {
namespace {

TEST(LowRank, EveryInstructionSetGivesTheStatedSumOnAnyRange) {
  std::mt19937 random(1);
  const auto normal = [&](std::size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::normal_distribution<float>()(random);
    return values;
  };
  for (int round = 0; round < 60; ++round) {
    const std::size_t rows = 1 + random() % 20;
    const std::size_t columns = 1 + random() % 200;
    const std::size_t rank = 1 + random() % 9;
    const auto up = normal(rows * rank);
    const auto down = normal(rank * columns);
    const auto base = normal(rows * columns);
    const std::size_t first = round % 2 == 0 ? 0 : random() % base.size();
    const std::size_t count = round % 2 == 0 ? base.size() : random() % (base.size() - first + 1);

    auto expected = base;
    for (std::size_t at = first; at < first + count; ++at) {
      float sum = 0;
      for (std::size_t r = 0; r < rank; ++r) {
        sum = std::fma(up[at / columns * rank + r], down[r * columns + at % columns], sum);
      }
      expected[at] += sum;
    }
    for (const Simd simd : {Simd::portable, Simd::avx2, Simd::avx512}) {
      auto values = base;
      std::fesetround(FE_UPWARD);
      add_low_rank({up.data(), down.data(), columns, rank}, first,
                   std::span(values).subspan(first, count), simd);
      std::fesetround(FE_TONEAREST);
      ASSERT_EQ(values, expected) << name_of(simd) << " in round " << round;
    }
  }
}

}  // namespace
}  // namespace hoist
