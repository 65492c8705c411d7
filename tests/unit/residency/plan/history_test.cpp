#include "residency/plan/history.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace hoist::residency {
namespace {

// Groups are letters.
History declared(std::size_t groups, std::string_view order, double seconds = 0) {
  std::vector<Pass::Step> steps;
  for (const char letter : order)
    steps.push_back({static_cast<std::size_t>(letter - 'a'), seconds});
  return {groups, steps};
}

/// Each lease takes `seconds`, unless that is 0.
void lease_all(History& history, std::string_view letters, int passes = 1, double seconds = 0) {
  for (int pass = 0; pass < passes; ++pass) {
    for (const char letter : letters) {
      const History::Position position = history.note(letter - 'a');
      if (seconds > 0) history.measure(position, seconds);
    }
  }
}

/// The next pass, with unsure steps in capitals.
std::string expected_by(const History& history) {
  std::string letters;
  for (std::size_t i = 0; i < history.steps().size(); ++i) {
    const Pass::Step& step = history.at(history.next() + i);
    letters += static_cast<char>((step.is_sure() ? 'a' : 'A') + step.group);
  }
  return letters;
}

/// Layers of one sure group and 16 experts, of which two are taken, in any order.
struct Mixture {
  static constexpr std::size_t layers = 6;
  static constexpr std::size_t width = 17;
  std::size_t favourite = 1;  ///< takes half of the first choices
  std::mt19937 random{1};

  void run(History& history, int passes) {
    for (std::size_t i = 0; i < passes * layers; ++i) {
      const std::size_t layer = i % layers * width;
      history.note(layer);
      const History::Position start = history.next();
      history.note(layer + (random() % 2 == 0 ? favourite : 1 + random() % 16));
      history.note(layer + 1 + random() % 16);
      EXPECT_GE(history.next(), start);
    }
  }
};

TEST(History, FollowsADeclaredOrderWithoutRevising) {
  History history = declared(4, "abcd");
  for (History::Position position = 0; position < 40; ++position) {
    ASSERT_EQ(history.at(history.next()).group, position % 4);
    ASSERT_EQ(history.note(position % 4), position);
  }
  EXPECT_EQ(history.revision(), 0);
}

TEST(History, CountsLeasesInARowAsOneStep) {
  History history = declared(3, "abbca", 1);
  EXPECT_EQ(expected_by(history), "abc");
  EXPECT_EQ(history.steps()[0].compute_seconds, 2);
  lease_all(history, "abbca", 6, 0.5);
  EXPECT_EQ(history.next(), 19);
  EXPECT_EQ(history.steps()[1].compute_seconds, 1);
  EXPECT_EQ(history.steps()[0].compute_seconds, 1);
}

TEST(History, LearnsAnyOrderWithinThreePasses) {
  for (const std::string_view before : {"", "abcdefgh"}) {
    for (const std::string_view pass :
         {"hgfedcba", "abcdfegh", "abcbdbefgh", "abcdabcefgh", "abcdefg", "acegbdfh"}) {
      History history = declared(8, before);
      lease_all(history, pass, 3);
      EXPECT_EQ(expected_by(history), pass) << before;
      lease_all(history, pass, 20);
      EXPECT_EQ(history.revision(), 1) << pass;
    }
  }
}

TEST(History, LearnsARoundOfAllGroupsEarlyInItsSecondPass) {
  History history(64, {});
  for (std::size_t i = 0; i < 64 + 16; ++i) history.note(i * 5 % 64);
  ASSERT_EQ(history.steps().size(), 64);
  EXPECT_EQ(history.at(history.next()).group, 16 * 5 % 64);
}

TEST(History, SettlesOnRandomOrdersWithLoopsInside) {
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    std::string pass = "z";
    for (auto parts = 2 + random() % 8; parts > 0; --parts) {
      std::string part = "abcdefghijklmnopqrstuvwx";
      std::ranges::shuffle(part, random);
      part = part.substr(0, 1 + random() % 5) + 'y';
      for (auto repeats = 1 + random() % 3; repeats > 0; --repeats) pass += part;
    }
    History history = declared(26, round % 2 == 0 ? "" : "abcdefghijklmnopqrstuvwxyz");
    lease_all(history, pass, 12);
    ASSERT_EQ(expected_by(history), pass);
    ASSERT_LE(history.revision(), 6) << pass;
  }
}

TEST(History, TakesADetourOrAnAbandonedPassInItsStride) {
  History history = declared(9, "abcdef");
  for (int round = 0; round < 5; ++round) {
    EXPECT_EQ(history.note('g' - 'a'), History::nowhere);
    lease_all(history, "hiabc");
    lease_all(history, "abcdef", 10);
    EXPECT_EQ(expected_by(history), "abcdef");
  }
  EXPECT_EQ(history.revision(), 0);
}

TEST(History, StartsANewOrderBeyondAllOldPositions) {
  History history = declared(6, "abcdef");
  lease_all(history, "abcdef", 10);
  for (int lease = 0; history.revision() == 0; ++lease) {
    ASSERT_LT(lease, 20);
    const History::Position horizon = history.next() + 6;
    const History::Position position = history.note(5 - lease % 6);
    EXPECT_EQ(history.next(), position + 1);
    if (history.revision() > 0) {
      EXPECT_GT(position, horizon + 6);
    }
  }
}

TEST(History, TakesPassesThatAlternateAsOne) {
  History history = declared(8, "abcdefgh");
  lease_all(history, "abcdefghabcdefghabgh", 12);
  EXPECT_EQ(expected_by(history), "abcdefghabcdefghabgh");
  EXPECT_LE(history.revision(), 2);
}

TEST(History, StillPrefetchesBlocksThatAreSometimesSkippedTogether) {
  std::mt19937 random(3);
  History history = declared(10, "abcdefghij");
  for (int pass = 0; pass < 400; ++pass)
    lease_all(history, random() % 3 == 0 ? "abj" : "abcdefghij");
  EXPECT_LE(history.revision(), 12);
  lease_all(history, "abj");
  EXPECT_EQ(expected_by(history).substr(3), "defghij");
}

TEST(History, LearnsWhichExpertsAreLikelyAndNoticesAShift) {
  constexpr std::size_t groups = Mixture::layers * Mixture::width;
  std::vector<Pass::Step> all(groups);
  for (std::size_t group = 0; group < groups; ++group) all[group].group = group;
  History history(groups, all);
  Mixture mixture;
  mixture.run(history, 12);
  EXPECT_GE(history.revision(), 1);

  for (const std::size_t favourite : {1, 9}) {
    mixture.favourite = favourite;
    const std::uint64_t before = history.revision();
    mixture.run(history, 1000);
    EXPECT_LE(history.revision() - before, 6);
    for (const Pass::Step& step : history.steps()) {
      const std::size_t place = step.group % Mixture::width;
      EXPECT_EQ(step.is_sure(), place == 0);
      if (place > 0) {
        EXPECT_NEAR(step.probability, place == favourite ? 0.56 : 0.09, 0.25);
      }
    }
  }
}

TEST(History, FindsNothingToPrefetchInRandomLeasesUntilTheyTakeAnOrder) {
  std::mt19937 random(4);
  History history = declared(12, "abcdefghijkl");
  for (int lease = 0; lease < 20'000; ++lease) history.note(random() % 12);
  EXPECT_TRUE(std::ranges::none_of(history.steps(), &Pass::Step::is_sure));
  EXPECT_LE(history.revision(), 8);
  lease_all(history, "lkjihgfedcba", 30);
  EXPECT_EQ(expected_by(history), "lkjihgfedcba");
}

TEST(History, IsTimedAfterOneMeasuredPassAndOutgrowsItsWarmUp) {
  History history = declared(4, "abcd", 7);
  lease_all(history, "abc", 1, 50);
  EXPECT_FALSE(history.is_timed());
  EXPECT_EQ(history.steps()[0].compute_seconds, 7);
  lease_all(history, "d", 1, 50);
  EXPECT_TRUE(history.is_timed());
  lease_all(history, "abcd", 1, 2);
  EXPECT_EQ(history.steps()[0].compute_seconds, 2);
  EXPECT_EQ(history.revision(), 2);
}

TEST(History, IgnoresNoiseAndOneSlowPassButNotALastingChange) {
  std::mt19937 random(5);
  std::uniform_real_distribution noise(0.9, 1.1);
  History history = declared(8, "abcdefgh");
  lease_all(history, "abcdefgh", 1, 1);
  for (std::size_t i = 0; i < 800; ++i) history.measure(history.note(i % 8), noise(random));
  lease_all(history, "abcdefgh", 1, 9);
  lease_all(history, "abcdefgh", 3, 1);
  EXPECT_EQ(history.revision(), 1);
  lease_all(history, "abcdefgh", 2, 3);
  EXPECT_EQ(history.revision(), 2);
  EXPECT_EQ(history.steps()[5].compute_seconds, 3);
}

TEST(History, RevisesEverMoreRarelyForTimesThatNeverSettle) {
  std::mt19937 random(6);
  History history = declared(4, "abcd");
  for (int pass = 0; pass < 600; ++pass)
    lease_all(history, "abcd", 1, static_cast<double>(1 + random() % 100));
  EXPECT_LE(history.revision(), 20);
}

TEST(History, KeepsTimesAcrossANewOrderAndDropsLateReportsFromTheOld) {
  const std::vector<double> times{1, 2, 3, 4};
  History history = declared(4, "abcd");
  for (std::size_t group = 0; group < 4; ++group)
    history.measure(history.note(group), times[group]);
  lease_all(history, "cbad", 4);
  for (History::Position late = 4; late < 12; ++late) history.measure(late, 99);
  EXPECT_EQ(expected_by(history), "cbad");
  EXPECT_TRUE(history.is_timed());
  for (const Pass::Step& step : history.steps()) EXPECT_EQ(step.compute_seconds, times[step.group]);
}

}  // namespace
}  // namespace hoist::residency
