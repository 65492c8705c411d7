// The decisions behind a split, without a device.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "shard/division.hpp"
#include "shard/fanout.hpp"
#include "support/rig.hpp"

namespace hoist::shard {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing_support::throws;

std::vector<std::uint64_t> counts_of(std::uint64_t extent, const std::vector<double>& weights,
                                     std::uint64_t block = 1) {
  std::vector<std::uint64_t> counts;
  std::uint64_t next = 0;
  for (const Interval run : divide_extent(extent, weights, block)) {
    EXPECT_EQ(std::exchange(next, next + run.count), run.first);
    counts.push_back(run.count);
  }
  return counts;
}

TEST(Division, IsEvenOrInProportion) {
  EXPECT_THAT(counts_of(10, {1, 1, 1}), ElementsAre(4, 3, 3));
  EXPECT_THAT(counts_of(100, {8, 24}), ElementsAre(25, 75));
  EXPECT_THAT(counts_of(2, {1, 1, 1}), ElementsAre(1, 1, 0));
  EXPECT_THAT(counts_of(5, {0, 1e-300, 0}), ElementsAre(0, 5, 0));
  EXPECT_THAT(counts_of(0, {1, 1}), ElementsAre(0, 0));
  EXPECT_THAT(counts_of(UINT64_MAX, {1e308, 1e308}), ElementsAre(1ULL << 63, (1ULL << 63) - 1));
}

TEST(Division, GivesAShortLastBlockToWhoeverHasLeast) {
  EXPECT_THAT(counts_of(257, {1, 1}, 128), ElementsAre(128, 129));
  EXPECT_THAT(counts_of(255, {1, 1, 1}, 128), ElementsAre(128, 127, 0));
  EXPECT_THAT(counts_of(100, {0, 1, 3, 0}, 128), ElementsAre(0, 0, 100, 0));
}

TEST(Division, IsAsGoodAsTheBestOfAllCuts) {
  for (unsigned trial = 0; trial < 2000; trial += 11) {
    const std::vector<double> weights{1.0 + trial % 7, 1.0 + trial / 7 % 5, 1.0 + trial / 35 % 9};
    const std::uint64_t extent = trial % 23;
    const auto load = [&](const std::vector<std::uint64_t>& counts) {
      double most = 0;
      for (std::size_t i = 0; i < 3; ++i) {
        most = std::max(most, static_cast<double>(counts[i]) / weights[i]);
      }
      return most;
    };
    const double found = load(counts_of(extent, weights));
    for (std::uint64_t a = 0; a <= extent; ++a) {
      for (std::uint64_t b = 0; a + b <= extent; ++b)
        ASSERT_LE(found, load({a, b, extent - a - b}));
    }
  }
}

TEST(Division, RefusesWeightsThatMeanNothing) {
  const std::vector<std::vector<double>> bad{{}, {0, 0}, {1, -1}, {NAN}, {1, INFINITY}};
  for (const std::vector<double>& weights : bad) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"weight"}, [&] { counts_of(9, weights); }));
  }
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"blocks of 0"}, [] { counts_of(9, {1}, 0); }));
}

const std::vector<double> two_alike{1, 1};

TEST(ShardPlan, AutoGoesByRowsThenTheirLengthThenDimensionsAndSaysWhy) {
  const auto expect = [](const Shape& shape, ShardBy by, std::size_t dimension, const char* why) {
    const ShardPlan plan = plan_shards(shape, two_alike);
    EXPECT_EQ(std::pair(plan.by, plan.dimension), std::pair(by, dimension)) << format_shape(shape);
    EXPECT_THAT(plan.reason, HasSubstr(why));
  };
  expect({8, 2, 2, 1 << 20}, ShardBy::batch, 0, "at least 4 rows a device");
  expect({7, 2, 2, 1 << 20}, ShardBy::feature, 3, "4194304 elements, which is over 2^20");
  expect({1, (1 << 20) + 1, 1}, ShardBy::feature, 1, "over 2^20");
  expect({7, 4, 512, 512}, ShardBy::pipeline, 1, "4 dimensions");
  expect({7, 1024, 1024}, ShardBy::batch, 0, "rows are short");
  expect({1, 9}, ShardBy::batch, 0, "nothing is left for 1 of the 2 devices");
  expect({}, ShardBy::replicate, 0, "scalar");
}

TEST(ShardPlan, AutoAvoidsADimensionThatCannotBeCut) {
  const auto plan = [](const std::vector<std::uint64_t>& blocks) {
    return plan_shards({2, 3, 3, 16}, two_alike, ShardBy::automatic, {}, blocks);
  };
  EXPECT_EQ(plan({1, 0, 0, 0}).by, ShardBy::batch);
  EXPECT_THAT(plan({1, 0, 0, 0}).reason, HasSubstr("dimension 1 cannot be cut"));
  EXPECT_EQ(plan({0, 0, 0, 0}).by, ShardBy::replicate);
}

TEST(ShardPlan, RefusesWhatTheShapeCannotDo) {
  const auto refuses = [](const Shape& shape, ShardBy by, std::optional<std::size_t> dimension,
                          std::string_view why) {
    return throws(ErrorCode::invalid_argument, {why},
                  [&] { return plan_shards(shape, two_alike, by, dimension); });
  };
  EXPECT_TRUE(refuses({}, ShardBy::batch, {}, "a scalar cannot be split by batch"));
  EXPECT_TRUE(refuses({9}, ShardBy::pipeline, {}, "no second dimension"));
  EXPECT_TRUE(refuses({9, 9}, ShardBy::feature, 2, "[9, 9] has no dimension 2"));
  EXPECT_TRUE(refuses({9, 9}, ShardBy::batch, 1, "only a split by feature"));
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"one device"}, [] { return plan_shards({9}, {}); }));
}

constexpr std::size_t origin = 4;
constexpr std::size_t host_relay = 5;

/// To four devices. `uplinks` are the seconds between each and the host.
std::vector<Delivery> deliveries(Fanout::Source kind, const std::vector<double>& uplinks,
                                 double peer, bool has_relay = true) {
  const auto is_device = [&](std::size_t place) {
    return place < origin || (place == origin && kind == Fanout::Source::device);
  };
  return plan_deliveries({4, kind, has_relay, [&](std::size_t from, std::size_t to) {
                            if (!is_device(from)) return Seconds(is_device(to) ? uplinks[to] : 0);
                            return Seconds(is_device(to) ? peer : 1);
                          }});
}

TEST(Fanout, TheHostFeedsEachDeviceUnlessAPeerIsQuicker) {
  EXPECT_THAT(
      deliveries(Fanout::Source::host, {1, 1, 1, 8}, 0.5),
      ElementsAre(Delivery{origin, 0}, Delivery{origin, 1}, Delivery{origin, 2}, Delivery{0, 3}));
}

TEST(Fanout, PeersDoubleTheCopiesInEachRound) {
  EXPECT_THAT(
      deliveries(Fanout::Source::device, {1, 1, 1, 1}, 0.1),
      ElementsAre(Delivery{origin, 0}, Delivery{origin, 1}, Delivery{0, 2}, Delivery{origin, 3}));
}

TEST(Fanout, WithoutPeersADeviceDownloadsOnce) {
  EXPECT_THAT(
      deliveries(Fanout::Source::device, {1, 1, 1, 1}, 1.2),
      ElementsAre(Delivery{origin, host_relay}, Delivery{host_relay, 0}, Delivery{host_relay, 1},
                  Delivery{host_relay, 2}, Delivery{host_relay, 3}));
}

TEST(Fanout, AFileIsReadOnceWithOrWithoutARelay) {
  for (const bool has_relay : {true, false}) {
    const auto plan = deliveries(Fanout::Source::file, {2, 1, 2, 2}, 50, has_relay);
    EXPECT_EQ(std::ranges::count(plan, origin, &Delivery::from), 1);
    EXPECT_EQ(plan.front().to, has_relay ? host_relay : 1);
  }
}

}  // namespace
}  // namespace hoist::shard
