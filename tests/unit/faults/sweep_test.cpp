// Fails every call to a simulated device in turn, in each way, during each of a few small jobs.
#include <gmock/gmock.h>

#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <thread>

#include "base/access.hpp"
#include "patched_model.hpp"
#include "schedule/node.hpp"
#include "schedule/scheduler.hpp"

namespace hoist::testing_support {
namespace {

/// Throws the runtime's error, or checks every byte that it gets.
using Job = std::function<void(const Runtime&, const PatchedModel&)>;

struct Scenario {
  std::string name;
  Job job;
  std::vector<std::string> hooks;  ///< that it must come to
  unsigned faulty = 0;             ///< the index of the device that fails
  bool has_peers = false;
};

std::ostream& operator<<(std::ostream& out, const Scenario& scenario) {
  return out << scenario.name;
}

Model load_streamed(const Runtime& runtime, const PatchedModel& file, const char* device,
                    std::vector<Patch> patches = {}) {
  Model model =
      runtime.load(file.open(), runtime.device(device),
                   {.memory = 20 * kib, .dtype = DType::f32, .patches = std::move(patches)});
  EXPECT_GT(model.plan().streamed_bytes, 0);
  return model;
}

void stream_twice(const Runtime& runtime, const PatchedModel& file) {
  const Model model = load_streamed(runtime, file, "sim:0");
  file.run({{model, 0}, {model, 0}});
}

void switch_patches(const Runtime& runtime, const PatchedModel& file) {
  const Model first = load_streamed(runtime, file, "sim:0", file.patches(1));
  file.run({{first, 1}, {first.with_patches(file.patches(2)), 2}});
}

/// A device widens and patches weights only where the budget leaves it scratch memory.
void switch_resident_patches(const Runtime& runtime, const PatchedModel& file) {
  const Model first = runtime.load(file.open(), runtime.device("sim:0"),
                                   {.dtype = DType::f32, .patches = file.patches(1)});
  file.run({{first, 1}, {first.with_patches(file.patches(2)), 2}});
}

/// From registered memory to sim:0, on to sim:1, and back.
void copy_across(const Runtime& runtime, const PatchedModel& /*file*/) {
  static const Bytes pattern = random_bytes(12 * kib, 1);
  Bytes sent = pattern;
  const Device from = runtime.device("sim:0");
  const Pin pin = from.pin(sent);
  const Buffer source = from.allocate(sent.size());
  const Buffer target = runtime.device("sim:1").allocate(sent.size());
  runtime.copy(sent, source).wait();
  EXPECT_TRUE(read_back(runtime, target, {.after = {runtime.copy(source, target)}}) == sent);
  from.empty_cache();
}

/// Whether it ended in an error, which must name a device and the cause.
bool fails(const std::function<void()>& body) try {
  body();
  return false;
} catch (const Error& error) {
  EXPECT_THAT(error.what(),
              testing::AllOf(testing::HasSubstr("sim:"), testing::HasSubstr("injected")));
  return true;
}

/// One runtime, in which one call fails.
class Trial {
 public:
  Trial(const Scenario& scenario, const PatchedModel& file, std::string kind, std::string call)
      : scenario_(scenario), file_(file), kind_(std::move(kind)), call_(std::move(call)) {}

  /// Returns the hook that failed, or nothing if there were not that many calls.
  std::optional<std::string> run() {
    std::filesystem::remove(report());
    {
      const Runtime runtime = start();
      has_failed = fails([&] { scenario_.job(runtime, file_); });
      if (!fails([&] { std::ignore = runtime.device("sim"); })) check_aftermath(runtime);
    }
    EXPECT_EQ(file_.wrong(), 0);
    std::optional<std::string> hook = read_report();
    // Staging stays pageable if its pinning is what failed.
    EXPECT_TRUE(host_.pinned_bytes == host_.staging_bytes ||
                (hook == "pin" && host_.pinned_bytes < host_.staging_bytes));
    return hook;
  }

  bool has_failed = false;

 private:
  [[nodiscard]] std::filesystem::path report() const { return file_.path().string() + ".report"; }

  [[nodiscard]] Runtime start() const {
    return make_runtime({"backends.sim.devices=2", "backends.sim.memory=1MiB",
                         scenario_.has_peers ? "backends.sim.peer=on" : "backends.sim.peer=off",
                         "backends.sim.fail_device=" + std::to_string(scenario_.faulty),
                         "backends.sim.fail_at=" + call_, "backends.sim.fail_with=" + kind_,
                         "backends.sim.report_file=" + report().string(), "transfers.chunk=4KiB",
                         "host.numa=false", "logging.level=off"});
  }

  /// A stream that has failed says so once. Then the job may meet the fault, if it has not yet.
  void check_aftermath(const Runtime& runtime) {
    const Device faulty = runtime.device("sim:" + std::to_string(scenario_.faulty));
    const Device other = runtime.device("sim:" + std::to_string(1 - scenario_.faulty));
    fails([&] { runtime.synchronize({other}); });
    EXPECT_NO_THROW(file_.run({{runtime.load(file_.open(), other, {.dtype = DType::f32}), 0}}));

    if (has_failed && kind_ != "device_lost") {
      fails([&] { runtime.synchronize({faulty}); });
      EXPECT_NO_THROW(scenario_.job(runtime, file_)) << "the device should work again";
    }

    schedule::Scheduler& scheduler = *Access::node(runtime.barrier({}))->scheduler;
    while (scheduler.is_busy()) std::this_thread::yield();  // every operation ends
    for (const Device& device : {faulty, other}) {
      fails([&] { device.empty_cache(); });
      fails([&] { EXPECT_EQ(device.memory().reserved_bytes, 0) << device.info().id; });
    }
    host_ = runtime.host_memory();
    EXPECT_EQ(host_.reserved_bytes, 0);
  }

  /// The plugin's own count.
  [[nodiscard]] std::optional<std::string> read_report() const {
    std::map<std::string, std::string> figures;
    std::ifstream text(report());
    for (std::string name; text >> name;) text >> figures[name];
    for (const char* name : {"devices", "blocks", "pins", "streams", "timestamps"}) {
      EXPECT_EQ(figures[name], "0") << name << " left at shutdown";
    }
    return figures.contains("failed") ? std::optional(figures["failed"]) : std::nullopt;
  }

  const Scenario& scenario_;
  const PatchedModel& file_;
  std::string kind_;
  std::string call_;
  HostMemoryStats host_;  // at the end
};

class FaultSweep : public testing::TestWithParam<std::tuple<Scenario, std::string>> {};

TEST_P(FaultSweep, EachGivesAClearErrorOrTheRightBytesAndLeavesNothingBehind) {
  const auto& [scenario, kind] = GetParam();
  const PatchedModel file;
  std::map<std::string, unsigned> faults;
  unsigned errors = 0;
  unsigned count = 0;
  for (; !HasFailure(); ++count) {
    SCOPED_TRACE("at call " + std::to_string(count + 1));
    Trial trial(scenario, file, kind, "any:" + std::to_string(count + 1));
    const std::optional<std::string> hook = trial.run();
    EXPECT_FALSE(HasFailure()) << "the hook was " << hook.value_or("none");
    if (!hook) break;
    ++faults[*hook];
    errors += trial.has_failed ? 1 : 0;
  }
  // Threads make their calls in no fixed order, so counting them all may step over a rare one.
  for (const std::string& hook : scenario.hooks) {
    Trial trial(scenario, file, kind, hook + ":1");
    EXPECT_EQ(trial.run(), hook);
    ++count;
    ++faults[hook];
    errors += trial.has_failed ? 1 : 0;
  }
  EXPECT_GT(errors, 0);

  std::cout << scenario.name << ", " << kind << ": " << count << " faults, " << errors
            << " errors;";
  for (const auto& [hook, times] : faults) std::cout << ' ' << hook << ' ' << times;
  std::cout << '\n';
}

std::vector<Scenario> scenarios() {
  return {{"streaming",
           stream_twice,
           {"describe", "open", "allocate", "pin", "transfer", "decode", "timestamp", "wait"}},
          {"patch_switch", switch_patches, {"prepare", "copy", "call"}},
          {"resident_patch_switch", switch_resident_patches, {"convert", "low_rank"}},
          {"staged_source", copy_across, {"query", "stream", "pin", "copy", "mark", "cache"}, 0},
          {"staged_target", copy_across, {"allocate", "copy", "transfer"}, 1},
          {"peer_source", copy_across, {"allocate", "copy", "transfer"}, 0, true},
          {"peer_target", copy_across, {"peer", "copy", "transfer"}, 1, true}};
}

INSTANTIATE_TEST_SUITE_P(OnSim, FaultSweep,
                         testing::Combine(testing::ValuesIn(scenarios()),
                                          testing::Values("out_of_memory", "error", "device_lost")),
                         [](const auto& test) {
                           return std::get<0>(test.param).name + '_' + std::get<1>(test.param);
                         });

}  // namespace
}  // namespace hoist::testing_support
