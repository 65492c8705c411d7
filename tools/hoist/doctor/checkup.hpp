// What `hoist doctor` finds out, and what it makes of that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "../context.hpp"
#include "hoist/config.hpp"
#include "hoist/device_info.hpp"
#include "hoist/host_memory.hpp"
#include "hoist/machine.hpp"

namespace hoist::cli {

struct ConfigSource {
  std::string name;  ///< a file, a variable, "--set" or the defaults
  bool exists = true;
  std::size_t settings = 0;  ///< of its values, those that are in force
};

struct DeviceCheck {
  DeviceInfo info;
  std::optional<MemoryStats> memory{};
  std::string fault{};  ///< why it has none
};

/// If the config cannot be used, all but `config_problems` is as it would be without one.
struct Checkup {
  Machine machine;
  std::vector<ConfigProblem> config_problems;
  bool config_is_used = true;
  std::vector<ConfigSource> sources;  ///< later ones win
  std::vector<PluginInfo> plugins;
  std::vector<DeviceCheck> devices;
  HostMemoryStats host;
  std::optional<DeviceInfo> chosen;
  std::string reason;  ///< why that one, or why none
};

/// Starts every plugin. Whatever is broken is part of the result.
Checkup examine(const Context& context, const std::filesystem::path& root);

enum class Severity : std::uint8_t {
  problem,  ///< an application would fail
  warning,  ///< it would be slower than it need be, or not as configured
  note,
};

struct Finding {
  Severity severity = Severity::note;
  std::string subject;  ///< "config", "card", "plugin", "device", "limit" or "cache"
  std::string text;
  std::string advice;
};

/// The gravest first.
std::vector<Finding> diagnose(const Checkup& checkup);
/// Those about the cards on the bus.
std::vector<Finding> diagnose_cards(const Checkup& checkup);

/// "NVIDIA 2330", or both numbers for an unknown vendor.
std::string model_of(const BusCard& card);
/// The ids of the devices that are this card.
std::vector<std::string> devices_of(const BusCard& card, const Checkup& checkup);

}  // namespace hoist::cli
