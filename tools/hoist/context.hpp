#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "command.hpp"
#include "hoist/config.hpp"

namespace hoist::cli {

/// What the flags that every command takes have asked for.
struct Context {
  /// They write to this object.
  std::vector<Flag> flags();
  /// The machine's files and environment, then --config and --set. Throws ErrorCode::bad_config.
  [[nodiscard]] Config read_config() const;

  std::optional<std::filesystem::path> config_file;
  std::vector<std::string> settings;  ///< KEY=VALUE
  bool json = false;

  Config config;  ///< read before a command that `needs_config` runs
};

}  // namespace hoist::cli
