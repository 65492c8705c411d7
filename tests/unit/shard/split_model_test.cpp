// Pipelines and replicas on simulated devices, whose memory is poisoned and whose streams jitter.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <tuple>
#include <utility>

#include "support/layered_model.hpp"

namespace hoist {
namespace {

using namespace testing_support;

class Splitting : public testing::Test {
 protected:
  static constexpr std::size_t layer_bytes = 16 * kib;
  static constexpr std::size_t row = 512;

  void start(const std::vector<std::string>& ids, std::vector<std::string> settings = {}) {
    settings.insert(settings.begin(), {"backends.sim.devices=4", "backends.sim.jitter=50us"});
    runtime_.emplace(make_runtime(settings));
    devices.clear();
    for (const std::string& id : ids) devices.push_back(runtime().device(id));
  }
  [[nodiscard]] const Runtime& runtime() const { return runtime_.value(); }
  [[nodiscard]] SplitModel load(const SplitOptions& split, const ModelOptions& options = {}) const {
    return runtime().load_split(file.open(), devices, options, split);
  }

  /// What a layer does. The result depends on the order of the layers.
  static void mix(std::span<std::byte> x, const std::byte* weight) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = (x[i] << 1 | x[i] >> 7) ^ weight[i];
  }

  static void queue_layers(const Turn& turn) {
    const std::span x(turn.input.data<std::byte>(), turn.input.bytes());
    for (const std::string& group : turn.stage.order) {
      const Lease lease = turn.stage.model.lease(group, turn.stream);
      turn.stream.run([x, weight = lease["b"].data<std::byte>()] { mix(x, weight); });
    }
    turn.stream.run([x, y = turn.output.data<std::byte>()] { std::ranges::copy(x, y); });
  }

  /// Runs micro-batches, and compares each result with the host's.
  void expect_right_results(const SplitModel& model, std::size_t batches,
                            const std::function<void(const Turn&)>& issue = queue_layers,
                            const std::vector<std::size_t>& layers = {0, 1, 2, 3, 4, 5, 6,
                                                                      7}) const {
    std::vector<Bytes> inputs(batches);
    std::vector<Bytes> outputs(batches, Bytes(row));
    for (unsigned batch = 0; batch < batches; ++batch) inputs[batch] = random_bytes(row, batch);
    const auto feed = [&](std::size_t batch, const Buffer& to) {
      return runtime().copy(inputs[batch], to);
    };
    const auto drain = [&](std::size_t batch, const Buffer& from) {
      return runtime().copy(from, std::span(outputs[batch]));
    };
    model.run(issue, {batches, row, feed, drain});
    for (Bytes& x : inputs) {
      for (const std::size_t layer : layers) mix(x, file.b(layer).data());
    }
    EXPECT_TRUE(outputs == inputs);
  }

  void expect_nothing_was_allocated() const {
    for (const Device& device : devices) EXPECT_EQ(device.memory().driver_allocations, 0U);
    EXPECT_TRUE(runtime().models().empty());
  }

  const LayeredModel file{8, layer_bytes};
  std::optional<Runtime> runtime_;
  std::vector<Device> devices;
};

TEST_F(Splitting, APipelineAcrossBackendsGivesEachMicroBatchTheHostsResult) {
  for (const char* peer : {"backends.sim.peer=off", "backends.sim.peer=on"}) {
    start({"sim:0", "sim:1", "cpu", "sim:2"}, {peer});
    const SplitModel model = load({.split = Split::pipeline, .activation_bytes = 4 * row});
    ASSERT_EQ(model.stages().size(), 4U);
    EXPECT_EQ(model.stages()[2].order, (std::vector<std::string>{"h.4", "h.5"}));
    expect_right_results(model, 40);
    for (const Stage& stage : model.stages()) {
      EXPECT_EQ(stage.model.stats().bytes_read, 2 * layer_bytes);
    }
  }
}

TEST_F(Splitting, StagesStreamWithinTheirBudgetsBuffersIncluded) {
  start({"sim:0", "sim:1"});
  const std::uint64_t budget = 5 * layer_bytes / 2;
  for (const Device& device : devices) device.set_budget(budget);
  const SplitModel model = load({.activation_bytes = row});
  expect_right_results(model, 6);
  for (std::size_t i = 0; i < devices.size(); ++i) {
    EXPECT_GT(model.plan().stages[i].streamed_bytes, 0U);
    EXPECT_LE(devices[i].memory().peak_bytes, budget);
  }
}

TEST_F(Splitting, AllStagesWorkAtOnce) {
  start({"sim:0", "sim:1", "sim:2"});
  std::atomic<int> arrived = 0;
  const auto meet = [&](const Turn& turn) {
    if (turn.micro_batch + turn.stage.index == 2) {
      turn.stream.run([&] {
        ++arrived;
        arrived.notify_all();
        for (int seen = 0; (seen = arrived) < 3;) arrived.wait(seen);
      });
    }
    queue_layers(turn);
  };
  expect_right_results(load({.split = Split::pipeline, .activation_bytes = row}), 4, meet);
  EXPECT_EQ(arrived, 3);
}

TEST_F(Splitting, AStageRunsNoFurtherAheadThanItsBuffersAllow) {
  start({"sim:0", "sim:1"});
  std::atomic<std::size_t> finished = 0;
  const auto count = [&](const Turn& turn) {
    queue_layers(turn);
    if (turn.stage.index == 0) {
      turn.stream.run([&, batch = turn.micro_batch] { EXPECT_LE(batch, finished + 3); });
    } else {
      turn.stream.occupy(Seconds(1e-3));
      turn.stream.run([&] { ++finished; });
    }
  };
  expect_right_results(load({.split = Split::pipeline, .activation_bytes = row}), 16, count);
}

TEST_F(Splitting, AFailureEndsTheRunWithItsErrorAndTheNextRunIsRight) {
  start({"sim:0", "sim:1", "sim:2"});
  const SplitModel model = load({.split = Split::pipeline, .activation_bytes = row});
  for (const bool in_kernel : {false, true}) {
    std::atomic<std::size_t> turns = 0;
    const auto fail_once = [&](const Turn& turn) {
      ++turns;
      const auto fail = [] { throw Error(ErrorCode::failed, "stage 1 broke"); };
      if (turn.stage.index == 1 && turn.micro_batch == 2)
        in_kernel ? turn.stream.run(fail) : fail();
      queue_layers(turn);
    };
    EXPECT_TRUE(throws(ErrorCode::failed, {"stage 1 broke"},
                       [&] { model.run(fail_once, {.micro_batches = 1'000'000}); }));
    EXPECT_LT(turns, 100U);
    expect_right_results(model, 5);
  }
  const auto no_input = [](std::size_t, const Buffer&) -> Operation {
    throw Error(ErrorCode::io, "no input");
  };
  EXPECT_TRUE(
      throws(ErrorCode::io, {"no input"}, [&] { model.run(queue_layers, {.feed = no_input}); }));
}

TEST_F(Splitting, ALostDeviceEndsTheRun) {
  start({"cpu", "sim:0"}, {"backends.sim.fail_at=call:12", "backends.sim.fail_with=device_lost"});
  const SplitModel model = load({.split = Split::pipeline, .activation_bytes = row});
  EXPECT_TRUE(throws(ErrorCode::device_lost, {"sim:0"},
                     [&] { model.run(queue_layers, {.micro_batches = 1000}); }));
}

TEST_F(Splitting, ARunStepsAManualScheduler) {
  start({"sim:0", "sim:1"}, {"scheduler.manual=true"});
  expect_right_results(load({.activation_bytes = row}), 5);
}

TEST_F(Splitting, AGroupAtBothEndsIsHeldAtBoth) {
  start({"sim:0", "sim:1"});
  const SplitModel model =
      load({.activation_bytes = row},
           {.groups = {{"h.0", {"h.0.b"}}, {"h.1", {"h.1.b"}}, {"h.2", {"h.2.b"}}},
            .order = {"h.0", "h.1", "h.2", "h.0"}});
  EXPECT_EQ(model.stages()[1].order, (std::vector<std::string>{"h.2", "h.0"}));
  EXPECT_EQ(model.plan().model_bytes, 3 * layer_bytes / 2);
  expect_right_results(model, 3, queue_layers, {0, 1, 2, 0});
}

TEST_F(Splitting, APartOfThePassLoadsOnlyItsOwnWeights) {
  start({"sim:0", "sim:1"});
  const SplitModel model = load({.activation_bytes = row, .cut = {{3, 1}, {4, 2}}});
  expect_right_results(model, 3, queue_layers, {3, 4, 5});
  EXPECT_EQ(model.stages()[0].model.stats().model_bytes, layer_bytes);
}

TEST_F(Splitting, MeasuredSpeedsDecideTheCut) {
  start({"sim:0", "sim:1"}, {"backends.sim.speeds=1,3,1,1", "backends.sim.jitter=0s"});
  const auto sample = [](const Stream& stream) { stream.occupy(Seconds(0.03)); };
  const SplitPlan plan = runtime().plan_split(
      file.open(), devices, {},
      {.compute_times = {time_kernels(devices[0], sample), time_kernels(devices[1], sample)}});
  EXPECT_EQ(plan.stages[0].steps, (Interval{0, 2}));
  EXPECT_EQ(plan.stages[1].steps, (Interval{2, 6}));
}

TEST_F(Splitting, ReplicasTakeMicroBatchesBySpeedFromOneReadingOfTheFile) {
  start({"sim:0", "sim:1"});
  devices[0].set_budget(4 * layer_bytes);
  const SplitModel model = load(
      {.split = Split::data, .activation_bytes = row, .compute_times = {Seconds(3), Seconds(1)}});
  std::filesystem::resize_file(file.path(), 0);
  std::array<std::atomic<int>, 2> turns{};
  expect_right_results(model, 8, [&](const Turn& turn) {
    ++turns[turn.stage.index];
    queue_layers(turn);
  });
  EXPECT_EQ(turns[0], 2);
  EXPECT_EQ(turns[1], 6);
}

TEST_F(Splitting, ReplicasReadForThemselvesWhereTheHostHasNoRoom) {
  start({"sim:0", "sim:1"}, {"host.weights=64KiB"});
  const SplitModel model = load({.split = Split::data, .activation_bytes = row});
  EXPECT_EQ(model.plan().reason.find("read once"), std::string::npos);
  expect_right_results(model, 4);
}

TEST_F(Splitting, AutoReplicatesOnlyWhatFitsAndHasMicroBatchesToDeal) {
  start({"sim:0", "sim:1"});
  const auto choice = [&](std::size_t batches) {
    const SplitPlan plan =
        runtime().plan_split(file.open(), devices, {}, {.micro_batches = batches});
    return std::string(name_of(plan.split)) + ": " + plan.reason;
  };
  EXPECT_TRUE(choice(8).starts_with("data: the model fits every device"));
  EXPECT_TRUE(choice(1).starts_with("pipeline: one micro-batch"));
  devices[1].set_budget(7 * layer_bytes);
  EXPECT_TRUE(choice(8).starts_with("pipeline: the model does not fit sim:1"));
}

TEST_F(Splitting, AModelThatFitsTheTotalButNotOneDeviceIsRefusedBeforeAllocating) {
  start({"sim:0", "sim:1"});
  const auto refuses = [&](std::uint64_t first, std::uint64_t second, Split split, bool full,
                           std::initializer_list<std::string_view> words) {
    devices[0].set_budget(first);
    devices[1].set_budget(second);
    EXPECT_TRUE(throws(ErrorCode::budget_too_small, words, [&] {
      return load({.split = split}, {.compute_time = Seconds(1), .full = full});
    }));
    expect_nothing_was_allocated();
  };
  // 8.5 layers of room, but layers are not cut.
  refuses(19 * layer_bytes / 4, 29 * layer_bytes / 8, Split::automatic, true,
          {"sim:0", "\"h.0\" to \"h.4\"", "4.0 KiB short"});
  refuses(8 * layer_bytes, 6 * layer_bytes, Split::data, true, {"sim:1", "32.0 KiB short"});
  refuses(8 * layer_bytes, 12 * kib, Split::data, false, {"sim:1", "4.0 KiB short"});
  refuses(15 * kib, 12 * kib, Split::pipeline, false, {"sim:0", "1.0 KiB short"});
}

TEST_F(Splitting, ActivationsThatExceedABudgetAreNamedWithTheShortfall) {
  start({"sim:0", "sim:1"});
  devices[1].set_budget(3 * mib);
  const auto load_as = [&](Split split) { return load({.split = split, .activation_bytes = mib}); };
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"sim:1", "activations", "1.0 MiB short"},
                     [&] { return load_as(Split::data); }));
  expect_nothing_was_allocated();
  EXPECT_EQ(load_as(Split::pipeline).stages().size(), 1U);
  devices[0].set_budget(2 * mib);
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"sim:1", "activations", "1.0 MiB short"},
                     [&] { return load_as(Split::pipeline); }));
}

TEST_F(Splitting, ProgressCoversAllStagesAndCanCancel) {
  start({"sim:0", "sim:1"});
  for (const auto& [split, copies] : {std::pair(Split::pipeline, 1U), {Split::data, 2U}}) {
    Progress last;
    const auto follow = [&](const Progress& progress) {
      EXPECT_GE(progress.done_bytes, last.done_bytes);
      last = progress;
      return true;
    };
    std::ignore = load({.split = split}, {.on_progress = follow});
    EXPECT_EQ(last.total_bytes, 8 * layer_bytes * copies);
    EXPECT_EQ(last.done_bytes, last.total_bytes);
  }
  EXPECT_TRUE(throws(ErrorCode::cancelled, {"cancelled"}, [&] {
    return load({.activation_bytes = row}, {.on_progress = [](const Progress&) { return false; }});
  }));
  EXPECT_TRUE(runtime().models().empty());
  for (const Device& device : devices) EXPECT_EQ(device.memory().active_bytes, 0U);
}

TEST_F(Splitting, ADeviceGetsNoTensorAboveItsLargestAllocation) {
  start({"sim:0", "cpu"}, {"backends.sim.max_allocation=8KiB"});
  const LayeredModel uneven({kib, 64 * kib, kib, 64 * kib, kib, 64 * kib});
  EXPECT_EQ(runtime().load_split(uneven.open(), devices).stages()[0].steps, (Interval{0, 1}));
  devices[1] = runtime().device("sim:1");
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"32.0 KiB", "largest allocation is 8.0 KiB"},
                     [&] { return runtime().load_split(uneven.open(), devices); }));
}

TEST_F(Splitting, ANamedModelHasTheDevicesCutAndMicroBatchesOfItsTable) {
  const auto start_with = [&](const std::string& setting) {
    start({}, {"models.big.file=" + file.path().string(), R"(models.big.device=["sim:2", "cpu"])",
               "models.big.micro_batches=4", setting});
  };
  start_with(R"(models.big.cut=["h.3"])");
  {
    const SplitModel model = runtime().load_split("big", {}, {.activation_bytes = row});
    EXPECT_EQ(model.stages()[0].model.device().info().id, "sim:2");
    EXPECT_EQ(model.stages()[1].steps, (Interval{3, 5}));
    expect_right_results(model, 2);
  }
  start_with("models.big.memory=1%");
  for (const SplitModel model = runtime().load_split("big"); const Stage& stage : model.stages()) {
    EXPECT_NEAR(static_cast<double>(stage.model.plan().budget_bytes),
                static_cast<double>(stage.model.device().info().total_bytes) / 100, 1);
  }
  start_with("models.big.split=auto");
  EXPECT_EQ(runtime().load_split("big").plan().split, Split::data);
  start_with("models.big.split=tensor");
  EXPECT_EQ(runtime().load_split("big").plan().split, Split::tensor);
  start_with(R"(models.big.cut=["h.9"])");
  EXPECT_TRUE(throws(ErrorCode::bad_config, {"models.big.cut", "\"h.9\""},
                     [&] { return runtime().load_split("big"); }));
}

TEST_F(Splitting, RequestsThatMakeNoSenseAreRefused) {
  start({"sim:0", "sim:1"});
  const auto refuses = [](std::string_view words, const auto& body) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {words}, body));
  };
  refuses("named twice",
          [&] { return runtime().load_split(file.open(), {devices[0], devices[0]}); });
  refuses("1 compute times", [&] { return load({.compute_times = {Seconds(1)}}); });
  refuses("a pass has 8", [&] { return load({.work = {1}}); });
  refuses("for a pipeline", [&] { return load({.split = Split::data, .cut = {{0, 4}, {4, 4}}}); });
  refuses("no steps", [&] { return load({.cut = {{}, {}}}); });
  refuses("\"h.2\" is not in the order", [&] { return load({}, {.order = {"h.0", "h.1"}}); });
  expect_nothing_was_allocated();

  const SplitModel model = load({.activation_bytes = row});
  refuses("loaded for 512", [&] { model.run(queue_layers, {.activation_bytes = row + 1}); });
  refuses("cuts no tensor", [&] { return model.features_of("h.0.a"); });
  refuses("an operation cannot", [&] { model.run([&](const Turn&) { model.run(queue_layers); }); });
}

TEST_F(Splitting, TheConfigStatesTheDevicesAndTheSplit) {
  start({}, {R"(split.devices=["sim:1", "sim:3"])", "split.strategy=data"});
  const SplitPlan plan = load({}).plan();
  EXPECT_EQ(plan.split, Split::data);
  EXPECT_EQ(plan.stages.at(1).device, "sim:3");
}

}  // namespace
}  // namespace hoist
