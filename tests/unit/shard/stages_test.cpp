// The planner of stages, on described models and devices.
#include "hoist/stages.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <random>

#include "support/rig.hpp"

namespace hoist {
namespace {

using testing_support::throws;

Workload equal_steps(std::size_t count, std::uint64_t bytes) {
  Workload workload{.weights = std::vector(count, bytes)};
  workload.steps.reserve(count);
  for (std::size_t i = 0; i < count; ++i) workload.steps.push_back({"h." + std::to_string(i), {i}});
  return workload;
}

std::vector<std::uint64_t> step_counts(const std::vector<StagePlan>& stages) {
  std::vector<std::uint64_t> counts;
  counts.reserve(stages.size());
  for (const StagePlan& stage : stages) counts.push_back(stage.steps.count);
  return counts;
}

Seconds slowest_of(const std::vector<StagePlan>& stages) {
  return std::ranges::max(stages, {}, &StagePlan::time).time;
}

/// Of every cut there is. Empty if none fits.
std::optional<Seconds> best_by_trial(const Workload& workload,
                                     const std::vector<DeviceCosts>& devices) {
  std::optional<Seconds> best;
  std::vector<Interval> cut(devices.size());
  const std::function<void(std::size_t, std::uint64_t)> place = [&](std::size_t device,
                                                                    std::uint64_t first) {
    const std::uint64_t left = workload.steps.size() - first;
    if (device + 1 < devices.size()) {
      for (std::uint64_t count = 0; count <= left; ++count) {
        cut[device] = {first, count};
        place(device + 1, first + count);
      }
      return;
    }
    cut[device] = {first, left};
    try {
      const Seconds time = slowest_of(assess_stages(workload, devices, cut));
      best = std::min(best.value_or(time), time);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::budget_too_small);
    }
  };
  place(0, 0);
  return best;
}

TEST(Stages, NoCutHasAFasterSlowestStageThanThePlanners) {
  std::mt19937 random(7);
  const auto upto = [&](unsigned most) { return static_cast<unsigned>(random() % (most + 1)); };
  int refused = 0;
  int streaming = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Workload workload = equal_steps(1 + upto(7), 0);
    workload.activation_bytes = upto(40);
    for (std::uint64_t& bytes : workload.weights) bytes = 1 + upto(99);
    for (Workload::Step& step : workload.steps) {
      step.work = upto(9);
      step.workspace_bytes = upto(3) == 0 ? upto(30) : 0;
    }
    if (workload.steps.size() > 1 && upto(1) == 0) workload.steps.back().weights.push_back(0);
    std::vector<DeviceCosts> devices(1 + upto(3));
    for (DeviceCosts& device : devices) {
      device = {"described", 30 + upto(300),         Seconds(1 + upto(9)), 40.0 * upto(4),
                upto(3) > 0, Seconds(upto(3) / 4.0), 20.0 * upto(2)};
    }

    SCOPED_TRACE(trial);
    if (const std::optional<Seconds> best = best_by_trial(workload, devices)) {
      const std::vector<StagePlan> stages = plan_stages(workload, devices);
      EXPECT_DOUBLE_EQ(slowest_of(stages).count(), best->count());
      EXPECT_EQ(stages.back().steps.first + stages.back().steps.count, workload.steps.size());
      streaming += std::ranges::any_of(stages, &StagePlan::streamed_bytes) ? 1 : 0;
    } else {
      EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"short"},
                         [&] { return plan_stages(workload, devices); }));
      ++refused;
    }
  }
  EXPECT_GT(refused, 10);
  EXPECT_GT(streaming, 10);
}

TEST(Stages, AStageCostsTheLongerOfItsComputeAndItsLink) {
  Workload workload = equal_steps(10, 100);
  workload.activation_bytes = 50;
  std::vector<DeviceCosts> devices{{"a", 400, Seconds(5), 100},
                                   {"b", 1000, Seconds(5), 100, true, Seconds(0.25), 100}};
  const std::vector<Interval> cut{{0, 6}, {6, 4}};
  std::vector<StagePlan> stages = assess_stages(workload, devices, cut);
  // Of its 400 bytes, 200 are the ring. The other 400 of its 600 take 4 s, beside 3 s of compute.
  EXPECT_EQ(stages[0].streamed_bytes, 400U);
  EXPECT_DOUBLE_EQ(stages[0].time.count(), 4);
  EXPECT_DOUBLE_EQ(stages[1].handover.count(), 0.75);
  EXPECT_DOUBLE_EQ(stages[1].time.count(), 2);
  EXPECT_DOUBLE_EQ(pipeline_time(stages, 10).count(), 4 + 0.75 + 2 + 9 * 4);

  devices[0].overlaps_copies = false;
  stages = assess_stages(workload, devices, cut);
  EXPECT_DOUBLE_EQ(stages[0].time.count(), 3 + 3);
}

TEST(Stages, StepsGoBySpeedUntilABudgetMakesThatStream) {
  const Workload workload = equal_steps(16, 100);
  std::vector<DeviceCosts> devices{{"slow", 1600, Seconds(3), 100},
                                   {"fast", 1600, Seconds(1), 100}};
  EXPECT_EQ(step_counts(plan_stages(workload, devices)), (std::vector<std::uint64_t>{4, 12}));
  devices[1].budget_bytes = 900;
  EXPECT_EQ(step_counts(plan_stages(workload, devices)), (std::vector<std::uint64_t>{7, 9}));
}

TEST(Stages, WithoutComputeTimesTheCutIsEvenWhereNothingThenStreams) {
  const Workload workload = equal_steps(12, 100);
  std::vector<DeviceCosts> devices(3, {"any", 1200, {}, 1e9, true, Seconds(1)});
  EXPECT_EQ(step_counts(plan_stages(workload, devices)), (std::vector<std::uint64_t>{4, 4, 4}));
  devices[0].budget_bytes = 200;
  devices[0].weight_bandwidth = 1e3;
  EXPECT_EQ(step_counts(plan_stages(workload, devices)), (std::vector<std::uint64_t>{2, 5, 5}));
}

TEST(Stages, DevicesThatWouldNotHelpAreLeftOut) {
  const DeviceCosts usual{"usual", 1000, Seconds(1), 100};
  const std::vector<DeviceCosts> devices{
      usual, {"tiny", 99, Seconds(1), 100}, {"slow", 1000, Seconds(50), 100}, usual, usual};
  EXPECT_EQ(step_counts(plan_stages(equal_steps(2, 100), devices)),
            (std::vector<std::uint64_t>{1, 0, 0, 1, 0}));
}

TEST(Stages, ATiedWeightIsHeldByEachStageThatReadsItAndOnceThere) {
  Workload workload = equal_steps(4, 100);
  workload.steps.back().weights = {0};
  std::vector<DeviceCosts> devices{{"a", 300}};
  EXPECT_EQ(plan_stages(workload, devices)[0].bytes, 300U);
  devices = {{"a", 200}, {"b", 200}};
  EXPECT_EQ(plan_stages(workload, devices)[1].bytes, 200U);
}

TEST(Stages, ARefusalHasTheLeastShortfallOfAnyCut) {
  std::vector<DeviceCosts> devices{{"a", 160}, {"b", 190}};
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"b:", "\"h.1\" to \"h.2\"", "(10 bytes)"},
                     [&] { return plan_stages(equal_steps(3, 100), devices); }));
  devices[1].budget_bytes += 10;
  EXPECT_EQ(step_counts(plan_stages(equal_steps(3, 100), devices)),
            (std::vector<std::uint64_t>{1, 2}));
}

TEST(Stages, NonsenseIsRefused) {
  const auto refuses = [](std::string_view words, const Workload& workload,
                          const std::vector<DeviceCosts>& devices) {
    return throws(ErrorCode::invalid_argument, {words},
                  [&] { return plan_stages(workload, devices); });
  };
  const Workload fine = equal_steps(4, 1);
  EXPECT_TRUE(refuses("one device", fine, {}));
  EXPECT_TRUE(refuses("not negative", fine, {{"a", 9, Seconds(-1)}}));
  EXPECT_TRUE(refuses("or for none", fine, {{"a", 9, Seconds(1)}, {"b", 9}}));
  EXPECT_TRUE(refuses("reads weight 5", {.steps = {{"x", {5}}}}, {{"a", 9}}));
  EXPECT_TRUE(refuses("cannot be -1", {.steps = {{"x", {}, -1}}}, {{"a", 9}}));

  const std::vector<DeviceCosts> two(2, {"a", 9});
  for (const std::vector<Interval>& cut :
       {std::vector<Interval>{{0, 1}, {2, 2}}, {{0, 2}, {2, 3}}, {{0, 4}}}) {
    EXPECT_TRUE(
        throws(ErrorCode::invalid_argument, {}, [&] { return assess_stages(fine, two, cut); }));
  }
}

}  // namespace
}  // namespace hoist
