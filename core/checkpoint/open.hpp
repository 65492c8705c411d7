#pragma once

#include <filesystem>

#include "checkpoint/catalog.hpp"

namespace hoist::checkpoint {

/// Follows a folder to its file and an index to its shards, and reads every header.
Inventory open_files(const std::filesystem::path& path);

}  // namespace hoist::checkpoint
