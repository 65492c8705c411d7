// How `devices` and `doctor` list the plugins.
#pragma once

#include <span>

#include "hoist/device_info.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {

Table table_of(std::span<const PluginInfo> plugins);
Json json_of_plugins(std::span<const PluginInfo> plugins);

}  // namespace hoist::cli
