// Config, logging, plugins, devices and policy.
#include <cstdlib>

#include "host.hpp"

namespace hoist::c_host {
namespace {

TEST_F(CApi, TextWinsOverTheEnvironmentWhichWinsOverTheFileUnlessItIsIgnored) {
  const std::string file = folder.path() / "hoist.toml";
  testing_support::write_file(file, base_config + "backends.sim.memory = '1MiB'");
  const auto mebibytes = [&](std::uint32_t flags, const char* text) {
    auto options = blank<hoistrt_runtime_options>();
    options.flags = flags;
    options.config_file = file.c_str();
    options.config_text = text;
    const auto made = get(hoistrt_runtime_create, options);
    return get(hoistrt_device_describe, get(hoistrt_device_find, made, "sim")).total_bytes >> 20;
  };
  ::setenv("HOIST_BACKENDS__SIM__MEMORY", "2MiB", 1);
  EXPECT_EQ(mebibytes(HOISTRT_RUNTIME_ISOLATED, nullptr), 1U);
  EXPECT_EQ(mebibytes(0, nullptr), 2U);
  EXPECT_EQ(mebibytes(0, "backends.sim.memory = '3MiB'"), 3U);
  ::unsetenv("HOIST_BACKENDS__SIM__MEMORY");
}

TEST_F(CApi, AnEmptyPathForTheConfigIsRefusedByName) {
  auto options = blank<hoistrt_runtime_options>();
  options.config_file = "";
  EXPECT_TRUE(
      attempt_get(hoistrt_runtime_create, options).is(HOISTRT_INVALID_ARGUMENT, "config_file"));
}

TEST_F(CApi, TheLogReachesTheHostBeforeTheRuntimeIsGone) {
  std::string lines;
  hoistrt_runtime_options options{};
  options.log_context = &lines;
  options.log = [](void* context, std::uint32_t level, const char* text) {
    *static_cast<std::string*>(context) += std::to_string(level) + " " + text + "\n";
  };
  auto logged = start("backends.absent.size = 1", options);
  logged.reset();
  EXPECT_THAT(lines, testing::HasSubstr("2 backends.absent: no plugin of that name was found\n"));
}

TEST_F(CApi, APluginThatIsAddedIsListedWithItsDevices) {
  auto options = blank<hoistrt_runtime_options>();
  options.flags = HOISTRT_RUNTIME_ISOLATED;
  options.config_text = "plugins.probe = false\nbackends.sim.devices = 2";
  const auto bare = get(hoistrt_runtime_create, options);
  EXPECT_TRUE(attempt_get(hoistrt_plugin_at, bare, 0U).is(HOISTRT_NOT_FOUND, "there are 0"));
  call(hoistrt_plugin_add, bare, PLUGIN_FOLDER "/libhoist-sim.so");
  const hoistrt_plugin_info plugin = get(hoistrt_plugin_at, bare, 0U);

  const auto second = get(hoistrt_device_at, bare, 1U);
  EXPECT_STREQ(get(hoistrt_device_describe, second).id, "sim:1");
  EXPECT_TRUE(attempt_get(hoistrt_device_at, bare, 2U).is(HOISTRT_NOT_FOUND, "there are 2"));
  EXPECT_EQ(plugin.status, HOISTRT_PLUGIN_LOADED);
  EXPECT_STREQ(plugin.name, "sim");
  EXPECT_THAT(plugin.path, testing::EndsWith("/libhoist-sim.so"));
  EXPECT_STREQ(plugin.reason, "");
}

TEST_F(CApi, TheBestDeviceIsThePreferredOneAndASimulatedOneSaysSo) {
  const auto best = get(hoistrt_device_find, runtime, "auto");
  const hoistrt_device_info cpu = get(hoistrt_device_describe, best);
  EXPECT_STREQ(cpu.backend, "cpu");
  const auto in_capitals = get(hoistrt_device_find, runtime, "AUTO");
  EXPECT_STREQ(get(hoistrt_device_describe, in_capitals).backend, "cpu");
  const std::uint32_t telling = HOISTRT_DEVICE_HOST_ADDRESSABLE | HOISTRT_DEVICE_SIMULATED;
  EXPECT_EQ(cpu.flags & telling, HOISTRT_DEVICE_HOST_ADDRESSABLE);
  EXPECT_EQ(get(hoistrt_device_describe, device).flags & telling, HOISTRT_DEVICE_SIMULATED);
}

TEST_F(CApi, WeightsMakeWayForABudgetAndForTheHostsAllocator) {
  const auto model = get(hoistrt_model_load, runtime, model_options());
  for (std::uint64_t i = 0; i < layers; ++i) lease_of(model, "h." + std::to_string(i)).reset();
  call(hoistrt_device_set_budget, device, 6 * layer_bytes);
  const hoistrt_memory_stats memory = get(hoistrt_device_memory, device);
  EXPECT_EQ(memory.budget_bytes, 6 * layer_bytes);
  EXPECT_LE(memory.reserved_bytes, memory.budget_bytes);
  EXPECT_GE(memory.peak_bytes, layers * layer_bytes);
  EXPECT_GE(get(hoistrt_device_reclaim, device, layer_bytes), layer_bytes);
  call(hoistrt_model_unload, model);
  EXPECT_EQ(get(hoistrt_device_memory, device).active_bytes, 0U);
}

TEST_F(CApi, ThePolicyAnswersWithItsReasons) {
  auto question = blank<hoistrt_policy_question>();
  question.parameters = 1000;
  const auto cpu = get(hoistrt_device_find, runtime, "cpu");
  hoistrt_policy_answer answer = get(hoistrt_policy_ask, runtime, cpu, question);
  EXPECT_STREQ(answer.weight_dtype, "f32");
  EXPECT_STREQ(answer.compute_dtype, "f32");
  EXPECT_THAT(answer.reasons.text, testing::HasSubstr("f32"));
  question.requested = "f16";
  EXPECT_STREQ(get(hoistrt_policy_ask, runtime, cpu, question).weight_dtype, "f16");

  const auto low = start("devices.sim.mode = 'low'");
  const auto small = get(hoistrt_device_find, low, "sim");
  EXPECT_EQ(get(hoistrt_policy_ask, low, small, question).flags & HOISTRT_POLICY_RUNS_ON_HOST, 0U);
  question.role = "text_encoder";
  EXPECT_NE(get(hoistrt_policy_ask, low, small, question).flags & HOISTRT_POLICY_RUNS_ON_HOST, 0U);
  question.role = "lead";
  EXPECT_TRUE(
      attempt_get(hoistrt_policy_ask, low, small, question).is(HOISTRT_INVALID_ARGUMENT, "lead"));
}

}  // namespace
}  // namespace hoist::c_host
