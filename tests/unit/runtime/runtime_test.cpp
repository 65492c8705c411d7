#include <cstring>
#include <optional>
#include <stdexcept>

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
  return Runtime(Config().set("plugins.paths", folder.path().string()));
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
  Config config;
  config.set("plugins.paths", folder.path().string()).read_text("plugins.prefer = ['c', 'a']");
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
  EXPECT_EQ(sim.memory().reserved_bytes, mib);
  EXPECT_TRUE(
      throws(ErrorCode::cancelled, {"destroyed"}, [&] { std::ignore = unopened.stream(); }));
}

}  // namespace
}  // namespace hoist::testing_support
