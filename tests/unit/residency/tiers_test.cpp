// Where streamed weights rest, and what a model learns from its passes.
#include <numeric>

#include "residency/shares.hpp"
#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

constexpr std::size_t one_block = 16 * kib;

/// Sixteen blocks, of which the device holds six.
class Tiers : public testing::Test {
 protected:
  /// What three passes add, once the plan has settled.
  ModelStats steady(const std::vector<std::string>& settings, ModelOptions options = {}) {
    const Runtime runtime = make_runtime(settings);
    const Device sim = runtime.device("sim");
    options.memory = 6 * one_block;
    const Model model = runtime.load(file.open(), sim, options);
    file.run(model, sim.stream(), 6);
    const ModelStats before = model.stats();
    file.run(model, sim.stream(), 3);
    ModelStats after = model.stats();
    after.bytes_moved -= before.bytes_moved;
    after.bytes_read -= before.bytes_read;
    after.misses -= before.misses;
    return after;
  }

  const LayeredModel file{16, one_block};
};

TEST_F(Tiers, WhatIsStreamedIsPinnedAndReadOnce) {
  const ModelStats stats = steady({"backends.sim.timing=false"});
  EXPECT_EQ(stats.pinned_bytes, stats.model_bytes - stats.resident_bytes);
  EXPECT_EQ(stats.host_bytes, stats.pinned_bytes);
  EXPECT_EQ(stats.bytes_moved, 3 * stats.pinned_bytes);
  EXPECT_EQ(stats.bytes_read, 0);
}

TEST_F(Tiers, WhatCannotBePinnedIsPageable) {
  // Staging has the first 32 KiB.
  const ModelStats stats =
      steady({"backends.sim.timing=false", "transfers.chunk=4KiB", "host.pinned=96KiB"});
  EXPECT_GT(stats.pinned_bytes, 0);
  EXPECT_LE(stats.pinned_bytes, 64 * kib);
  EXPECT_EQ(stats.host_bytes, stats.model_bytes - stats.resident_bytes);
  EXPECT_EQ(stats.bytes_read, 0);
}

TEST_F(Tiers, WhatFitsInNeitherIsReadInEveryPass) {
  for (const char* window : {"0", "20KiB", "64KiB", "1MiB"}) {
    const ModelStats stats =
        steady({"backends.sim.timing=false", "backends.sim.jitter=20us", "host.weights=64KiB",
                std::string("host.read_ahead=") + window});
    EXPECT_EQ(stats.host_bytes, 4 * one_block);
    EXPECT_EQ(stats.bytes_read, stats.bytes_moved - 3 * stats.host_bytes) << window;
    EXPECT_EQ(stats.misses, 0);
  }
  EXPECT_EQ(steady({}, {.host_memory = 2 * one_block}).host_bytes, 2 * one_block);
}

TEST_F(Tiers, TheFileIsReadFurtherAheadThanTheRingReaches) {
  const auto read_at_load = [&](const std::string& window) {
    const Runtime runtime = make_runtime({"host.weights=0", "host.read_ahead=" + window});
    return runtime.load(file.open(), runtime.device("sim"), {.memory = 6 * one_block})
        .stats()
        .bytes_read;
  };
  EXPECT_EQ(read_at_load("0"), 6 * one_block);
  EXPECT_EQ(read_at_load("64KiB"), 10 * one_block);
}

TEST_F(Tiers, ABusyModelTakesTheHostMemoryOfAnIdleOne) {
  const Runtime runtime = make_runtime({"host.weights=256KiB"});
  const Device sim = runtime.device("sim");
  const Model idle = runtime.load(file.open(), sim, {.memory = 2 * one_block});
  file.run(idle, sim.stream());
  const Model busy = runtime.load(file.open(), sim, {.memory = 2 * one_block});
  while (busy.stats().host_bytes < 14 * one_block) file.run(busy, sim.stream());
  EXPECT_EQ(idle.stats().host_bytes, 0);
}

TEST_F(Tiers, TheApplicationsOwnMemoryIsPinnedWhereItLies) {
  const Runtime runtime = make_runtime({"backends.sim.timing=false"});
  const Device sim = runtime.device("sim");
  const Model model = runtime.load(file.open().load(), sim, {.memory = 6 * one_block});
  file.run(model, sim.stream(), 2);
  EXPECT_EQ(model.stats().host_bytes, 0);
  EXPECT_EQ(model.stats().pinned_bytes, model.plan().streamed_bytes);
  const std::uint64_t pinned = runtime.host_memory().pinned_bytes;
  model.unload();
  EXPECT_LE(runtime.host_memory().pinned_bytes, pinned - 10 * one_block);
}

TEST_F(Tiers, TheCpuHasNoSecondCopy) {
  const Runtime runtime = make_runtime({"devices.cpu.mode=shared"});
  const Device cpu = runtime.device("cpu");
  const Model model = runtime.load(file.open(), cpu, {.memory = 6 * one_block});
  file.run(model, cpu.stream(), 2);
  EXPECT_EQ(runtime.host_memory().reserved_bytes, model.stats().reserved_bytes);
}

TEST_F(Tiers, TiedWeightsAreHeldOnceInAnyBudget) {
  const std::vector<Group> groups{{"embed", {"h.0.a", "h.0.b"}},
                                  {"h.1", {"h.1.a", "h.1.b"}},
                                  {"h.2", {"h.2.a", "h.2.b"}},
                                  {"head", {"h.3.a", "h.0.a"}}};
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Stream stream = sim.stream();
  for (std::uint64_t budget = one_block; budget <= 7 * one_block / 2; budget += one_block / 2) {
    const Model model = runtime.load(file.open(), sim, {.memory = budget, .groups = groups});
    EXPECT_EQ(model.stats().model_bytes, 7 * one_block / 2);
    for (std::size_t step = 0; step < 16; ++step) {
      const Lease lease = model.lease(step % 4, stream);
      const OperationOptions behind{.after = {runtime.record(stream)}};
      if (step % 4 == 0 || step % 4 == 3) {
        EXPECT_EQ(read_back(runtime, lease["h.0.a"].buffer, behind), file.a(0));
      }
      const std::string own = "h." + std::to_string(step % 4) + ".a";
      EXPECT_EQ(read_back(runtime, lease[own].buffer, behind), file.a(step % 4));
    }
    EXPECT_EQ(model.plan().streamed_bytes == 0, budget == 7 * one_block / 2);
  }
}

class Learning : public Tiers {
 protected:
  /// The misses of the last pass.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is also called for its checks
  std::uint64_t run(const Model& model, const std::vector<std::size_t>& order, int passes) const {
    std::uint64_t before = 0;
    for (int pass = 0; pass < passes; ++pass) {
      before = model.stats().misses;
      for (const std::size_t group : order)
        file.check_on(stream, model.lease(group, stream), group);
    }
    stream.synchronize();
    return model.stats().misses - before;
  }

  const Runtime runtime = make_runtime({"backends.sim.timing=false"});
  const Device sim = runtime.device("sim");
  const Stream stream = sim.stream();
};

TEST_F(Learning, TheRealOrderIsPrefetchedAfterAFewPassesAndAgainWhenItChanges) {
  const Model model = runtime.load(file.open(), sim, {.memory = 6 * one_block});
  std::vector<std::size_t> order(16);
  std::iota(order.rbegin(), order.rend(), std::size_t{0});
  EXPECT_GT(run(model, order, 1), 0);
  EXPECT_EQ(run(model, order, 5), 0);
  EXPECT_EQ(run(model, {3, 9, 0, 12, 3, 7, 14, 1, 10, 5}, 8), 0);
}

TEST_F(Learning, GroupsThatNoPassUsesGiveTheirRoomToTheOthers) {
  const Model model = runtime.load(file.open(), sim, {.memory = 6 * one_block});
  run(model, {1, 2, 3, 13, 14}, 12);
  const std::uint64_t moved = model.stats().bytes_moved;
  run(model, {1, 2, 3, 13, 14}, 2);
  EXPECT_EQ(model.stats().bytes_moved, moved);
}

TEST_F(Learning, ExpertsGiveTheRightBytesAndWhatIsSureIsNeverMissed) {
  const Model model = runtime.load(file.open(), sim, {.memory = 8 * one_block});
  std::mt19937 random(3);
  std::uint64_t missed_sure = 0;
  for (int pass = 0; pass < 60; ++pass) {
    for (const std::size_t sure : {0, 8}) {
      missed_sure += run(model, {sure}, 1) * (pass >= 40 ? 1 : 0);
      run(model, {sure + 1 + random() % 7}, 1);
    }
  }
  EXPECT_EQ(missed_sure, 0);
}

TEST_F(Learning, TheRingGrowsForLeasesThatOverlap) {
  const Model model = runtime.load(file.open(), sim, {.memory = 8 * one_block});
  std::vector<Lease> held;
  std::uint64_t misses = 0;
  for (std::size_t step = 0; step < 16 * 8; ++step) {
    if (step == 16 * 6) misses = model.stats().misses;
    if (held.size() == 4) held.erase(held.begin());
    if (step % 16 == 0) held.clear();
    file.check_on(stream, held.emplace_back(model.lease(step % 16, stream)), step % 16);
  }
  stream.synchronize();
  EXPECT_EQ(model.stats().misses, misses);
}

TEST_F(Tiers, ComputeTimeIsMeasuredOnTheDevicesClock) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Model model = runtime.load(file.open(), sim, {.memory = 6 * one_block});
  EXPECT_EQ(model.plan().compute, Seconds{});
  file.run(model, sim.stream(), 4, Seconds(0.001));
  EXPECT_GE(model.plan().compute, Seconds(0.0159));
}

TEST(Shares, EveryModelRunsBeforeAnyIsFast) {
  using Sizes = std::vector<std::uint64_t>;
  const std::vector<residency::Demand> demands{{1, 2, 10}, {3, 6, 20}};
  EXPECT_EQ(residency::divide(demands, 2), (Sizes{1, 3}));
  EXPECT_EQ(residency::divide(demands, 7), (Sizes{2, 5}));
  EXPECT_EQ(residency::divide(demands, 18), (Sizes{10, 8}));
  EXPECT_EQ(residency::divide(demands, 99), (Sizes{10, 20}));
}

TEST(Shares, HostMemoryIsSpreadThroughThePass) {
  const std::vector<std::uint64_t> sizes(6, 10);
  EXPECT_EQ(residency::spread(sizes, 20), (std::vector{false, false, true, false, false, true}));
}

}  // namespace
}  // namespace hoist::testing_support
