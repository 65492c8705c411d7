#include "residency/plan/planner.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "residency/plan/ring.hpp"

namespace hoist::residency {
namespace {

/// On a link of one byte a second, with compute shared by size.
Pass pass_of(const std::vector<std::uint64_t>& sizes, double compute_seconds) {
  Pass pass;
  double total = 0;
  for (const std::uint64_t size : sizes) total += static_cast<double>(size);
  for (const std::uint64_t size : sizes) {
    pass.steps.push_back({pass.groups.size(), compute_seconds * static_cast<double>(size) / total});
    pass.groups.push_back({size, static_cast<double>(size)});
  }
  return pass;
}

std::uint64_t reserved(const Pass& pass, const PassPlan& plan) {
  std::uint64_t bytes = plan.ring_bytes;
  for (std::size_t i = 0; i < pass.groups.size(); ++i) {
    if (plan.resident[i]) bytes += pass.groups[i].bytes;
  }
  return bytes;
}

const std::vector<std::uint64_t> equal_blocks(64, 100);

TEST(Simulation, GivesTheTimesThatSimplePoliciesHaveOnPaper) {
  const Pass pass = pass_of(equal_blocks, 3200);
  std::vector<std::uint64_t> resident(64);
  EXPECT_DOUBLE_EQ(simulate(pass, resident, 100), 6400 + 3200);  // load, then compute
  EXPECT_NEAR(simulate(pass, resident, 200), 6400, 1e-9);        // the link never rests
  std::fill_n(resident.begin(), 31, 100);
  EXPECT_DOUBLE_EQ(simulate(pass, resident, 0), 3300 + 3200);
}

// The ring takes two blocks of the budget, so two more than the bound counts must be streamed.
TEST(Planner, LosesOnlyTheRingOnEqualBlocks) {
  EXPECT_NEAR(plan_pass(pass_of(equal_blocks, 3200), {3200}).seconds, 3400, 1);
  EXPECT_NEAR(plan_pass(pass_of(equal_blocks, 1600), {4800}).seconds, 1800, 1);
}

TEST(Planner, HidesAllStreamingBehindLongCompute) {
  EXPECT_NEAR(plan_pass(pass_of(equal_blocks, 6400), {3200}).seconds, 6400, 1);
}

TEST(Planner, KeepsGroupsResidentEvenWhenComputeWouldHideStreamingThemAll) {
  const PassPlan plan = plan_pass(pass_of(std::vector<std::uint64_t>(12, 100), 9000), {600, 600});
  EXPECT_EQ(std::ranges::count(plan.resident, 100), 4);
}

TEST(Planner, KeepsWhatFitsWhole) {
  const PassPlan plan = plan_pass(pass_of(equal_blocks, 10), {6400});
  EXPECT_EQ(plan.resident, equal_blocks);
  EXPECT_EQ(plan.ring_bytes, 0);
}

TEST(Planner, KeepsOneHugeGroupResidentRatherThanSizeTheRingForIt) {
  std::vector<std::uint64_t> sizes(13, 27);
  sizes[0] = 147;
  Pass pass = pass_of(sizes, 200);
  pass.steps.push_back({0, 60});
  const PassPlan plan = plan_pass(pass, {256});
  EXPECT_TRUE(plan.resident[0]);
  EXPECT_LT(plan.ring_bytes, 147);
}

TEST(Planner, RandomModelsStayWithinTheBudgetAndBetweenTheBoundAndLoadingOnUse) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::uint64_t> sizes(1 + random() % 30);
    std::uint64_t total = 0;
    for (std::uint64_t& size : sizes) total += size = 1 + random() % (random() % 4 == 0 ? 900 : 90);
    const std::uint64_t largest = std::ranges::max(sizes);
    const std::uint64_t budget = largest + random() % (total - largest + 1);
    const std::uint64_t cap = round % 4 == 0 ? 1 + random() % 1000 : UINT64_MAX;
    const auto compute = static_cast<double>(random() % total);
    const Pass pass = pass_of(sizes, compute);

    const PassPlan plan = plan_pass(pass, {budget, cap});
    SCOPED_TRACE(round);
    std::uint64_t loaded_on_use = 0;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (!plan.resident[i] && sizes[i] > plan.ring_bytes) {
        loaded_on_use = std::max(loaded_on_use, sizes[i]);
      }
    }
    ASSERT_LE(reserved(pass, plan) + loaded_on_use, budget);
    ASSERT_LE(plan.ring_bytes, cap);
    ASSERT_GE(plan.seconds, 0.98 * std::max(compute, static_cast<double>(total - budget)));
    ASSERT_LE(plan.seconds, compute + static_cast<double>(total) + 1e-6);
  }
}

TEST(Ring, RemembersWhatIsLeftOfAnOverwrittenTenant) {
  Ring<char> ring(100, 10);
  ring.place(0, 95, 'a');
  EXPECT_EQ(ring.next(25), 0);
  ring.place(0, 25, 'b');
  EXPECT_EQ(ring.next(70), 30);
  EXPECT_EQ(ring.next(101), std::nullopt);
  std::string found;
  ring.for_each_in(20, 20, [&](char tenant) { found += tenant; });
  EXPECT_EQ(found, "ba");
}

TEST(Ring, SearchesPastTenantsThatStay) {
  Ring<char> ring(100, 10);
  ring.place(40, 15, 'h');
  ring.place(0, 20, 'x');
  const auto stays = [](char tenant) { return tenant == 'h'; };
  EXPECT_EQ(ring.search(20, stays), 20);
  EXPECT_EQ(ring.search(40, stays), 60);
  EXPECT_EQ(ring.search(41, stays), std::nullopt);
}

}  // namespace
}  // namespace hoist::residency
