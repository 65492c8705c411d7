#pragma once

#include <filesystem>

namespace hoist::trace {

/// Whether a file starts as those of `write_trace` do. Throws if it cannot be read.
bool holds_a_trace(const std::filesystem::path& file);

}  // namespace hoist::trace
