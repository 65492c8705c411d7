// What the commands that take a model have in common.
#pragma once

#include <string>

#include "arguments.hpp"
#include "hoist/runtime.hpp"
#include "reports.hpp"
#include "table.hpp"

namespace hoist::cli {

/// Opens it, and writes its warnings to standard error.
Checkpoint open_checkpoint(const std::string& path);

/// A model and the place for it, as the flags describe them. Nothing is loaded yet.
struct Job {
  Job(const Arguments& arguments, const Config& config);

  Checkpoint checkpoint;
  Runtime runtime;
  Device device;
  ModelOptions options;
};

/// The device's name, and that it is simulated if it is.
std::string label_of(const DeviceInfo& device);

/// The figures that `plan` and `run` both begin with.
Table summary_of(const PlanReport& report);

}  // namespace hoist::cli
