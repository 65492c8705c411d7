// Pipelines of simulated devices: against one device, and against the best cut found by trial.
#pragma once

#include <fmt/format.h>
#include <hoist/hoist.hpp>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "block_checkpoint.hpp"
#include "row.hpp"

namespace hoist::bench {

class Pipelines {
 public:
  static constexpr std::uint64_t layers = 16;
  static constexpr std::size_t batches = 32;
  static constexpr std::uint64_t activation_bytes = 64 * kib;
  static constexpr Seconds layer_time{2e-3};  ///< at speed 1

  explicit Pipelines(const std::vector<int>& speeds)
      : runtime_(Config()
                     .set("backends.sim.devices", std::to_string(speeds.size()))
                     .set("backends.sim.speeds", fmt::format("{}", fmt::join(speeds, ",")))) {
    for (std::size_t i = 0; i < speeds.size(); ++i) {
      devices_.push_back(runtime_.device(fmt::format("sim:{}", i)));
    }
  }

  /// On the first `count` devices, whose speeds are measured. Without a cut, the planner's.
  [[nodiscard]] SplitModel load(std::size_t count, std::vector<Interval> cut = {}) const {
    const std::vector devices(devices_.begin(), devices_.begin() + static_cast<int>(count));
    SplitOptions split{.split = Split::pipeline,
                       .micro_batches = batches,
                       .activation_bytes = activation_bytes,
                       .cut = std::move(cut)};
    split.compute_times.reserve(count);
    for (const Device& device : devices) {
      split.compute_times.push_back(
          layers * time_kernels(device, [](const Stream& stream) { stream.occupy(layer_time); }));
    }
    return runtime_.load_split(file_.open(), devices, {}, split);
  }

  /// The median of some runs, once the weights are there.
  static Seconds time(const SplitModel& model, std::size_t runs) {
    const auto issue = [](const Turn& turn) {
      for (const std::string& group : turn.stage.order) {
        const Lease lease = turn.stage.model.lease(group, turn.stream);
        turn.stream.occupy(layer_time);
      }
    };
    model.run(issue);
    std::vector<Seconds> times(runs);
    for (Seconds& time : times) {
      const auto start = std::chrono::steady_clock::now();
      model.run(issue, {.micro_batches = batches});
      time = std::chrono::steady_clock::now() - start;
    }
    std::ranges::sort(times);
    return times[runs / 2];
  }

 private:
  BlockCheckpoint file_{std::vector(layers, mib)};
  Runtime runtime_;
  std::vector<Device> devices_;
};

inline void equal_pipeline() {
  const Pipelines rig({1, 1, 1, 1});
  const Seconds one = Pipelines::time(rig.load(1), 1);
  const SplitModel model = rig.load(4);
  const Seconds predicted = model.plan().predicted;
  const Seconds four = Pipelines::time(model, 3);
  const std::string name = "a pipeline of 4 equal devices, 32 micro-batches (simulated)";
  print({name, four, one, "one device",
         fmt::format("{:.2f} x its throughput; the ideal is 3.66", one / four)});
  print({name, four, predicted, "prediction"});
}

/// With more than 5 layers the slow device alone takes longer than the best of these, and so does
/// the fast one with fewer than 3 left to the slow.
inline void unequal_pipeline() {
  const Pipelines rig({2, 6});
  Seconds best = Seconds::max();
  for (const std::uint64_t slow : {3, 4, 5}) {
    const SplitModel model = rig.load(2, {{0, slow}, {slow, Pipelines::layers - slow}});
    best = std::min(best, Pipelines::time(model, 1));
  }
  const SplitModel model = rig.load(2);
  print({"a pipeline of 2 devices of speeds 1 : 3, 32 micro-batches (simulated)",
         Pipelines::time(model, 3), best, "best cut",
         fmt::format("the slow one got {} of 16 layers", model.stages()[0].steps.count)});
}

}  // namespace hoist::bench
