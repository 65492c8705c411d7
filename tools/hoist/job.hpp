// What the commands that take a model have in common.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.hpp"
#include "hoist/runtime.hpp"

namespace hoist::cli {

Flag model_argument(std::string& model);

/// Opens it, and writes its warnings to standard error.
Checkpoint open_checkpoint(const std::string& path);

/// What `plan` and `run` are asked, checked as far as it can be without a file or a device.
struct JobRequest {
  /// They write to this object.
  std::vector<Flag> flags();

  std::string model;
  std::vector<std::string> devices;
  std::optional<Split> split;
  std::optional<std::size_t> micro_batches;
  std::uint64_t activation_bytes = 0;
  std::optional<std::string> memory;  ///< as written, since it may be a share of the device
  std::optional<DType> dtype;
  bool auto_dtype = false;
  std::optional<Seconds> compute_time;
};

/// A model and the devices for it. Nothing is loaded yet.
struct Job {
  Job(const JobRequest& asked, const Config& config);

  [[nodiscard]] bool is_split() const { return devices.size() > 1; }

  Runtime runtime;
  Checkpoint checkpoint;
  std::vector<Device> devices;             ///< never empty
  ModelOptions options;                    ///< with an automatic dtype settled
  std::optional<ModelChoice> automatic{};  ///< why, if it was one
  SplitOptions split;

 private:
  Job(const JobRequest& asked, Runtime&& started);
  Job(const JobRequest& asked, NamedSplit model, Runtime& started);
};

/// The device's name, and that it is simulated if it is.
std::string label_of(const DeviceInfo& device);

}  // namespace hoist::cli
