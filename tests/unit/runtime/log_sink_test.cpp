#include <optional>

#include "backend/services.hpp"
#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

Config talkative() { return config_for(PLUGIN_FOLDER).set("logging.level=debug"); }

TEST(LogSink, MayCallTheRuntimeAboutAMessageThatWasWrittenUnderALock) {
  const LayeredModel file(2, 4 * kib);
  std::vector<std::size_t> models_seen;
  const Runtime runtime(talkative(), [&](LogLevel level, std::string_view message) {
    if (level == LogLevel::debug && message.starts_with("mine: ")) {
      models_seen.push_back(runtime.metrics().models.size());
    }
  });
  const Model model = runtime.load(file.open(), runtime.device("sim"), {.name = "mine"});
  runtime.flush_log();
  ASSERT_FALSE(models_seen.empty());
  EXPECT_EQ(models_seen.front(), 1);
}

TEST(LogSink, IsWarnedOfABudgetThatIsCutAndOfATableForAnAbsentDevice) {
  Config config = config_for(PLUGIN_FOLDER);
  config.read_text(R"(backends.sim = { devices = 2, memory = "1GiB" }
                      devices."sim:0".memory = "2GiB"
                      devices."sim:1".memory = "100%"
                      devices."sim:2".streams = 1)");
  std::vector<std::string> warnings;
  const Runtime runtime(config,
                        [&](LogLevel, std::string_view text) { warnings.emplace_back(text); });
  EXPECT_EQ(runtime.device("sim:0").memory().budget_bytes, gib);
  runtime.device("sim:1").set_budget(gib);
  runtime.device("sim:1").set_budget(3 * gib);
  runtime.reload(config.set("devices.sim:0.memory=4GiB"));
  runtime.flush_log();
  EXPECT_EQ(warnings, (std::vector<std::string>{
                          R"(devices."sim:2" has no effect: sim has 2 devices, sim:0 to sim:1)",
                          "sim:0: a budget of 2.0 GiB is cut to the device's size, 1.0 GiB",
                          "sim:1: a budget of 3.0 GiB is cut to the device's size, 1.0 GiB",
                          "sim:0: a budget of 4.0 GiB is cut to the device's size, 1.0 GiB"}));
}

TEST(LogSink, IsGoneWithItsRuntimeThoughModelsLiveOn) {
  const LayeredModel file(2, 4 * kib);
  const auto calls = std::make_shared<int>();
  std::optional<Model> model;
  {
    const Runtime runtime(talkative(), [calls](LogLevel, std::string_view) { ++*calls; });
    model = runtime.load(file.open(), runtime.device("sim"));
  }
  EXPECT_GT(*calls, 0);
  EXPECT_EQ(calls.use_count(), 1);
}

TEST(LogSink, IsGoneIfTheRuntimeCannotBeMade) {
  const auto token = std::make_shared<int>();
  EXPECT_TRUE(throws(ErrorCode::not_found, {"absent"}, [&] {
    const Runtime runtime(talkative().set("plugins.required=absent"),
                          [token](LogLevel, std::string_view) {});
  }));
  EXPECT_EQ(token.use_count(), 1);
}

TEST(LogSink, MayDestroyItsRuntime) {
  Gate gate;
  const auto owner = std::make_shared<std::optional<Runtime>>();
  const auto destroyed = std::make_shared<std::promise<void>>();
  owner->emplace(config_for(PLUGIN_FOLDER).set("backends.absent.key=1"),
                 [owner, destroyed, wait = gate.waiter()](LogLevel, std::string_view) {
                   wait();
                   owner->reset();
                   destroyed->set_value();
                 });
  gate.open();
  destroyed->get_future().wait();
  EXPECT_FALSE(owner->has_value());
}

TEST(LogSink, HearsPlugins) {
  std::vector<std::string> lines;
  const Log log(LogLevel::info, [&](LogLevel, std::string_view line) { lines.emplace_back(line); });
  const backend::Services services("vendor", {}, {log, 1, gib});
  const hoist_host& host = *services.host();
  host.log(host.context, HOIST_LOG_DEBUG, "too quiet");
  host.log(host.context, HOIST_LOG_WARNING, "{} \x1b[2J");
  log.flush();
  EXPECT_EQ(lines, std::vector<std::string>{"vendor: {} \\x1b[2J"});
}

}  // namespace
}  // namespace hoist::testing_support
