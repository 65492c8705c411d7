#include <atomic>
#include <chrono>
#include <future>
#include <thread>

#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

using Keys = std::vector<std::string>;

/// A runtime whose config is a file, with two devices and a model of sixteen such blocks.
class Reloading : public testing::Test {
 protected:
  static constexpr std::uint64_t block = 64 * kib;

  Config config_with(const std::string& toml) {
    write_file(path, toml);
    return config_for(PLUGIN_FOLDER)
        .read_file(path)
        .set("backends.sim.devices=2")
        .set("backends.sim.bandwidth=20GB/s");
  }
  Reload reload_with(const std::string& toml) {
    write_file(path, toml);
    return runtime.reload();
  }
  [[nodiscard]] std::string in_force(std::string_view key) const {
    for (const Setting& setting : runtime.config().show()) {
      if (setting.key == key) return setting.value;
    }
    return "unset";
  }

  const TempDir folder;
  const std::filesystem::path path = folder.path() / "hoist.toml";
  const LayeredModel file{16, block};
  const Runtime runtime{config_with("devices.sim.memory = '2MiB'")};
  const Device sim = runtime.device("sim");
};

TEST_F(Reloading, ALowerBudgetEvictsAndAHigherOneLetsTheModelGrowAgain) {
  const Model model = runtime.load(file.open(), sim);
  file.run(model, sim.stream());
  EXPECT_EQ(reload_with("devices.sim.memory = '256KiB'").applied, Keys{"devices.sim.memory"});
  EXPECT_LE(sim.memory().reserved_bytes, 4 * block);
  EXPECT_EQ(runtime.device("sim:1").memory().budget_bytes, 4 * block);
  file.run(model, sim.stream(), 2);
  EXPECT_LE(sim.memory().reserved_bytes, 4 * block);

  reload_with("devices.sim.reserve = '1GiB'");
  EXPECT_EQ(sim.memory().budget_bytes, 7 * gib);
  file.run(model, sim.stream(), 3);
  EXPECT_EQ(model.stats().resident_bytes, 16 * block);
}

TEST_F(Reloading, WhatIsOnlySpeltDifferentlyIsNoChangeAndLeavesTheApplicationsBudget) {
  sim.set_budget(3 * mib);
  const Reload result = reload_with("[devices.SIM]\nmemory = '2048 K'\n[scheduler]\ndepth = 2");
  EXPECT_EQ(result.applied, Keys{});
  EXPECT_EQ(result.at_restart, Keys{});
  EXPECT_EQ(sim.memory().budget_bytes, 3 * mib);
}

TEST_F(Reloading, ABadOrMissingFileLeavesEverything) {
  const std::string before = runtime.config().to_toml();
  EXPECT_TRUE(throws(ErrorCode::bad_config, {"hoist.toml:2:6", "host.pinned?"},
                     [&] { reload_with("devices.sim.memory = '1MiB'\nhost.pined = 1"); }));
  std::filesystem::remove(path);
  EXPECT_TRUE(throws(ErrorCode::bad_config, {"No such file"}, [&] { runtime.reload(); }));
  EXPECT_EQ(sim.memory().budget_bytes, 2 * mib);
  EXPECT_EQ(runtime.config().to_toml(), before);
}

TEST_F(Reloading, ABudgetThatCannotBeMetUndoesTheOthers) {
  const Buffer held = runtime.device("sim:1").allocate(3 * mib / 2);
  const HostBuffer on_host = sim.allocate_host(mib);
  const HostMemoryStats host = runtime.host_memory();
  const std::string before = runtime.config().to_toml();
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"sim:1", "1.0 MiB"},
                     [&] { reload_with("devices.sim.memory = '1MiB'\nhost.pinned = 0"); }));
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"host.memory", "512.0 KiB"}, [&] {
    reload_with(
        "devices.sim.memory = '3MiB'\ndevices.'sim:0'.memory = '1MiB'\nhost.memory = '512KiB'");
  }));
  EXPECT_EQ(sim.memory().budget_bytes, 2 * mib);
  EXPECT_EQ(runtime.device("sim:1").memory().budget_bytes, 2 * mib);
  EXPECT_EQ(runtime.host_memory().budget_bytes, host.budget_bytes);
  EXPECT_EQ(runtime.host_memory().pinned_budget_bytes, host.pinned_budget_bytes);
  EXPECT_EQ(runtime.config().to_toml(), before);
}

TEST_F(Reloading, ABudgetBelowAModelsLargestGroupIsRefusedBeforeAnythingIsEvicted) {
  const Model model = runtime.load(file.open(), sim, {.name = "unet"});
  file.run(model, sim.stream());
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"sim:0", "unet", "64.0 KiB"},
                     [&] { reload_with("devices.sim.memory = '63KiB'"); }));
  EXPECT_EQ(model.stats().resident_bytes, 16 * block);
}

TEST_F(Reloading, ABudgetThatBuffersRuleOutEvictsNothingFromOtherDevices) {
  const Device cpu = runtime.device("cpu");
  const Model on_sim = runtime.load(file.open(), sim);
  const Model on_cpu = runtime.load(file.open(), cpu);
  file.run(on_sim, sim.stream());
  file.run(on_cpu, cpu.stream());
  const Buffer held = runtime.device("sim:1").allocate(mib);
  const HostBuffer on_host = sim.allocate_host(mib);
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"sim:1", "256.0 KiB", "hold 1.0 MiB"},
                     [&] { reload_with("devices.sim.memory = '256KiB'"); }));
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"host.memory"}, [&] {
    reload_with("devices.'sim:0'.memory = '256KiB'\nhost.memory = '512KiB'");
  }));
  EXPECT_EQ(on_sim.stats().resident_bytes, 16 * block);
  EXPECT_EQ(on_cpu.stats().resident_bytes, 16 * block);
}

TEST_F(Reloading, ADeviceThatOpensMeanwhileIsHeldToTheNewBudgetToo) {
  const Device cpu = runtime.device("cpu");
  ASSERT_GT(cpu.memory().budget_bytes, mib);
  const Model model = runtime.load(file.open(), sim);
  std::future<Reload> reload;
  Buffer held;
  {
    // These keep the reload waiting for sim:0, once it has done with the CPU.
    const Lease first = model.lease(0, sim.stream());
    const Lease second = model.lease(1, sim.stream());
    reload = std::async(std::launch::async, [&] {
      return reload_with("devices.cpu.memory = '1MiB'\ndevices.sim.memory = '64KiB'");
    });
    while (cpu.memory().budget_bytes != mib) {
      ASSERT_EQ(reload.wait_for(std::chrono::milliseconds(1)), std::future_status::timeout);
    }
    held = runtime.device("sim:1").allocate(mib);
  }
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"sim:1"}, [&] { reload.get(); }));
  EXPECT_EQ(sim.memory().budget_bytes, 2 * mib);
  EXPECT_EQ(runtime.device("sim:1").memory().budget_bytes, 2 * mib);
  EXPECT_GT(cpu.memory().budget_bytes, mib);
  EXPECT_EQ(in_force("devices.sim.memory"), "\"2MiB\"");
}

TEST_F(Reloading, WhatNeedsARestartIsNamedEachTimeAndKeepsItsOldValue) {
  const std::string toml = "devices.sim = { memory = '1MiB', streams = 1 }\nscheduler.depth = 7";
  for (int round = 0; round < 2; ++round) {
    testing::internal::CaptureStderr();
    const Reload result = reload_with(toml);
    EXPECT_EQ(testing::internal::GetCapturedStderr(),
              "hoist: warning: unchanged until a restart: devices.sim.streams, scheduler.depth\n");
    EXPECT_EQ(result.at_restart, (Keys{"devices.sim.streams", "scheduler.depth"}));
    EXPECT_EQ(result.applied.size(), round == 0 ? 1 : 0);
  }
  EXPECT_EQ(in_force("scheduler.depth"), "2");
  EXPECT_EQ(in_force("devices.sim.streams"), "unset");
  EXPECT_EQ(in_force("devices.sim.memory"), "\"1MiB\"");
}

TEST_F(Reloading, AnEditedPolicyTableNeedsARestart) {
  const std::filesystem::path table = folder.path() / "ours.toml";
  write_file(table, std::string("version = 1"));
  const Runtime ruled(config_with("policy.tables = ['ours.toml']\nlogging.level = 'off'"));
  EXPECT_EQ(ruled.reload().at_restart, Keys{});
  write_file(table, std::string("version = 1\nrule.ours.f16 = false"));
  EXPECT_EQ(ruled.reload().at_restart, Keys{"policy.tables"});
  std::filesystem::remove(table);
  EXPECT_EQ(ruled.reload().at_restart, Keys{"policy.tables"});
  EXPECT_EQ(ruled.reload(ruled.config().set("policy.tables=[]")).at_restart, Keys{"policy.tables"});
}

TEST_F(Reloading, TheLogLevelChangesAtOnce) {
  const auto logged = [&](const std::string& toml) {
    testing::internal::CaptureStderr();
    reload_with("devices.sim.memory = '2MiB'\n" + toml);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(logged("logging.level = 'info'"), "hoist: info: changed: logging.level\n");
  EXPECT_EQ(logged("logging.level = 'error'\nscheduler.depth = 7"), "");
}

TEST_F(Reloading, APriorityDecidesWhichLoadedModelIsEvictedByTheSameReload) {
  const Model older = runtime.load(file.open(), sim, {.name = "older"});
  const Model newer = runtime.load(file.open(), sim, {.name = "newer"});
  for (const Model& model : {older, newer}) file.run(model, sim.stream());
  const Reload result =
      reload_with("devices.sim.memory = '1.25MiB'\nmodels.older = { priority = 200, file = 'a' }");
  EXPECT_EQ(result.applied, (Keys{"devices.sim.memory", "models.older.priority"}));
  EXPECT_EQ(result.at_next_load, Keys{"models.older.file"});
  EXPECT_EQ(older.stats().resident_bytes, 16 * block);
  EXPECT_LE(newer.stats().reserved_bytes, 4 * block);

  EXPECT_THROW(reload_with("devices.sim.memory = 1\nmodels.older.priority = 1"), Error);
  EXPECT_EQ(older.stats().priority, 200);
  reload_with("devices.sim.memory = '2MiB'");
  EXPECT_EQ(older.stats().priority, 128);
}

TEST_F(Reloading, LowerHostBudgetsDropCopiesOfWeights) {
  const Model model = runtime.load(file.open(), sim, {.memory = 4 * block});
  const auto settled_with = [&](const std::string& toml) {
    reload_with("devices.sim.memory = '2MiB'\n" + toml);
    file.run(model, sim.stream(), 4);
    return model.stats();
  };
  EXPECT_GE(settled_with("").pinned_bytes, 12 * block);
  EXPECT_EQ(settled_with("host.weights = '128KiB'").host_bytes, 2 * block);
  const ModelStats unpinned = settled_with("host.pinned = 0");
  EXPECT_GE(unpinned.host_bytes, 12 * block);
  EXPECT_EQ(unpinned.pinned_bytes, 0);
  settled_with("host.memory = '256KiB'");
  EXPECT_LE(runtime.host_memory().reserved_bytes, 4 * block);
  EXPECT_GE(settled_with("").pinned_bytes, 12 * block);
}

TEST_F(Reloading, ALowerHostBudgetEvictsFromADeviceThatSharesIt) {
  const Device cpu = runtime.device("cpu");
  const Model model = runtime.load(file.open(), cpu);
  file.run(model, cpu.stream());
  runtime.reload(runtime.config().set("host.memory=256KiB"));
  file.run(model, cpu.stream(), 2);
  EXPECT_LE(cpu.memory().reserved_bytes, 4 * block);
  EXPECT_EQ(runtime.reload().applied, Keys{});  // what was set in code is a source too
}

TEST_F(Reloading, BudgetsChangeUnderThreadsThatLeaseWithoutPause) {
  const Model model = runtime.load(file.open(), sim);
  std::atomic<bool> is_done = false;
  std::atomic<int> passes = 0;
  const auto lease_on = [&] {
    const Stream stream = sim.create_stream();
    while (!is_done) {
      EXPECT_NO_THROW(file.run(model, stream));
      ++passes;
      passes.notify_all();
    }
  };
  const std::jthread first(lease_on);
  const std::jthread second(lease_on);
  std::minstd_rand random(1);
  for (int round = 0; round < 20; ++round) {
    const std::uint64_t budget = (1 + random() % 20) * block;
    EXPECT_NO_THROW(reload_with("devices.sim.memory = " + std::to_string(budget) +
                                "\nhost.weights = " + std::to_string(random() % 16 * block)));
    EXPECT_EQ(sim.memory().budget_bytes, budget);
    EXPECT_LE(sim.memory().reserved_bytes, budget);
    passes.wait(passes);
  }
  is_done = true;
}

}  // namespace
}  // namespace hoist::testing_support
