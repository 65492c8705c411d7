#include <fmt/core.h>

#include "commands.hpp"
#include "console.hpp"
#include "hoist/error.hpp"
#include "job.hpp"
#include "json.hpp"

namespace hoist::cli {
namespace {

/// One broken device must not hide the others.
std::optional<MemoryStats> memory_of(const Device& device) {
  try {
    return device.memory();
  } catch (const Error& error) {
    write_warning(error.what());
    return std::nullopt;
  }
}

std::string detail_of(PluginStatus status, const std::string& path, const std::string& reason) {
  if (status == PluginStatus::loaded) return path;
  return status == PluginStatus::rejected && reason.find(path) == std::string::npos
             ? fmt::format("{}: {}", path, reason)
             : reason;
}

std::string text_of(const DevicesReport& report) {
  Table devices("<<>>>");
  devices.add({"DEVICE", "NAME", "TOTAL", "FREE", "BUDGET"});
  for (const auto& [info, memory] : report.devices) {
    devices.add({info.id, label_of(info), format_size(info.total_bytes),
                 memory ? format_size(memory->free_bytes) : "?",
                 memory ? format_size(memory->budget_bytes) : "?"});
  }
  Table plugins("<<<");
  plugins.add({"PLUGIN", "STATUS", "DETAIL"});
  for (const auto& [name, path, status, reason] : report.plugins) {
    plugins.add({name, std::string(name_of(status)), detail_of(status, path, reason)});
  }
  return fmt::format("{}\n{}", devices.text(), plugins.text());
}

}  // namespace

std::string devices(const Arguments& arguments, const Config& config) {
  const Runtime runtime(config);
  DevicesReport report{.devices = {}, .plugins = runtime.plugins()};
  for (const Device& device : runtime.devices()) {
    report.devices.push_back({device.info(), memory_of(device)});
  }
  return arguments.json ? json_of(report) : text_of(report);
}

}  // namespace hoist::cli
