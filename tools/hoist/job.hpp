// What the commands that take a model have in common.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.hpp"
#include "hoist/runtime.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {

Flag model_argument(std::string& model);

/// Opens it, and writes its warnings to standard error.
Checkpoint open_checkpoint(const std::string& path);

/// What `plan` and `run` are asked, checked as far as it can be without a file or a device.
struct JobRequest {
  /// They write to this object.
  std::vector<Flag> flags();

  std::string model;
  std::optional<std::string> device;
  std::optional<std::string> memory;  ///< as written, since it may be a share of the device
  std::optional<DType> dtype;
  std::optional<Seconds> compute_time;
};

/// A model and the place for it. Nothing is loaded yet.
struct Job {
  Job(const JobRequest& asked, const Config& config);

  Checkpoint checkpoint;
  Runtime runtime;
  Device device;
  ModelOptions options;
};

/// The device's name, and that it is simulated if it is.
std::string label_of(const DeviceInfo& device);

/// The figures that `plan` and `run` both begin with.
Table summary_of(const DeviceInfo& device, const Plan& plan);
Json figures_of(const DeviceInfo& device, const Plan& plan);

}  // namespace hoist::cli
