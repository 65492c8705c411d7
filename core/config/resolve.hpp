// From entries to settings.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "config/entry.hpp"
#include "config/keys.hpp"
#include "config/settings.hpp"

namespace hoist::config {

/// The value that won for one key.
struct Assignment {
  const Key* key = nullptr;
  Value value{};
  ConfigOrigin origin{};
};

/// By key, in its normal form.
using Assignments = std::map<Path, Assignment>;

/// Gives what a file, the environment or a call says now.
using Source = std::function<std::vector<Entry>()>;

struct Provenance {
  std::vector<Source> sources{};  ///< both earliest first
  std::vector<Entry> entries{};
  Assignments assignments{};
};

/// Later entries win, and an alias applies to all of them, wherever it is defined. Those that are
/// wrong are left out, and added to `problems`.
Assignments assign(const std::vector<Entry>& entries, std::vector<ConfigProblem>& problems);

/// Those that its key or its value speaks of.
std::vector<std::string> backends_named(const Path& path, const Assignment& assignment);

/// What the assignments come to.
Settings settings_of(Provenance provenance);

/// What config/defaults.toml says.
const Settings& defaults();

/// `base` with `entries` on top, and with `sources` to give them again. Throws ConfigError.
Settings resolve(const Settings& base, const std::vector<Entry>& entries,
                 const std::vector<Source>& sources = {});

}  // namespace hoist::config
