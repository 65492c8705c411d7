#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hoist/units.hpp"

namespace hoist {

struct PlannedGroup {
  std::string name;
  std::uint64_t bytes = 0;
  std::uint64_t resident_bytes = 0;  ///< stay on the device; the rest is streamed in every pass

  [[nodiscard]] bool is_resident() const noexcept { return resident_bytes == bytes; }
};

/// How a model runs within a budget. Sizes are of tensors as the device holds them, and totals
/// count tied weights once.
struct Plan {
  std::uint64_t model_bytes = 0;
  std::uint64_t budget_bytes = 0;
  std::uint64_t resident_bytes = 0;
  std::uint64_t streamed_bytes = 0;  ///< the rest of the model
  std::uint64_t ring_bytes = 0;      ///< the room that streamed groups take turns in
  /// Room in which weights are widened, decoded or patched on the device.
  std::uint64_t workspace_bytes = 0;
  /// Bytes a second to the device, from wherever streamed weights lie; 0 if there are none.
  double link_bandwidth = 0;
  Seconds compute{};    ///< of a pass, as declared or measured; 0 if unknown
  Seconds predicted{};  ///< a pass after the first
  /// No policy beats this: the larger of the compute time and (model - budget) / bandwidth.
  Seconds bound{};
  std::string reason;
  std::vector<PlannedGroup> groups;
};

}  // namespace hoist
