#include "plugins.hpp"

#include <fmt/core.h>

#include <string>

namespace hoist::cli {
namespace {

const char* status_name(PluginStatus status) {
  switch (status) {
    case PluginStatus::loaded: return "loaded";
    case PluginStatus::unavailable: return "unavailable";
    case PluginStatus::rejected: break;
  }
  return "rejected";
}

std::string detail_of(PluginStatus status, const std::string& path, const std::string& reason) {
  if (status == PluginStatus::loaded) return path;
  return status == PluginStatus::rejected && reason.find(path) == std::string::npos
             ? fmt::format("{}: {}", path, reason)
             : reason;
}

}  // namespace

Table table_of(std::span<const PluginInfo> plugins) {
  Table table("<<<");
  table.add({"PLUGIN", "STATUS", "DETAIL"});
  for (const auto& [name, path, status, reason] : plugins) {
    table.add({name, status_name(status), detail_of(status, path, reason)});
  }
  return table;
}

Json json_of_plugins(std::span<const PluginInfo> plugins) {
  Json list = Json::array();
  for (const auto& [name, path, status, reason] : plugins) {
    list.push(
        {{"name", name}, {"path", path}, {"status", status_name(status)}, {"reason", reason}});
  }
  return list;
}

}  // namespace hoist::cli
