#include "drivers/suite.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "drivers/double.hpp"

namespace hoist::drivers {
namespace {

using conformance::Verdict;

class SuiteTest : public testing::Test {
 public:
  SuiteTest(Suite suite, const conformance::Case& tested)
      : suite_(std::move(suite)), case_(tested) {}

  void TestBody() override {
    if (suite_.prepare != nullptr) suite_.prepare();
    const conformance::Host host(suite_.options);
    conformance::Target target;
    target.plugin = conformance::load_plugin(plugin_file(suite_.plugin));
    target.host = host.get();
    target.device = suite_.device;
    std::optional<Double> driver;
    if (!suite_.double_file.empty()) {
      driver.emplace(suite_.double_file, "memory=256MiB," + suite_.double_settings);
      target.hold_all_streams = [&](bool hold) { driver->set(hold ? "hold=on" : "hold=off"); };
      target.lose_device = [&] {
        driver->set("lose=" + std::to_string(suite_.device) +
                    ":0:" + std::to_string(suite_.lost_code));
      };
    }
    const conformance::Result result = case_.run(target);
    ASSERT_NE(result.verdict, Verdict::failed) << '[' << result.rule << "] " << result.reason;
    const bool skip_expected = std::ranges::any_of(
        suite_.skips, [&](const std::string& start) { return case_.name.starts_with(start); });
    EXPECT_EQ(result.verdict == Verdict::skipped, skip_expected) << result.reason;
  }

 private:
  Suite suite_;
  const conformance::Case& case_;
};

}  // namespace

bool add_suite(const Suite& suite) {
  for (const conformance::Case& tested : conformance::cases()) {
    testing::RegisterTest(suite.label.c_str(), std::string(tested.name).c_str(), nullptr, nullptr,
                          __FILE__, __LINE__,
                          [suite, &tested] { return new SuiteTest(suite, tested); });
  }
  return true;
}

namespace {

const bool cpu_added =
    add_suite({.label = "CpuSuite",
               .plugin = "cpu",
               .skips = {"allocate_recovers", "convert_", "copy_reaches", "follow_spans", "import_",
                         "kernels_", "lost_", "peer_", "pin_serves", "timing_"},
               .device = 0});

const bool sim_added =
    add_suite({.label = "SimSuite",
               .plugin = "sim",
               .options = {{"devices", "2"},
                           {"memory", "256MiB"},
                           {"bandwidth", "20GB/s"},
                           {"jitter", "100us"},
                           {"peer", "on"}},
               .skips = {"copy_reaches", "import_", "kernels_", "lost_", "unified_"}});

}  // namespace
}  // namespace hoist::drivers
