#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "hoist/export.hpp"

namespace hoist {

namespace config {
struct Settings;
}

/// The settings of a runtime. A value: copies are independent. Whatever is set later wins, and
/// whatever is wrong throws ErrorCode::bad_config at once, leaving the object as it was.
class HOIST_API Config {
 public:
  /// The built-in defaults alone, whatever the machine's files and environment say.
  Config();

  /// The defaults, then /etc/hoist, the user's file, `file` or else $HOIST_CONFIG, and HOIST_*
  /// variables: what an operator expects an application to honour.
  static Config from_environment(const std::optional<std::filesystem::path>& file = std::nullopt);

  Config& read_file(const std::filesystem::path& file);
  Config& read_text(std::string_view toml);
  /// Sets one dotted key, as in set("backends.sim.bandwidth", "500MB/s").
  Config& set(std::string_view key, std::string_view value);
  /// The same from "KEY=VALUE".
  Config& set(std::string_view assignment);

 private:
  friend class Runtime;
  std::shared_ptr<const config::Settings> settings_;
};

}  // namespace hoist
