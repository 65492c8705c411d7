// The page of `hoist run --report`. It has no script and names no other file.
#pragma once

#include <string>
#include <vector>

#include "hoist/device_info.hpp"
#include "hoist/plan.hpp"
#include "hoist/trace.hpp"

namespace hoist::cli {

/// A device's share of the model.
struct Share {
  DeviceInfo device;
  Plan plan;
};

/// All that the page tells.
struct Story {
  std::string model;
  std::vector<Share> shares{};
  std::vector<Seconds> passes;
  Trace trace;
  std::vector<Verdict> verdicts{};
  std::vector<std::string> caveats;  ///< what the reader must know to believe it
};

/// Its size depends on the number of devices, but not on the length of the run or of the model.
std::string page_of(const Story& story);

}  // namespace hoist::cli
