#pragma once

#include <filesystem>

#include "checkpoint/catalog.hpp"

namespace hoist::checkpoint {

/// Follows a folder to its file, and an index or a GGUF part to all the shards. Reads every header.
Inventory open_files(const std::filesystem::path& path);

}  // namespace hoist::checkpoint
