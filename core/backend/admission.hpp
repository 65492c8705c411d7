#pragma once

#include "config/settings.hpp"
#include "hoist/device_info.hpp"

namespace hoist::backend {

/// Throws ErrorCode::bad_file, with the reason, unless the settings and the file's permissions let
/// this plugin's code run at all.
void require_admissible(const PluginInfo& plugin, const config::PluginSettings& settings);

}  // namespace hoist::backend
