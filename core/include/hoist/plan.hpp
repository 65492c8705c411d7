#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hoist/units.hpp"

namespace hoist {

struct PlannedGroup {
  std::string name;
  std::uint64_t bytes = 0;
  bool resident = false;  ///< stays on the device; otherwise it is streamed in every pass
};

/// How a model runs within a budget. Sizes are of tensors as the device holds them.
struct Plan {
  std::uint64_t model_bytes = 0;
  std::uint64_t budget_bytes = 0;
  std::uint64_t resident_bytes = 0;
  std::uint64_t streamed_bytes = 0;  ///< the rest of the model
  std::uint64_t ring_bytes = 0;      ///< the room that streamed groups take turns in
  /// Bytes a second from the checkpoint to the device; 0 if the model fits, so that it was not
  /// needed.
  double link_bandwidth = 0;
  Seconds predicted{};  ///< a pass after the first
  /// No policy beats this: the larger of the compute time and (model - budget) / bandwidth.
  Seconds bound{};
  std::string reason;
  std::vector<PlannedGroup> groups;
};

}  // namespace hoist
