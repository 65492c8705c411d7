// The places that settings come from. All throw ErrorCode::bad_config.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "config/entry.hpp"
#include "hoist/units.hpp"

namespace hoist::config {

inline constexpr std::uint64_t largest_config = 1 * mib;

/// The text of config/defaults.toml.
std::string_view defaults_toml() noexcept;

/// In the order written. `name` stands for the document in messages.
std::vector<Entry> entries_of_toml(std::string_view bytes, std::string_view name);
std::vector<Entry> entries_of_file(const std::filesystem::path& file);

/// A dotted key, whose parts may be quoted. The value is plain text, unless it begins like a TOML
/// string or array.
Entry entry_of_assignment(std::string_view key, std::string_view value, std::string_view origin);

/// The machine's files, the user's, `file` or else $HOIST_CONFIG, then variables.
std::vector<Entry> entries_of_environment(const std::optional<std::filesystem::path>& file);

}  // namespace hoist::config
