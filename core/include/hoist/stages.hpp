// Where to cut a pass into the stages of a pipeline. These are plain values and pure functions, so
// the devices may be real, on other machines, or only described.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "hoist/dtype.hpp"
#include "hoist/export.hpp"
#include "hoist/units.hpp"

namespace hoist {

/// A pass of a model, as sizes. Runtime::workload describes a real one.
struct Workload {
  struct Step {
    std::string group;
    /// What it reads, as positions in `weights`. A stage holds once what several steps share.
    std::vector<std::size_t> weights{};
    double work = 1;                    ///< its part of the compute time, relative to the others
    std::uint64_t workspace_bytes = 0;  ///< that it needs besides its weights
    std::uint64_t largest_tensor_bytes = 0;
  };

  std::vector<std::uint64_t> weights{};  ///< the bytes of each
  std::vector<Step> steps{};
  std::uint64_t activation_bytes = 0;  ///< what a micro-batch takes from one stage to the next
};

/// What the planner knows of a device. Runtime::costs measures a real one.
struct DeviceCosts {
  std::string name;
  std::uint64_t budget_bytes = 0;  ///< for weights
  /// How long the kernels of a whole pass would take on it. If that is 0 for every device, they
  /// count as equally fast, and activations as free.
  Seconds compute{};
  double weight_bandwidth = 0;  ///< bytes a second; 0 if it must hold all of its stage
  bool overlaps_copies = true;
  /// The route of activations from the device before it. A bandwidth of 0 is no limit.
  Seconds activation_latency{};
  double activation_bandwidth = 0;
  std::uint64_t max_allocation_bytes = UINT64_MAX;  ///< it can have no step with a larger tensor
};

/// What one device does. Times are for one micro-batch.
struct StagePlan {
  std::string device;
  Interval steps{};                  ///< empty if the device is better left out
  std::uint64_t bytes = 0;           ///< of its weights
  std::uint64_t streamed_bytes = 0;  ///< of those, what crosses its link in every pass
  Seconds compute{};
  Seconds streaming{};
  Seconds handover{};  ///< for its activations to arrive
  Seconds time{};      ///< these three, as far as they do not overlap
};

/// One stage for each device, in their order, so that the slowest is as fast as it can be. Of such
/// cuts it takes the most even. Throws ErrorCode::budget_too_small, with the least shortfall, if
/// no cut fits, and ErrorCode::invalid_argument for figures that make no sense.
[[nodiscard]] HOIST_API std::vector<StagePlan> plan_stages(const Workload& workload,
                                                           std::span<const DeviceCosts> devices);
/// The same figures and errors for a given cut, which has a run of steps for each device.
[[nodiscard]] HOIST_API std::vector<StagePlan> assess_stages(const Workload& workload,
                                                             std::span<const DeviceCosts> devices,
                                                             std::span<const Interval> cut);
/// From the start of the first micro-batch to the end of the last.
[[nodiscard]] HOIST_API Seconds pipeline_time(std::span<const StagePlan> stages,
                                              std::size_t micro_batches);

}  // namespace hoist
