// A plugin's table, checked and normalised once so that no caller tests for null.
#pragma once

#include <filesystem>

#include "hoist/plugin.h"

namespace hoist::backend {

/// Throws, saying what is wrong with the file or its table.
hoist_plugin load_table(const std::filesystem::path& file);
hoist_plugin normalise_table(const hoist_plugin* theirs);

}  // namespace hoist::backend
