// The folder in which findings outlive a process. Nothing depends on it but speed.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/log.hpp"

namespace hoist {

/// `name` in the user's cache folder, or an empty path if there is no such folder.
std::filesystem::path path_in_cache(std::string_view name);

/// Replaces a file so that readers see all of the old or all of the new, making its folder if need
/// be. A failure leaves the old one, and the first that a log hears of is a warning.
void save_in_cache(const std::filesystem::path& file, std::string_view contents, const Log& log);

}  // namespace hoist
