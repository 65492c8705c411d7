#pragma once

#include <string_view>

#include "hoist/device_info.hpp"

namespace hoist::cli {

inline std::string_view name_of(PluginStatus status) {
  switch (status) {
    case PluginStatus::loaded: return "loaded";
    case PluginStatus::unavailable: return "unavailable";
    case PluginStatus::rejected: break;
  }
  return "rejected";
}

}  // namespace hoist::cli
