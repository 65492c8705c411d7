// The settings that PEFT keeps outside an adapter's tensors.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/checkpoint.hpp"
#include "residency/patch/module_pattern.hpp"

namespace hoist::residency {

inline constexpr std::string_view peft_config_name = "adapter_config.json";
inline constexpr std::string_view peft_weights_stem = "adapter_model";

struct PeftConfig {
  struct Exception {
    ModulePattern modules;
    double alpha = 0;
  };

  std::filesystem::path path;
  /// Of the keys that it is for, in a file that has several components: "transformer.".
  std::string prefix{};
  double alpha = 8;
  std::vector<Exception> alpha_pattern{};
  bool use_rslora = false;
  bool fan_in_fan_out = false;

  /// Ranks are taken from the tensors, so `r` and `rank_pattern` are not needed.
  [[nodiscard]] double scale_for(std::string_view key, std::uint64_t rank) const;
};

/// From the adapter_config.json beside a file named adapter_model, or else from the metadata that
/// diffusers writes. Throws ErrorCode::bad_file, or ErrorCode::unsupported for another method.
std::vector<PeftConfig> read_peft_configs(const Checkpoint& checkpoint);

}  // namespace hoist::residency
