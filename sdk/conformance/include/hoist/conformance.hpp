// The backend suite: checks a plugin against the rules of plugin.h, through the C ABI alone.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hoist/plugin.h"

namespace hoist::conformance {

struct Target {
  const hoist_plugin* plugin = nullptr;
  const hoist_host* host = nullptr;
  std::uint32_t device = 0;
  /// What only a driver double can do. Cases that need one are skipped without it.
  std::function<void(bool)> hold_all_streams;
  std::function<void()> lose_device;
};

enum class Verdict : std::uint8_t { passed, failed, skipped };

struct Result {
  Verdict verdict = Verdict::passed;
  std::string rule;    ///< of a failure: its [tag] in plugin.h, without the brackets
  std::string reason;  ///< of a failure or a skip
};

struct Case {
  /// Begins with the tag of the rule that it is mainly about, and an underscore.
  std::string_view name;
  void (*body)(const Target&);

  [[nodiscard]] std::string_view rule() const { return name.substr(0, name.find('_')); }
  /// Starts and shuts down instances of its own. Every wait has a deadline, but a hook that
  /// crashes or never returns takes the caller with it.
  [[nodiscard]] Result run(const Target& target) const;
};

std::span<const Case> cases();

/// The entry point's table. Throws std::runtime_error with the loader's words.
const hoist_plugin* load_plugin(const std::string& file);

/// Whether the table's hooks can be called at all. Every case begins with this.
Result check_table(const hoist_plugin* plugin);

/// A host for this machine that offers the given options and drops what is logged.
class Host {
 public:
  using Options = std::vector<std::pair<std::string, std::string>>;

  explicit Host(Options options = {});
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  [[nodiscard]] const hoist_host* get() const { return &host_; }

 private:
  Options options_;
  std::vector<hoist_option> views_;
  hoist_host host_{};
};

}  // namespace hoist::conformance
