#include <cstring>
#include <optional>
#include <stdexcept>

#include "backend/groups.hpp"
#include "backend/table.hpp"
#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {
namespace {

namespace fs = std::filesystem;

const fs::path plugins = PLUGIN_FOLDER;

/// A runtime that sees only these of the build's plugins, under these names.
Runtime runtime_with(const TempDir& folder,
                     std::initializer_list<std::pair<const char*, const char*>> links) {
  for (const auto& [name, real] : links) {
    fs::create_symlink(plugins / (std::string("libhoist-") + real + ".so"),
                       folder.path() / (std::string("libhoist-") + name + ".so"));
  }
  return Runtime(config_for(folder.path()));
}

TEST(Runtime, NeverChoosesASimulatedDevice) {
  const TempDir both;
  EXPECT_EQ(runtime_with(both, {{"sim", "sim"}, {"cpu", "cpu"}}).best_device().info().id, "cpu:0");
  const TempDir only;
  EXPECT_TRUE(throws(ErrorCode::not_found, {"no plugin has a real device"},
                     [&] { std::ignore = runtime_with(only, {{"sim", "sim"}}).best_device(); }));
}

TEST(Runtime, ListsPluginsInTheOrderPreferredWithUnlistedOnesBeforeTheLast) {
  const TempDir folder;
  for (const char* name : {"a", "b", "c"}) {
    write_file(folder.path() / (std::string("libhoist-") + name + ".so"), "");
  }
  const Config config = config_for(folder.path()).read_text("plugins.prefer = ['c', 'a']");
  std::string order;
  for (const PluginInfo& plugin : Runtime(config).plugins()) order += plugin.name;
  EXPECT_EQ(order, "cba");
}

TEST(Runtime, SaysWhyItHasNoSuchDevice) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2"});
  const auto find = [&](const char* id) { return [&, id] { std::ignore = runtime.device(id); }; };
  EXPECT_EQ(runtime.device("SIM:1").info().id, "sim:1");
  EXPECT_TRUE(throws(ErrorCode::not_found, {"\"sim:2\"", "sim:0 to sim:1"}, find("sim:2")));
  EXPECT_TRUE(throws(ErrorCode::not_found, {"\"tpu\"", "cpu", "sim"}, find("tpu")));
  EXPECT_TRUE(throws(ErrorCode::not_found, {"unavailable", "devices is 0"},
                     [] { std::ignore = make_runtime({"backends.sim.devices=0"}).device("sim"); }));
}

TEST(Runtime, ABackendsBadOptionIsAConfigErrorWhenThatBackendIsUsed) {
  for (const char* option : {"bandwith=1GB/s", "bandwidth=fast", "peer=maybe", "fail_at=copy"}) {
    const Runtime runtime = make_runtime({std::string("backends.sim.") + option});
    const std::string key = "backends.sim." + std::string(option, std::strchr(option, '='));
    EXPECT_TRUE(throws(ErrorCode::bad_config, {key}, [&] { std::ignore = runtime.device("sim"); }));
    EXPECT_EQ(runtime.device("cpu").info().id, "cpu:0");
  }
}

TEST(Runtime, RejectsBadPluginFilesAndKeepsTheGoodOnes) {
  const TempDir folder;
  write_file(folder.path() / "libhoist-text.so", std::string(100, 'x'));
  const Runtime runtime = runtime_with(folder, {{"cpu", "cpu"}, {"other", "sim"}});
  std::string reasons;
  for (const PluginInfo& plugin : runtime.plugins()) {
    EXPECT_EQ(plugin.status, plugin.name == "cpu" ? PluginStatus::loaded : PluginStatus::rejected);
    reasons += plugin.reason;
  }
  EXPECT_NE(reasons.find("invalid ELF header"), std::string::npos) << reasons;
  EXPECT_NE(reasons.find("calls itself \"sim\""), std::string::npos) << reasons;
  EXPECT_EQ(runtime.devices().size(), 1);
}

/// Copies of a plugin that is `sim` under the name of its file, but claims to be real.
void add_chameleons(const TempDir& folder, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    fs::copy_file(plugins / "../doubles/libchameleon.so",
                  folder.path() / (std::string("libhoist-") + name + ".so"));
  }
}

TEST(Runtime, OneGpuSeenThroughTwoBackendsCountsOnce) {
  const TempDir folder;
  add_chameleons(folder, {"twin_a", "twin_b", "other", "software"});
  const Runtime runtime(config_for(folder.path())
                            .set("plugins.prefer=software,twin_b,twin_a,other")
                            .set("backends.twin_a.memory=4MiB")
                            .set("backends.twin_b.memory=4MiB"));
  std::string ids;
  for (const Device& device : runtime.distinct_devices()) ids += device.info().id + " ";
  EXPECT_EQ(ids, "twin_b:0 other:0 ");
  EXPECT_EQ(runtime.devices().size(), 4);

  for (const char* id : {"twin_a", "twin_b"}) runtime.device(id).set_budget(4 * mib);
  const Buffer taken = runtime.device("twin_a").allocate(3 * mib);
  EXPECT_EQ(runtime.device("twin_b").memory().budget_bytes, mib);
}

TEST(Runtime, ASoftwareDeviceRanksBelowTheCpu) {
  const TempDir folder;
  add_chameleons(folder, {"software"});
  const Config config = config_for(folder.path()).set("plugins.prefer=software,cpu");
  EXPECT_EQ(Runtime(config).best_device().info().id, "software:0");
  fs::create_symlink(plugins / "libhoist-cpu.so", folder.path() / "libhoist-cpu.so");
  EXPECT_EQ(Runtime(config).best_device().info().id, "cpu:0");
}

TEST(Runtime, TakesAnotherPluginWhileRunning) {
  const TempDir folder;
  add_chameleons(folder, {"late", "future"});
  const Runtime runtime = make_runtime();
  const auto add = [&](const char* leaf) { return runtime.add_plugin(folder.path() / leaf); };
  EXPECT_EQ(add("libhoist-late.so").status, PluginStatus::loaded);
  EXPECT_EQ(runtime.device("late").allocate(10).bytes(), 10);
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"duplicate"}, [&] { add("libhoist-late.so"); }));
  EXPECT_TRUE(
      throws(ErrorCode::bad_file, {"future.so", "ABI 2"}, [&] { add("libhoist-future.so"); }));
  EXPECT_TRUE(throws(ErrorCode::not_found, {"none.so"}, [&] { add("libhoist-none.so"); }));
}

TEST(PluginTable, IsRefusedOnlyForItsMajorVersionOrAMissingHook) {
  struct Longer {
    hoist_plugin table = backend::load_table(plugins / "libhoist-cpu.so");
    void* later_hook = nullptr;
  } newer;
  newer.table.struct_size = sizeof newer;
  newer.table.abi_minor = 99;
  newer.table.device_group = nullptr;
  const backend::Groups groups(backend::normalise_table(&newer.table), nullptr);
  EXPECT_FALSE(groups.capabilities.pinning);
  hoist_message message;
  EXPECT_EQ(groups.pinning.pinned_allocate(nullptr, 1, nullptr, &message), HOIST_UNSUPPORTED);

  const auto normalise = [&] { backend::normalise_table(&newer.table); };
  newer.table.stream_mark = nullptr;
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"stream_mark"}, normalise));
  newer.table.abi_major = 2;
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"ABI 2.99"}, normalise));
}

TEST(Stream, ReportsWhatAFunctionThrewOnceAndCarriesOn) {
  const Runtime runtime = make_runtime();
  const Stream stream = runtime.device("cpu").create_stream();
  bool ran = false;
  stream.run([] { throw std::domain_error("mine"); });
  stream.run([&] { ran = true; });
  EXPECT_THROW(stream.synchronize(), std::domain_error);
  EXPECT_TRUE(ran);
  stream.synchronize();

  stream.run([stream] { stream.synchronize(); });
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"cannot wait"}, [&] { stream.synchronize(); }));
}

TEST(Stream, MakingOneDoesNotWaitForOneThatWasDropped) {
  for (const char* id : {"cpu", "sim"}) {
    bool ran = false;
    {
      const Runtime runtime = make_runtime();
      const Device device = runtime.device(id);
      Gate gate;
      device.create_stream().run([&ran, wait = gate.waiter()] {
        wait();
        ran = true;
      });
      for (int i = 0; i < 3; ++i) device.create_stream().synchronize();
      gate.open();
    }
    EXPECT_TRUE(ran);
  }
}

TEST(Stream, TimestampsReadTheDevicesClock) {
  const Runtime runtime = make_runtime();
  const Stream stream = runtime.device("sim").stream();
  // Behind the gate all three are queued before any starts, so the virtual clock is exact.
  Gate gate;
  stream.run(gate.waiter());
  const Timestamp start = stream.timestamp();
  stream.occupy(Seconds(0.003));
  const Timestamp end = stream.timestamp();
  gate.open();
  EXPECT_DOUBLE_EQ(end.since(start).count(), 0.003);
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"cpu:0", "timestamp"},
                     [&] { std::ignore = runtime.device("cpu").stream().timestamp(); }));
}

TEST(Runtime, HandlesMayOutliveIt) {
  std::optional<Runtime> runtime = make_runtime();
  const Device sim = runtime->device("sim");
  const Device unopened = runtime->device("cpu");
  const Buffer buffer = sim.allocate(mib);
  runtime.reset();
  EXPECT_EQ(sim.memory().active_bytes, mib);
  EXPECT_TRUE(
      throws(ErrorCode::cancelled, {"destroyed"}, [&] { std::ignore = unopened.stream(); }));
}

}  // namespace
}  // namespace hoist::testing_support
