#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hoist/error.hpp"
#include "hoist/export.hpp"

namespace hoist {

namespace config {
struct Settings;
}

/// Where something was written.
struct ConfigOrigin {
  std::string source{};  ///< a file, a variable's name, "--set" or "built-in defaults"
  unsigned line = 0;     ///< both count from 1, and are 0 where there are no lines
  unsigned column = 0;
};

struct ConfigProblem {
  ConfigOrigin origin{};
  std::string key{};  ///< empty if the trouble comes before any key
  std::string message{};
  std::string suggestion{};  ///< the nearest key to a misspelt one
  bool is_warning = false;   ///< a runtime would still start
};

/// "FILE:LINE:COLUMN", or the source alone.
HOIST_API std::string to_string(const ConfigOrigin& origin);
/// "ORIGIN: MESSAGE", safe for a terminal.
HOIST_API std::string to_string(const ConfigProblem& problem);

/// ErrorCode::bad_config with all that is wrong. The message has a line for each problem.
class HOIST_API ConfigError : public Error {
 public:
  explicit ConfigError(std::vector<ConfigProblem> problems);
  [[nodiscard]] std::span<const ConfigProblem> problems() const noexcept { return *problems_; }

 private:
  std::shared_ptr<const std::vector<ConfigProblem>> problems_;
};

/// A value in force.
struct Setting {
  std::string key;    ///< dotted, with quotes where TOML needs them
  std::string value;  ///< as TOML. `Config::set` takes both
  ConfigOrigin origin;
};

/// When a runtime acts on a changed value.
enum class TakesEffect : std::uint8_t { at_once, at_next_load, at_restart };

/// A row of the reference.
struct ConfigKey {
  std::string name;    ///< a part in capitals is the user's to choose
  std::string values;  ///< what it takes, in words
  std::string unset;   ///< its default
  std::string description;
  TakesEffect takes_effect = TakesEffect::at_restart;
};

/// The keys that Runtime::reload found changed.
struct Reload {
  std::vector<std::string> applied;
  std::vector<std::string> at_next_load;  ///< models that are loaded already stay as they are
  std::vector<std::string> at_restart;    ///< these keep their old values
};

/// The settings of a runtime. A value: copies are independent. Whatever is set later wins, and
/// whatever is wrong throws ConfigError at once, leaving the object as it was.
class HOIST_API Config {
 public:
  /// The built-in defaults alone, whatever the machine's files and environment say.
  Config();
  /// Moving copies too, so that no Config is ever empty.
  Config(const Config&) = default;
  Config& operator=(const Config&) = default;

  /// The defaults, then /etc/hoist, the user's file, `file` or else $HOIST_CONFIG, and HOIST_*
  /// variables: what an operator expects an application to honour.
  static Config from_environment(const std::optional<std::filesystem::path>& file = std::nullopt);
  /// The files that it looks for, in order, the absent ones too.
  [[nodiscard]] static std::vector<std::filesystem::path> files(
      const std::optional<std::filesystem::path>& file = std::nullopt);

  Config& read_file(const std::filesystem::path& file);
  Config& read_text(std::string_view toml);
  /// Sets one dotted key, as in set("backends.sim.bandwidth", "500MB/s").
  Config& set(std::string_view key, std::string_view value);
  /// The same from "KEY=VALUE".
  Config& set(std::string_view assignment);

  /// What the same calls would give now: files and variables are read again, in their old places
  /// among what was set in code.
  [[nodiscard]] Config reread() const;

  /// Every value in force, with the host's budgets as this machine's RAM decides them.
  [[nodiscard]] std::vector<Setting> show() const;
  /// The same as a file, with each origin in a comment.
  [[nodiscard]] std::string to_toml() const;
  /// The same nested as in a file, in bytes and seconds, with "origins" by dotted key.
  [[nodiscard]] std::string to_json() const;
  /// What [backends.NAME] hands to that plugin.
  [[nodiscard]] std::map<std::string, std::string> backend_options(std::string_view name) const;

  /// All that is wrong with a file, and with "KEY=VALUE"s on top of it. Unlike reading, it also
  /// starts the plugins that are given options, and looks for the files that are named.
  [[nodiscard]] static std::vector<ConfigProblem> check(
      const std::filesystem::path& file, const std::vector<std::string>& assignments = {});
  /// The same for all that `from_environment` reads.
  [[nodiscard]] static std::vector<ConfigProblem> check_environment(
      const std::optional<std::filesystem::path>& file = std::nullopt,
      const std::vector<std::string>& assignments = {});

  [[nodiscard]] static std::vector<ConfigKey> keys();
  /// A JSON schema of the file, for editors.
  [[nodiscard]] static std::string schema();

 private:
  friend struct Access;
  friend class Runtime;
  explicit Config(std::shared_ptr<const config::Settings> settings) noexcept
      : settings_(std::move(settings)) {}
  std::shared_ptr<const config::Settings> settings_;
};

}  // namespace hoist
