// The figures that `plan` and `run` both begin with.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hoist/split.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {

/// A model's plan, on one device or on several.
struct Figures {
  Figures(const Device& device, const Plan& plan);
  Figures(const std::vector<Device>& devices, SplitPlan plan, std::size_t batches);

  [[nodiscard]] bool is_split() const { return devices.size() > 1; }
  /// Which device has what, and then an empty line. Nothing for one device.
  [[nodiscard]] std::string stages() const;
  [[nodiscard]] Table summary() const;
  [[nodiscard]] Json json() const;

  std::vector<DeviceInfo> devices;
  SplitPlan split;
  std::size_t micro_batches = 1;
  /// The devices' plans added up, with the largest of their budgets.
  Plan total;
  std::optional<ModelChoice> automatic{};  ///< if the policy chose the dtype
};

}  // namespace hoist::cli
