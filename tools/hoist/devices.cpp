#include <fmt/core.h>

#include "commands.hpp"
#include "console.hpp"
#include "context.hpp"
#include "hoist/error.hpp"
#include "job.hpp"
#include "json.hpp"
#include "plugins.hpp"

namespace hoist::cli {
namespace {

struct DevicesReport {
  struct Row {
    DeviceInfo info;
    std::optional<MemoryStats> memory;  ///< missing if the device could not be opened
  };
  std::vector<Row> devices;
  std::vector<PluginInfo> plugins;
};

/// One broken device must not hide the others.
std::optional<MemoryStats> memory_of(const Device& device) {
  try {
    return device.memory();
  } catch (const Error& error) {
    write_warning(error.what());
    return std::nullopt;
  }
}

std::string text_of(const DevicesReport& report) {
  Table devices("<<>>>");
  devices.add({"DEVICE", "NAME", "TOTAL", "FREE", "BUDGET"});
  for (const auto& [info, memory] : report.devices) {
    devices.add({info.id, label_of(info), format_size(info.total_bytes),
                 memory ? format_size(memory->free_bytes) : "?",
                 memory ? format_size(memory->budget_bytes) : "?"});
  }
  return fmt::format("{}\n{}", devices.text(), table_of(report.plugins).text());
}

Json json_of(const DevicesReport& report) {
  Json devices = Json::array();
  for (const auto& [info, memory] : report.devices) {
    devices.push({{"id", info.id},
                  {"backend", info.backend},
                  {"name", info.name},
                  {"architecture", info.architecture},
                  {"uuid", info.uuid},
                  {"pci_address", info.pci_address},
                  {"simulated", info.simulated},
                  {"total_bytes", info.total_bytes},
                  {"free_bytes", memory ? Json(memory->free_bytes) : Json()},
                  {"budget_bytes", memory ? Json(memory->budget_bytes) : Json()}});
  }
  return {{"devices", devices}, {"plugins", json_of_plugins(report.plugins)}};
}

std::string list_devices(const Context& context) {
  const Runtime runtime(context.config);
  DevicesReport report{.devices = {}, .plugins = runtime.plugins()};
  for (const Device& device : runtime.devices()) {
    report.devices.push_back({device.info(), memory_of(device)});
  }
  return context.json ? json_of(report).document() : text_of(report);
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .summary = "List the devices, best first, and the plugins",
          .details =
              "A plugin without a device is listed with the reason. `hoist doctor` says what to do "
              "about it.",
          .examples = {{"See what this machine has", "hoist devices"},
                       {"Try two simulated devices", "hoist devices --set backends.sim.devices=2"}},
          .run = list_devices};
}

}  // namespace hoist::cli
