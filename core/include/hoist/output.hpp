// Files that appear whole or not at all, for reports and metrics that others may be reading.
#pragma once

#include <filesystem>
#include <string_view>

#include "hoist/export.hpp"

namespace hoist {

/// Throws what `write_whole_file` would, as far as that is known beforehand. Changes nothing.
HOIST_API void require_writable(const std::filesystem::path& file);

/// Replaces the file in one step; if it is a link, the file that it leads to. Throws
/// ErrorCode::not_found without its folder, ErrorCode::invalid_argument if it may not be written,
/// and ErrorCode::io without room.
HOIST_API void write_whole_file(const std::filesystem::path& file, std::string_view text);

}  // namespace hoist
