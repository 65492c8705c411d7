#include <algorithm>
#include <chrono>
#include <optional>

#include "memory/free_gauge.hpp"
#include "support/rig.hpp"

namespace hoist::testing_support {
namespace {

TEST(Pool, AnExplicitBudgetIsExact) {
  const Runtime runtime = make_runtime({"devices.sim.memory=3MiB"});
  const Device sim = runtime.device("sim");
  Buffer most = sim.allocate(3 * mib - 1);
  const Buffer rest = sim.allocate(1);
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, {"sim:0", "1 B", "budget of 3.0 MiB"},
                     [&] { std::ignore = sim.allocate(1); }));
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"reserved"}, [&] { sim.set_budget(mib); }));
  most = {};
  sim.set_budget(mib);
  EXPECT_EQ(sim.memory().reserved_bytes, 1);
  EXPECT_EQ(sim.memory().peak_bytes, 3 * mib);
}

TEST(Pool, ASliceKeepsItsMemory) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Buffer slice = sim.allocate(mib).slice(10, 20);
  EXPECT_EQ(sim.memory().active_bytes, mib);
}

TEST(Pool, BudgetsComeFromTheMostSpecificTableOrFromWhatIsFree) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2", "backends.sim.memory=8GiB",
                                        "devices.sim.memory=75%", "devices.sim:1.memory=99GiB"});
  EXPECT_EQ(runtime.device("sim:0").memory().budget_bytes, 6 * gib);
  EXPECT_EQ(runtime.device("sim:1").memory().budget_bytes, 8 * gib);
  EXPECT_EQ(make_runtime().device("sim").memory().budget_bytes, 7 * gib - 400 * mib);
  EXPECT_EQ(make_runtime({"backends.sim.memory=64MiB"}).device("sim").memory().budget_bytes,
            32 * mib);
}

TEST(Pool, TheHostsBudgetCapsADeviceThatSharesItsMemory) {
  const Runtime runtime = make_runtime({"host.memory=2MiB"});
  EXPECT_EQ(runtime.device("cpu").memory().budget_bytes, 2 * mib);
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, {"cpu:0"},
                     [&] { std::ignore = runtime.device("cpu").allocate(3 * mib); }));
  EXPECT_EQ(runtime.device("sim").allocate(3 * mib).bytes(), 3 * mib);
}

TEST(Pool, EmptyCacheReturnsWhatThePoolAndThePluginHeldBack) {
  const Runtime runtime = make_runtime({"backends.sim.memory=16MiB"});
  const Device sim = runtime.device("sim");
  std::ignore = sim.allocate(3 * mib, sim.stream());
  EXPECT_EQ(sim.memory().driver_free_bytes, 13 * mib);
  sim.empty_cache();
  EXPECT_EQ(sim.memory().reserved_bytes, 0);
  EXPECT_EQ(sim.memory().driver_free_bytes, 16 * mib);
}

TEST(Pool, TriesAgainAfterTheDriverRefuses) {
  const Runtime runtime =
      make_runtime({"backends.sim.fail_at=allocate:1", "backends.sim.fail_with=out_of_memory"});
  EXPECT_EQ(runtime.device("sim").allocate(mib).bytes(), mib);
}

TEST(Pool, WorksWithoutTheDriversFigure) {
  const Runtime runtime =
      make_runtime({"backends.sim.fail_at=query:1", "backends.sim.memory=4MiB"});
  EXPECT_EQ(runtime.device("sim").memory().budget_bytes, 2 * mib);
}

TEST(Pool, TheDriversFigureIsReusedFor100MillisecondsAndCorrectedMeanwhile) {
  using std::chrono::milliseconds;
  memory::FreeGauge gauge(Policy().memory({"sim"}, {}).free_figure_lifetime);
  const memory::FreeGauge::Time start;
  std::optional<std::uint64_t> driver = 700;
  const auto read = [&](int time, std::uint64_t reserved) {
    return gauge.read(start + milliseconds(time), 1000, reserved, [&] { return driver; });
  };
  EXPECT_EQ(read(0, 100), 700);
  driver = 5;
  EXPECT_EQ(read(50, 150), 650);
  EXPECT_EQ(read(99, 0), 800);
  EXPECT_EQ(read(100, 0), 5);
  EXPECT_EQ(read(101, 50), 0);
  driver = 1000;  // a constant
  EXPECT_EQ(read(200, 300), 700);
  driver = std::nullopt;
  EXPECT_EQ(read(300, 400), 600);
}

TEST(Pool, StatisticsTellCachedFromActiveMemory) {
  const Runtime runtime = make_runtime({"backends.sim.memory=64MiB"});
  const Device sim = runtime.device("sim");
  const Buffer kept = sim.allocate(3 * mib);
  std::ignore = sim.allocate(5 * mib);
  const MemoryStats stats = sim.memory();
  EXPECT_EQ(stats.total_bytes, 64 * mib);
  EXPECT_EQ(stats.reserved_bytes, 8 * mib);
  EXPECT_EQ(stats.active_bytes, 3 * mib);
  EXPECT_EQ(stats.cached_bytes, 5 * mib);
  EXPECT_EQ(stats.driver_free_bytes, 56 * mib);
  EXPECT_EQ(stats.free_bytes, 61 * mib);
  EXPECT_EQ(stats.peak_active_bytes, 8 * mib);
  EXPECT_EQ(stats.driver_allocations, 2);
}

TEST(Pool, BlocksAreSplitFromAFreedOneAndMergeAgain) {
  const Runtime runtime = make_runtime({"backends.sim.copy=false"});
  const Device sim = runtime.device("sim");
  auto* const first = sim.allocate(12 * mib).data<std::byte>();
  std::vector<Buffer> parts;
  for (std::uint64_t part = 0; part < 3; ++part) {
    parts.push_back(sim.allocate(4 * mib));
    EXPECT_EQ(parts.back().data<std::byte>(), first + part * 4 * mib);
  }
  for (const std::size_t part : {0, 2, 1}) parts[part] = {};
  EXPECT_EQ(sim.allocate(12 * mib).data<std::byte>(), first);
  EXPECT_EQ(sim.memory().driver_allocations, 1);
}

TEST(Pool, ALargeSizeCanBeHadAgainAfterSmallBlocksWereAllocated) {
  for (const std::uint64_t small : {kib, 300 * kib, mib, 3 * mib, 7 * mib}) {
    for (const bool for_stream : {false, true}) {
      const Runtime runtime = make_runtime({"devices.sim.memory=64MiB", "backends.sim.copy=false"});
      const Device sim = runtime.device("sim");
      const auto allocate = [&](std::uint64_t bytes) {
        return for_stream ? sim.allocate(bytes, sim.stream()) : sim.allocate(bytes);
      };
      allocate(48 * mib);
      std::vector<Buffer> kept(std::min<std::uint64_t>(15 * mib / small, 100));
      for (Buffer& buffer : kept) buffer = allocate(small);
      EXPECT_NO_THROW(allocate(48 * mib)) << small << " " << for_stream;
    }
  }
}

TEST(Pool, EqualBlocksFillTheBudgetToItsEnd) {
  for (const std::uint64_t bytes : {96 * kib, 768 * kib, 1536 * kib, 3 * mib, 16 * mib}) {
    const Runtime runtime = make_runtime({"devices.sim.memory=96MiB", "backends.sim.copy=false"});
    std::vector<Buffer> all(96 * mib / bytes);
    for (Buffer& buffer : all) buffer = runtime.device("sim").allocate(bytes);
    EXPECT_EQ(runtime.device("sim").memory().active_bytes, 96 * mib);
  }
}

TEST(Pool, WorkThatRepeatsStopsCallingTheDriver) {
  const Runtime runtime = make_runtime({"backends.sim.copy=false"});
  const Device sim = runtime.device("sim");
  const Buffer most = sim.allocate(200 * mib);
  const auto repeat = [&](int times) {
    for (int time = 0; time < times; ++time) {
      for (const std::uint64_t size : {48, 33, 22, 15, 10, 7, 4})
        std::ignore = sim.allocate(size * mib);
    }
    return sim.memory().driver_allocations;
  };
  const std::uint64_t warm = repeat(200);
  EXPECT_EQ(repeat(50), warm);
}

TEST(Pool, SlabsStayWithinWhatTheDriverCanGive) {
  const Runtime runtime = make_runtime({"backends.sim.max_allocation=300KiB"});
  const Device sim = runtime.device("sim");
  EXPECT_EQ(sim.allocate(kib).bytes(), kib);
  EXPECT_LE(sim.memory().reserved_bytes, 300 * kib);
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, {"at most 300.0 KiB"},
                     [&] { std::ignore = sim.allocate(301 * kib); }));
  EXPECT_TRUE(
      throws(ErrorCode::out_of_memory, {"sim:0"}, [&] { std::ignore = sim.allocate(UINT64_MAX); }));
}

TEST(Pool, ACacheGivesWayToAnotherUserOfTheHostsMemory) {
  const Runtime runtime = make_runtime({"host.memory=8MiB"});
  const Device cpu = runtime.device("cpu");
  std::ignore = cpu.allocate(6 * mib, cpu.stream());
  EXPECT_TRUE(runtime.device("sim").allocate_host(7 * mib).is_pinned());
  EXPECT_EQ(cpu.memory().reserved_bytes, 0);
}

TEST(Pool, BuffersThatOutliveTheRuntimeGoStraightToTheDriver) {
  std::optional<Runtime> runtime = make_runtime();
  const Device sim = runtime->device("sim");
  const Stream stream = sim.stream();
  Buffer buffer = sim.allocate(3 * mib, stream);
  std::ignore = sim.allocate(5 * mib, stream);
  runtime.reset();
  EXPECT_EQ(sim.memory().reserved_bytes, 3 * mib);
  buffer = {};
  EXPECT_EQ(sim.memory().reserved_bytes, 0);
  EXPECT_TRUE(throws(ErrorCode::cancelled, {"destroyed"},
                     [&] { std::ignore = sim.allocate(mib, stream); }));
}

}  // namespace
}  // namespace hoist::testing_support
