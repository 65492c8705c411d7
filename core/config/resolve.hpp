#pragma once

#include <vector>

#include "config/entry.hpp"
#include "config/settings.hpp"

namespace hoist::config {

/// What config/defaults.toml says.
Settings defaults();

/// `base` with `entries` on top, later ones winning. An alias applies to every entry, wherever it
/// is defined. Throws ErrorCode::bad_config, naming the origin and key of what is wrong.
Settings resolve(const Settings& base, std::vector<Entry> entries);

}  // namespace hoist::config
