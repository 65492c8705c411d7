// What surrounds the process: its variables, its user's folders, and small files kept in them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hoist {

/// An empty variable counts as unset, and a set-user-ID process has none.
std::optional<std::string> environment_variable(const char* name);
/// By the same rules, every variable whose name begins with `prefix`.
std::map<std::string, std::string> environment_variables(std::string_view prefix);

/// $XDG_CONFIG_HOME, or else ~/.config.
std::optional<std::filesystem::path> user_config_folder();
/// $XDG_CACHE_HOME, or else ~/.cache.
std::optional<std::filesystem::path> user_cache_folder();

/// Makes a path absolute: "~" is the home folder, and a relative path starts at `base`, which may
/// itself be relative to the working folder. Throws ErrorCode::invalid_argument.
std::filesystem::path resolve_path(std::string_view path, const std::filesystem::path& base);

/// Whether something has that name, even a link to nothing.
bool is_present(const std::filesystem::path& path);

/// The names in a folder that end in `extension` and are not hidden, sorted. None if there is no
/// such folder. Throws ErrorCode::bad_file if it cannot be listed.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder,
                                            std::string_view extension);

/// The whole of a file, without ever waiting for a writer. Throws ErrorCode::bad_file if it cannot
/// be read, is a pipe, or holds more than `limit` bytes.
std::string read_small_file(const std::filesystem::path& file, std::uint64_t limit);

}  // namespace hoist
