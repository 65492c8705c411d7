// How a double is set up. control.h lists the settings.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hoist::drivers {

struct Profile {
  /// The environment variable that holds this double's settings, such as "CUDA_DOUBLE".
  const char* variable;
  /// Settings of its own, or other defaults. A value is a number, or choices such as "on|off" of
  /// which the first is the default.
  std::vector<std::pair<std::string, std::string>> settings;
};

/// Each double defines this.
Profile profile();

std::string setting(std::string_view key);
std::uint64_t number(std::string_view key);
inline bool is_on(std::string_view key) { return setting(key) == "on"; }
inline int device_count() { return static_cast<int>(number("devices")); }

/// Throws std::invalid_argument.
void apply_settings(std::string_view text);
void reset_settings();
/// Applies the environment variable, the first time only.
void read_environment();

}  // namespace hoist::drivers
