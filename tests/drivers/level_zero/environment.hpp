#pragma once

#include <level_zero/ze_api.h>

#include <cstdlib>

namespace hoist::drivers {

/// Puts the double beneath the real loader and its validation layer. The loader reads its variables
/// once, so each test that may be the first to start it calls this.
inline void prepare_level_zero(bool sysman_by_variable) {
  setenv("ZE_ENABLE_ALT_DRIVERS", LEVEL_ZERO_DOUBLE_FILE, 1);
  setenv("ZE_ENABLE_VALIDATION_LAYER", "1", 1);
  setenv("ZE_ENABLE_PARAMETER_VALIDATION", "1", 1);
  // Later layers take every immediate list for closed. The double tracks each handle in any case.
  if (ZE_API_VERSION_CURRENT == ZE_API_VERSION_1_4) setenv("ZE_ENABLE_HANDLE_LIFETIME", "1", 1);
  // Handles are then the loader's own, as on a machine with several drivers.
  setenv("ZE_ENABLE_LOADER_INTERCEPT", "1", 1);
  setenv("ZES_ENABLE_SYSMAN", sysman_by_variable ? "1" : "0", 1);
}

}  // namespace hoist::drivers
