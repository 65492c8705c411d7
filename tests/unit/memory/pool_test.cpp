#include "base/machine.hpp"
#include "policy/memory_defaults.hpp"
#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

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
  EXPECT_EQ(sim.memory().reserved_bytes, 1);
  EXPECT_EQ(sim.memory().peak_bytes, 3 * mib);
}

TEST(Pool, ASliceKeepsItsMemory) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Buffer slice = sim.allocate(mib).slice(10, 20);
  EXPECT_EQ(sim.memory().reserved_bytes, mib);
}

TEST(Pool, BudgetsComeFromTheMostSpecificTableOrFromWhatIsFree) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2", "backends.sim.memory=8GiB",
                                        "devices.sim.memory=75%", "devices.sim:1.memory=99GiB"});
  EXPECT_EQ(runtime.device("sim:0").memory().budget_bytes, 6 * gib);
  EXPECT_EQ(runtime.device("sim:1").memory().budget_bytes, 8 * gib);
  EXPECT_EQ(make_runtime().device("sim").memory().budget_bytes, 7 * gib - 400 * mib);
  EXPECT_EQ(policy::device_budget(64 * mib), 32 * mib);
}

TEST(Pool, TheHostsBudgetCapsADeviceThatSharesItsMemory) {
  const Runtime runtime = make_runtime({"host.memory=2MiB"});
  EXPECT_EQ(runtime.device("cpu").memory().budget_bytes, 2 * mib);
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, {"cpu:0"},
                     [&] { std::ignore = runtime.device("cpu").allocate(3 * mib); }));
  EXPECT_EQ(runtime.device("sim").allocate(3 * mib).bytes(), 3 * mib);
}

TEST(Pool, EmptyCacheReturnsWhatThePluginHeldBack) {
  const Runtime runtime = make_runtime({"backends.sim.memory=16MiB"});
  const Device sim = runtime.device("sim");
  std::ignore = sim.allocate(mib);
  EXPECT_EQ(sim.memory().free_bytes, 15 * mib);
  sim.empty_cache();
  EXPECT_EQ(sim.memory().free_bytes, 16 * mib);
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

TEST(Machine, MemoryIsTheLowestLimitOfTheCgroupAndItsAncestors) {
  const auto usable = [](std::initializer_list<std::pair<const char*, const char*>> files) {
    const TempDir root;
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories((root.path() / name).parent_path());
      write_file(root.path() / name, text);
    }
    return usable_memory(root.path());
  };
  EXPECT_EQ(usable({{"proc/self/cgroup", "0::/a/b\n"},
                    {"sys/fs/cgroup/a/b/memory.max", "max\n"},
                    {"sys/fs/cgroup/a/memory.max", "5000\n"},
                    {"sys/fs/cgroup/memory.max", "9000\n"}}),
            5000);
  EXPECT_EQ(usable({{"proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/id\n"},
                    {"sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"}}),
            7000);
  EXPECT_GT(usable({}), 100 * mib);
}

}  // namespace
}  // namespace hoist::testing_support
