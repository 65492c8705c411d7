#pragma once

#include "config/entry.hpp"
#include "config/keys.hpp"

namespace hoist::config {

/// Checks what was written against the key's type and range. Throws ErrorCode::invalid_argument.
Value parse_value(const Key& key, const Entry& entry, const PluginSettings& plugins);

}  // namespace hoist::config
