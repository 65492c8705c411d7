// What a run of steps costs on a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "hoist/stages.hpp"

namespace hoist::shard {

/// Consecutive steps, added up as the run grows.
class Run {
 public:
  explicit Run(const Workload& workload, Interval steps = {});

  void restart(std::uint64_t first) noexcept;
  /// By the next step.
  void extend() noexcept;

  [[nodiscard]] Interval steps() const noexcept { return steps_; }
  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::uint64_t largest_tensor() const noexcept { return largest_tensor_; }
  /// The least budget in which that device can run it.
  [[nodiscard]] std::uint64_t need(const DeviceCosts& device) const noexcept;
  /// All figures but the device's name. The budget must be enough.
  [[nodiscard]] StagePlan on(const DeviceCosts& device) const;

 private:
  const Workload* workload_;
  double whole_work_ = 0;
  std::uint64_t restarts_ = 1;
  std::vector<std::uint64_t> counted_in_;  // for each weight, the last run that has it

  Interval steps_{};
  std::uint64_t bytes_ = 0;
  std::uint64_t largest_ = 0;  // of one step's weights
  std::uint64_t largest_tensor_ = 0;
  std::uint64_t workspace_ = 0;
  double work_ = 0;
};

}  // namespace hoist::shard
