#include "hoist/plugin/tuner.hpp"

#include <gtest/gtest.h>

#include <map>
#include <vector>

namespace hoist::plugin {
namespace {

class Tuning : public testing::Test {
 protected:
  Tuner fresh() {
    return {[&](const std::string& key) { return memory[key]; },
            [&](const std::string& key, std::uint64_t value) { memory[key] = value; }};
  }

  /// Runs a contest in which a candidate's nth trial costs `costs[candidate][n]`.
  static std::size_t settle(Tuner& tuner, std::vector<std::vector<double>> costs) {
    for (;;) {
      const auto [candidate, is_trial] = tuner.choose("key", costs.size());
      if (!is_trial) return candidate;
      std::vector<double>& own = costs.at(candidate);
      tuner.report("key", candidate, own.at(0));
      own.erase(own.begin());
    }
  }

  std::map<std::string, std::uint64_t> memory;
};

TEST_F(Tuning, TheBestTimeWinsDespiteASlowFirstOne) {
  Tuner tuner = fresh();
  EXPECT_EQ(settle(tuner, {{5, 5, 5}, {900, 4, 7}, {6, 6, 6}}), 1);
  EXPECT_EQ(fresh().winner("key", 3), 1);
  EXPECT_EQ(fresh().winner("another key", 3), std::nullopt);
}

TEST_F(Tuning, TrialsThatAreNeverReportedAreRepeated) {
  Tuner tuner = fresh();
  for (int lost = 0; lost < 20; ++lost) EXPECT_TRUE(tuner.choose("key", 2).is_trial);
  EXPECT_EQ(settle(tuner, {{2, 2, 2}, {1, 1, 1}}), 1);
}

TEST_F(Tuning, ARememberedWinnerIsOnlyAHint) {
  memory["key"] = 4;
  EXPECT_EQ(fresh().winner("key", 3), std::nullopt);

  memory["key"] = 1;
  Tuner tuner = fresh();
  ASSERT_EQ(tuner.winner("key", 3), 0);
  tuner.withdraw("key", 0);
  EXPECT_EQ(settle(tuner, {{}, {2, 2, 2}, {1, 1, 1}}), 2);
}

}  // namespace
}  // namespace hoist::plugin
