// One model over three ranks.
#include <algorithm>
#include <future>
#include <numeric>
#include <string>
#include <tuple>
#include <vector>

#include "mpi/fixture.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::mpi {
namespace {

using testing_support::StoredTensor;

constexpr std::size_t layer_bytes = 64 * kib;
constexpr std::size_t batch_count = 5;

/// Each layer multiplies a number by 3 and adds its own first byte, so their order shows.
class Portions : public ThreeRanks {
 protected:
  Portions() {
    for (unsigned i = 0; i < 12; ++i) {
      layers.push_back(
          {"h." + std::to_string(i) + ".w", "U8", {layer_bytes}, random_bytes(layer_bytes, i)});
    }
  }

  [[nodiscard]] Checkpoint write() const {
    testing_support::write_safetensors(folder.path() / "model.safetensors", layers);
    return Checkpoint::open(folder.path() / "model.safetensors");
  }

  [[nodiscard]] std::vector<Device> sims(const std::vector<int>& indices) const {
    std::vector<Device> devices;
    devices.reserve(indices.size());
    for (const int index : indices)
      devices.push_back(runtime.device("sim:" + std::to_string(index)));
    return devices;
  }

  void compute(const Turn& turn) const {
    auto* value = turn.input.data<std::uint64_t>();
    for (const std::string& group : turn.stage.order) {
      const Lease lease = turn.stage.model.lease(group, turn.stream);
      const auto* weight = lease[group + ".w"].data<std::uint8_t>();
      turn.stream.run([=, fails = group == broken && turn.micro_batch == 2] {
        if (fails) throw Error(ErrorCode::io, "a layer broke");
        *value = 3 * *value + *weight;
      });
    }
    turn.stream.run([value, out = turn.output.data<std::uint64_t>()] { *out = *value; });
  }

  /// Runs micro-batches 0, 1, ... through the ranks, and checks what the last rank gets.
  Portion run_pipeline(const Job& job, const std::vector<Device>& devices,
                       SplitOptions split = {}) {
    split.activation_bytes = sizeof(std::uint64_t);
    Portion portion = job.load(write(), devices, {}, split);
    std::iota(inputs.begin(), inputs.end(), 0);
    const auto place = [](auto& values, std::size_t i) {
      return std::as_writable_bytes(std::span(&values[i], 1));
    };
    job.run(portion, [&](const Turn& turn) { compute(turn); },
            {.micro_batches = batch_count,
             .feed = [&](std::size_t i,
                         const Buffer& in) { return runtime.copy(place(inputs, i), in); },
             .drain = [&](std::size_t i,
                          const Buffer& out) { return runtime.copy(out, place(outputs, i)); }});
    for (std::uint64_t i = 0; i < batch_count; ++i) {
      std::uint64_t value = i;
      for (const StoredTensor& layer : layers)
        value = 3 * value + static_cast<unsigned>(layer.data[0]);
      EXPECT_EQ(outputs[i], rank == portion.last ? value : 0);
    }
    return portion;
  }

  static std::vector<std::uint64_t> steps_of(const Portion& portion) {
    std::vector<std::uint64_t> counts(portion.stages.size());
    std::ranges::transform(portion.stages, counts.begin(),
                           [](const RankedStage& stage) { return stage.plan.steps.count; });
    return counts;
  }

  const testing_support::TempDir folder;
  std::vector<StoredTensor> layers;
  std::string broken;
  std::vector<std::uint64_t> inputs = std::vector<std::uint64_t>(batch_count);
  std::vector<std::uint64_t> outputs = inputs;
};

TEST_F(Portions, TheRanksOfAMachineShareItsDevicesOut) {
  const auto indices = [&](const Job& job, const std::vector<int>& candidates) {
    std::vector<int> own;
    for (const Device& one : job.share_out(sims(candidates)))
      own.push_back(static_cast<int>(one.info().index));
    return own;
  };
  using Lists = std::vector<std::vector<int>>;
  const std::uint64_t budget = device.memory().budget_bytes;
  succeeds([&](const Job& job) {
    EXPECT_EQ(indices(job, {0, 1, 2, 3}), (Lists{{0, 3}, {1}, {2}})[rank]);
    EXPECT_EQ(indices(job, Lists{{0, 1, 2}, {0, 1}, {0}}[rank]), (Lists{{2}, {1}, {0}})[rank]);
    EXPECT_EQ(device.memory().budget_bytes, budget);
    for (int time = 0; time < 2; ++time) {
      EXPECT_EQ(indices(job, {0, 1}), (Lists{{0}, {1}, {0}})[rank]);
      EXPECT_EQ(device.memory().budget_bytes, rank == 1 ? budget : budget / 2);
    }
  });
  EXPECT_EQ(device.memory().budget_bytes, budget);
}

TEST_F(Portions, EachRankReadsOnlyItsOwnStages) {
  succeeds([&](const Job& job) {
    const Portion portion = run_pipeline(job, job.share_out(sims({0, 1, 2, 3})));
    EXPECT_THAT(steps_of(portion), testing::ElementsAre(3, 3, 3, 3));
    std::uint64_t read = 0;
    for (const ModelStats& model : runtime.models()) read += model.bytes_read;
    EXPECT_EQ(read, (rank == 0 ? 6 : 3) * layer_bytes);
  });
}

TEST_F(Portions, AFasterRankGetsMoreSteps) {
  succeeds([&](const Job& job) {
    const Portion portion =
        run_pipeline(job, {device}, {.compute_times = {Seconds(rank == 1 ? 600 : 1200)}});
    EXPECT_THAT(steps_of(portion), testing::ElementsAre(3, 6, 3));
    EXPECT_GT(portion.stages[1].plan.handover, Seconds(0));
  });
}

TEST_F(Portions, ActivationsPassARankThatIsLeftOut) {
  succeeds([&](const Job& job) {
    const Portion portion = run_pipeline(job, {device}, {.cut = {{0, 5}, {5, 0}, {5, 7}}});
    EXPECT_EQ(portion.model.has_value(), rank != 1);
    EXPECT_EQ(portion.previous, rank == 2 ? std::optional(0) : std::nullopt);
  });
}

TEST_F(Portions, AnAutomaticDTypeIsTheSameOnEveryRank) {
  for (StoredTensor& layer : layers) layer = {layer.name, "F32", {2, 2}, Bytes(16)};
  const Checkpoint checkpoint = write();
  succeeds([&](const Job& job) {
    const auto dtype_on = [&](const Device& own) {
      const Portion portion = job.load(checkpoint, {own}, {.auto_dtype = true});
      return portion.model ? portion.model->stages()[0].model.choice().dtype : std::nullopt;
    };
    EXPECT_EQ(dtype_on(device), DType::f16);
    EXPECT_EQ(dtype_on(rank == 1 ? runtime.device("cpu") : device), DType::f32);
  });
}

TEST_F(Portions, ALongRunHoldsFewMessagesInHostMemory) {
  succeeds([&](const Job& job) {
    const Portion portion = job.load(write(), {device}, {}, {.activation_bytes = mib});
    job.run(portion, [&](const Turn& turn) { compute(turn); }, {.micro_batches = 24});
  });
  // Three each way, and room for one that is still being freed.
  EXPECT_LE(runtime.host_memory().peak_bytes, 8 * mib + layers.size() * layer_bytes);
}

TEST_F(Portions, AFeedThatFailsIsToldBeforeTheKernelsAreWaitedFor) {
  EXPECT_TRUE(fails(ErrorCode::io, {"rank 0: no input"}, [&](const Job& job) {
    const Portion portion = job.load(write(), {device}, {}, {.activation_bytes = 8});
    std::promise<void> begun;
    const auto await_news = [&](const Turn& turn) {
      if (rank != 0 || turn.micro_batch != 0) return;
      begun.set_value();
      std::ignore = job.exchange("");  // which no other rank calls
    };
    const Bytes input(8);
    const auto feed = [&](std::size_t batch, const Buffer& to) {
      if (batch == 0) return runtime.copy(input, to);
      begun.get_future().wait();
      throw Error(ErrorCode::io, "no input");
    };
    job.run(portion, await_news, {.micro_batches = 2, .feed = feed});
  }));
}

TEST_F(Portions, AKernelThatFailsInMidRunEndsAllWithItsWords) {
  for (const auto& [group, words] : {std::pair("h.0", "rank 0: a layer broke"),
                                     {"h.5", "rank 1: a layer broke"},
                                     {"h.11", "rank 2: a layer broke"}}) {
    broken = group;
    EXPECT_TRUE(fails(ErrorCode::io, {words}, [&](const Job& job) {
      const Portion portion = job.load(write(), {device}, {}, {.activation_bytes = 8});
      job.run(portion, [&](const Turn& turn) { compute(turn); }, {.micro_batches = 100});
    }));
  }
}

TEST_F(Portions, AnotherCheckpointIsNamedWithTheTensorThatDiffers) {
  const auto load = [&](const Job& job) { ADD_FAILURE() << job.load(write(), {device}).last; };
  if (rank == 2) layers.pop_back();
  EXPECT_TRUE(fails(ErrorCode::bad_file,
                    {"rank 2: ", "model.safetensors", "no more tensors", "\"h.11.w\""}, load));
  if (rank != 2) layers.pop_back();
  if (rank == 1) layers[7].data.back() ^= std::byte{1};
  EXPECT_TRUE(
      fails(ErrorCode::bad_file, {"rank 1: ", "not the checkpoint of rank 0", "\"h.7.w\""}, load));
}

TEST_F(Portions, RanksThatMeanDifferentPassesAreRefused) {
  EXPECT_TRUE(
      fails(ErrorCode::invalid_argument, {"rank 1: ", "not those of rank 0"}, [&](const Job& job) {
        const std::vector<std::string> order{"h.0", rank == 1 ? "h.2" : "h.1"};
        ADD_FAILURE() << job.load(write(), {device}, {.order = order}).last;
      }));
  EXPECT_TRUE(
      fails(ErrorCode::invalid_argument, {"rank 2: ", "take 16 bytes"}, [&](const Job& job) {
        ADD_FAILURE()
            << job.load(write(), {device}, {}, {.activation_bytes = rank == 2 ? 16U : 8U}).last;
      }));
}

TEST_F(Portions, AModelThatNoCutFitsIsRefusedBeforeAnyRankLoads) {
  device.set_budget(layer_bytes / 2);
  EXPECT_TRUE(fails(ErrorCode::budget_too_small, {"sim:0 of rank"},
                    [&](const Job& job) { ADD_FAILURE() << job.load(write(), {device}).last; }));
  EXPECT_TRUE(runtime.models().empty());
}

}  // namespace
}  // namespace hoist::mpi
