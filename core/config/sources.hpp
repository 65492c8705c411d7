// The places that settings come from. What cannot be read becomes an entry that says why.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "config/entry.hpp"
#include "hoist/units.hpp"

namespace hoist::config {

inline constexpr std::uint64_t largest_config = 1 * mib;
/// Reading stops after so many, since a file that is no config has one on every line.
inline constexpr std::size_t most_problems = 100;

/// So that a later change of the working folder does not move it. Unchanged if that fails.
std::filesystem::path anchored(const std::filesystem::path& path);

/// The text of config/defaults.toml.
std::string_view defaults_toml() noexcept;

/// In the order written. `name` stands for the document in messages.
std::vector<Entry> entries_of_toml(std::string_view bytes, std::string_view name);
std::vector<Entry> entries_of_file(const std::filesystem::path& file);

/// A dotted key, whose parts may be quoted. The value is plain text, unless it begins like a TOML
/// string or array.
Entry entry_of_assignment(std::string_view key, std::string_view value, std::string_view origin);
/// "KEY=VALUE", as from the command line.
Entry entry_of_assignment(std::string_view assignment);

/// The machine's and the user's, which need not exist. Throws if conf.d cannot be listed.
std::vector<std::filesystem::path> usual_files();
/// `file`, or else $HOIST_CONFIG.
std::optional<std::filesystem::path> chosen_file(const std::optional<std::filesystem::path>& file);
/// Those files, and then variables.
std::vector<Entry> entries_of_environment(const std::optional<std::filesystem::path>& file);

}  // namespace hoist::config
