// What a running runtime can take over from another config.
#pragma once

#include "config/settings.hpp"
#include "hoist/config.hpp"

namespace hoist::config {

struct Change {
  /// The wanted ones, and their sources, but with the old value of each key that needs a restart.
  Settings settings;
  Reload keys;
};

Change plan_change(const Settings& in_force, const Settings& wanted);

}  // namespace hoist::config
