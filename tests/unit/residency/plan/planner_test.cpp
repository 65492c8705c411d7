#include "residency/plan/planner.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <utility>

#include "hoist/error.hpp"
#include "passes.hpp"

namespace hoist::residency {
namespace {

using passes::pass_of;
using passes::Sizes;
using passes::sum;

const Sizes equal_blocks(64, 100);

/// With compute at `ratio` times the link's time.
double multiple_of_bound(const Sizes& sizes, double share, double ratio, std::uint64_t parts) {
  const auto budget = static_cast<std::uint64_t>(share * static_cast<double>(sum(sizes)));
  const auto link = static_cast<double>(sum(sizes) - budget);
  return plan_pass(pass_of(sizes, ratio * link, parts), {budget}).seconds /
         std::max(link, ratio * link);
}

bool is_within(const PassPlan& part, const PassPlan& whole) {
  return std::ranges::equal(part.resident, whole.resident, std::less_equal{});
}

std::size_t longest_resident_run(const Pass& pass, const PassPlan& plan) {
  std::size_t longest = 0;
  std::size_t run = 0;
  for (const Pass::Step& step : pass.steps) {
    run = plan.resident[step.group] == pass.groups[step.group].bytes ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  return longest;
}

/// What any plan promises to the executor.
void expect_sound(const Pass& pass, const PassPlan& plan) {
  ASSERT_EQ(plan.resident.size(), pass.groups.size());
  for (std::size_t i = 0; i < pass.groups.size(); ++i) {
    const Pass::Group& group = pass.groups[i];
    const std::uint64_t kept = plan.resident[i];
    if (kept == group.bytes) continue;
    EXPECT_FALSE(group.stays) << i;
    EXPECT_TRUE(kept == 0 || std::ranges::count(group.cuts, kept) == 1) << i;
    EXPECT_LE(group.bytes - kept, std::max(plan.ring_bytes, plan.spare_bytes)) << i;
  }
  EXPECT_NEAR(plan.seconds, simulate(pass, plan.resident, plan.ring_bytes), 1e-6);
}

/// With something of everything: cuts, repeats, experts, and groups that stay or are not used.
Pass wild_pass(std::mt19937& random) {
  Sizes sizes = passes::uneven_sizes(random, 1 + random() % 16);
  if (random() % 8 == 0) sizes.push_back(0);
  Pass pass = pass_of(sizes, static_cast<double>(random() % 3 * 700), 1 + random() % 4);
  pass.alignment = random() % 2 == 0 ? 1 : 16;
  pass.overlaps = random() % 8 != 0;
  for (Pass::Group& group : pass.groups) {
    group.stays = random() % 10 == 0;
    group.load_seconds *= static_cast<double>(random() % 4);
  }
  for (Pass::Step& step : pass.steps) {
    if (random() % 6 == 0) step.group = random() % sizes.size();
    if (random() % 6 == 0) step.probability = 0.25;
  }
  if (random() % 20 == 0) pass.steps.clear();
  return pass;
}

PlanLimits wild_limits(const Pass& pass, std::mt19937& random) {
  const std::uint64_t total = sum(passes::sizes_of(pass));
  PlanLimits limits{least_budget(pass) + random() % (total - least_budget(pass) + 20)};
  if (random() % 4 == 0) limits.largest_ring = random() % 1000;
  if (random() % 4 == 0) limits.most_resident = random() % (total + 1);
  return limits;
}

// The ring takes two blocks of the budget, so two more than the bound counts must be streamed.
TEST(Planner, LosesOnlyTheRingOnEqualBlocks) {
  for (const double ratio : {0.25, 1.0}) {
    EXPECT_NEAR(multiple_of_bound(equal_blocks, 0.5, ratio, 1), 34.0 / 32, 1e-3);
    EXPECT_NEAR(multiple_of_bound(equal_blocks, 0.75, ratio, 1), 18.0 / 16, 1e-3);
  }
  EXPECT_NEAR(multiple_of_bound(Sizes(1000, 100), 0.5, 1, 1), 502.0 / 500, 5e-3);
}

TEST(Planner, CutsGroupsToShrinkTheRing) {
  for (const double ratio : {0.25, 1.0}) {
    EXPECT_LT(multiple_of_bound(equal_blocks, 0.5, ratio, 4), 1.045);
    EXPECT_LT(multiple_of_bound(equal_blocks, 0.75, ratio, 4), 1.07);
  }
}

TEST(Planner, StaysNearTheBoundOnLargeAndSmallBlocks) {
  for (const double ratio : {0.25, 1.0, 2.0}) {
    EXPECT_LT(multiple_of_bound(passes::large_then_small(), 0.5, ratio, 1), 1.13);
    EXPECT_LT(multiple_of_bound(passes::large_then_small(), 0.5, ratio, 4), 1.08);
  }
}

TEST(Planner, HidesStreamingBehindLongComputeWithoutCuts) {
  const PassPlan plan = plan_pass(pass_of(equal_blocks, 6400, 4), {3200});
  EXPECT_NEAR(plan.seconds, 6400, 1);
  EXPECT_EQ(std::ranges::count(plan.resident, 100) * 100, plan.resident_bytes());
}

TEST(Planner, StreamsLessWhereLoadsShareTheProcessorsWithCompute) {
  // A longer ring is filled during each of two long steps, so it saves time though more is loaded.
  Pass pass = pass_of(Sizes(16, 100), 160);
  pass.steps[7].compute_seconds = pass.steps[15].compute_seconds = 450;
  const PassPlan apart = plan_pass(pass, {800});
  pass.shares_processors = true;
  const PassPlan shared = plan_pass(pass, {800});
  expect_sound(pass, shared);
  EXPECT_GT(shared.resident_bytes(), apart.resident_bytes());
  const auto busy = [](const PassPlan& plan) {
    return plan.seconds + static_cast<double>(1600 - plan.resident_bytes());
  };
  EXPECT_LE(busy(shared), busy(apart));
}

TEST(Planner, KeepsGroupsResidentEvenWhenComputeWouldHideStreamingThemAll) {
  const PassPlan plan = plan_pass(pass_of(Sizes(12, 100), 9000), {600, 600});
  EXPECT_EQ(std::ranges::count(plan.resident, 100), 4);
}

TEST(Planner, KeepsWhatFitsWhole) {
  const PassPlan plan = plan_pass(pass_of(equal_blocks, 10), {6400});
  EXPECT_EQ(plan.resident, equal_blocks);
  EXPECT_EQ(plan.bytes(), 6400);
}

TEST(Planner, KeepsOneHugeGroupResidentRatherThanSizeTheRingForIt) {
  Sizes sizes(13, 27);
  sizes[0] = 147;
  Pass pass = pass_of(sizes, 200);
  pass.steps.push_back({0, 60});
  const PassPlan plan = plan_pass(pass, {256});
  EXPECT_EQ(plan.resident[0], 147);
  EXPECT_LT(plan.ring_bytes, 147);
}

TEST(Planner, KeepsWhatIsUsedTwiceOrSlowToLoad) {
  Pass pass = pass_of(Sizes(300, 100), 3000);
  for (std::size_t group = 0; group < 60; ++group) {
    pass.steps.push_back({group, 10});
    pass.groups[100 + group].load_seconds = 500;
  }
  // There is room for those 120, and 178 others must be streamed once.
  EXPECT_LT(plan_pass(pass, {12400}).seconds, 1.1 * 17800);
}

TEST(Planner, StreamsWhereTheComputeIs) {
  Pass pass = pass_of(Sizes(300, 100), 0);
  for (Pass::Step& step : pass.steps) step.compute_seconds = step.group < 150 ? 0.1 : 70;
  EXPECT_LT(plan_pass(pass, {20000}).seconds, 1.02 * compute_seconds(pass));
}

TEST(Planner, LeavesOutWhatThePassNeverUses) {
  Pass pass = pass_of(equal_blocks, 64);
  pass.steps.resize(30);
  EXPECT_NEAR(plan_pass(pass, {3200}).seconds, 30, 1e-9);
}

TEST(Planner, KeepsTheLikeliestExperts) {
  Pass pass = pass_of(Sizes(288, 100), 288);
  for (Pass::Step& step : pass.steps) {
    if (step.group % 9 > 0) step.probability = step.group % 9 % 4 == 1 ? 0.7 : 0.1;
  }
  const PassPlan plan = plan_pass(pass, {(32 * 3 + 1) * 100});
  for (const Pass::Step& step : pass.steps) {
    EXPECT_EQ(plan.resident[step.group], step.probability > 0.5 ? 100 : 0) << step.group;
  }
}

TEST(Planner, StreamsSureGroupsBehindComputeToKeepExpertsThatCannotBePrefetched) {
  Pass pass = pass_of(Sizes(300, 100), 300 * 120);
  for (Pass::Step& step : pass.steps) step.probability = step.group % 3 > 0 ? 0.2 : 1;
  EXPECT_NEAR(plan_pass(pass, {20200}).seconds, compute_seconds(pass), 1);
}

TEST(Planner, StreamsThroughASmallRingWhenLittleMayBeResident) {
  const PassPlan plan =
      plan_pass(pass_of(equal_blocks, 6400), {.budget = 99999, .most_resident = 0});
  EXPECT_EQ(plan.resident_bytes(), 0);
  EXPECT_LE(plan.ring_bytes, 1200);
  EXPECT_NEAR(plan.seconds, 6400, 1);
}

TEST(Planner, RefusesABudgetWithoutRoomForWhatStaysAndOneMore) {
  Pass pass = pass_of({50, 30, 20}, 1);
  pass.groups[2].stays = true;
  EXPECT_EQ(least_budget(pass), 70);
  EXPECT_EQ(plan_pass(pass, {70}).resident, (Sizes{0, 0, 20}));
  try {
    (void)plan_pass(pass, {69});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::budget_too_small);
  }
}

TEST(Planner, AnyPlanIsSoundAndWithinItsLimits) {
  std::mt19937 random(1);
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    const Pass pass = wild_pass(random);
    std::uint64_t staying = 0;
    for (const Pass::Group& group : pass.groups) staying += group.stays ? group.bytes : 0;
    PassPlan plan;
    for (const PassPlan* current : {static_cast<PassPlan*>(nullptr), &plan}) {
      const PlanLimits limits = wild_limits(pass, random);
      plan = plan_pass(pass, limits, current);
      expect_sound(pass, plan);
      EXPECT_LE(plan.bytes(), limits.budget);
      EXPECT_LE(plan.ring_bytes, limits.largest_ring);
      EXPECT_LE(plan.resident_bytes(), std::max(limits.most_resident, staying));
    }
  }
}

TEST(Planner, NeverLosesToTheUsualPolicies) {
  std::mt19937 random(2);
  for (int round = 0; round < 40; ++round) {
    const Sizes sizes = passes::uneven_sizes(random, 3 + random() % 40);
    const std::uint64_t largest = std::ranges::max(sizes);
    const std::uint64_t budget = largest + random() % (sum(sizes) - largest);
    const Pass pass = pass_of(sizes, static_cast<double>(random() % sum(sizes)), 1 + round % 3);
    const double seconds = plan_pass(pass, {budget}).seconds;
    for (const std::size_t buffers : {1, 2}) {
      for (const bool keeps_first : {false, true}) {
        ASSERT_LE(seconds, 1.001 * passes::seconds_with_buffers(pass, budget, buffers, keeps_first))
            << round;
      }
    }
  }
}

TEST(Planner, IsCloseToTheBestOfAllResidentSets) {
  std::mt19937 random(3);
  constexpr int rounds = 60;
  double mean = 0;
  for (int round = 0; round < rounds; ++round) {
    const Sizes sizes = passes::uneven_sizes(random, 4 + random() % 5);
    const std::uint64_t largest = std::ranges::max(sizes);
    const std::uint64_t budget = largest + random() % (sum(sizes) - largest);
    const Pass pass = pass_of(sizes, static_cast<double>(random() % sum(sizes)));
    double best = 1e300;
    for (unsigned set = 0; set < 1U << sizes.size(); ++set) {
      Sizes resident = sizes;
      std::uint64_t longest = 0;
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        if ((set >> i & 1) == 0) longest = std::max(longest, std::exchange(resident[i], 0));
      }
      if (sum(resident) + longest > budget) continue;
      best = std::min(best, simulate(pass, resident, budget - sum(resident)));
    }
    const double multiple = plan_pass(pass, {budget}).seconds / best;
    EXPECT_LT(multiple, 1.1) << round;
    mean += multiple / rounds;
  }
  EXPECT_LT(mean, 1.005);
}

TEST(Planner, PlansTenThousandUnevenGroupsAtTheBound) {
  std::mt19937 random(4);
  EXPECT_LT(multiple_of_bound(passes::uneven_sizes(random, 10'000), 0.5, 1, 4), 1.01);
}

TEST(Replanning, OnlyDropsOrOnlyAddsAsTheBudgetMoves) {
  const Pass pass = pass_of(equal_blocks, 1500);
  PassPlan plan = plan_pass(pass, {3200});
  for (const std::uint64_t budget : {3200, 3000, 2100, 2500, 3900, 3800}) {
    const PassPlan next = plan_pass(pass, {budget}, &plan);
    EXPECT_TRUE(budget < plan.bytes() ? is_within(next, plan) : is_within(plan, next)) << budget;
    EXPECT_EQ(next.ring_bytes, plan.ring_bytes);
    EXPECT_EQ(next.bytes(), budget);
    EXPECT_LE(next.seconds, 1.02 * plan_pass(pass, {budget}).seconds);
    plan = next;
  }
}

TEST(Replanning, LeavesAPlanThatIsSlow) {
  const Pass pass = pass_of(equal_blocks, 3200);
  PassPlan first_half{Sizes(64), 200};
  std::fill_n(first_half.resident.begin(), 30, 100);
  EXPECT_NEAR(plan_pass(pass, {3200}, &first_half).seconds, 3400, 1);
}

TEST(Shedding, DropsJustEnoughAndEvenly) {
  const Pass pass = pass_of(equal_blocks, 3200, 4);
  const PassPlan plan = shed(pass, plan_pass(pass, {6400}), 1610);
  EXPECT_EQ(plan.resident_bytes(), 6400 - 1625);
  EXPECT_LE(longest_resident_run(pass, plan), 4);
  EXPECT_EQ(plan.ring_bytes, 0);
  EXPECT_EQ(plan.spare_bytes, 100);
}

TEST(Shedding, TakesASmallGroupForAFewBytes) {
  const Pass pass = pass_of({900, 40, 900, 12, 900}, 1000);
  EXPECT_EQ(shed(pass, plan_pass(pass, {9999}), 10).resident, (Sizes{900, 40, 900, 0, 900}));
}

TEST(Shedding, FreesWhatWasAskedOrAllThatCanGo) {
  std::mt19937 random(5);
  for (int round = 0; round < 100 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    const Pass pass = wild_pass(random);
    const PassPlan before = plan_pass(pass, wild_limits(pass, random));
    std::vector<bool> held;
    std::uint64_t can_go = 0;
    for (std::size_t i = 0; i < pass.groups.size(); ++i) {
      held.push_back(random() % 5 == 0);
      if (!held[i] && !pass.groups[i].stays) can_go += before.resident[i];
    }
    const std::uint64_t bytes = random() % (can_go + 50);

    const PassPlan after = shed(pass, before, bytes, held);
    expect_sound(pass, after);
    EXPECT_TRUE(is_within(after, before));
    EXPECT_EQ(after.ring_bytes, before.ring_bytes);
    const std::uint64_t freed = before.resident_bytes() - after.resident_bytes();
    EXPECT_GE(freed, std::min(bytes, can_go));
    for (std::size_t i = 0; i < held.size(); ++i) {
      const std::uint64_t dropped = before.resident[i] - after.resident[i];
      EXPECT_TRUE(dropped == 0 || (!held[i] && freed - dropped < bytes)) << i;
    }
  }
}

// Compute hides 16 blocks, and the ring takes the room of 2.
TEST(FreeStreaming, NeedsAllButWhatComputeHidesAndTheRing) {
  EXPECT_EQ(budget_for_free_streaming(pass_of(equal_blocks, 1600)) / 50 * 50, 5000);
  EXPECT_EQ(budget_for_free_streaming(pass_of(equal_blocks, 1e9)), 100);
  EXPECT_EQ(budget_for_free_streaming(pass_of(equal_blocks, 0)), 6400);
  EXPECT_EQ(budget_for_free_streaming(pass_of(equal_blocks, 1600), 99), 6400);
}

}  // namespace
}  // namespace hoist::residency
