#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hoist::checkpoint {

/// The file that stands for the model in a folder, or in a hub cache's current snapshot of it. A
/// rival that was passed over is added to `warnings`. Throws ErrorCode::not_found for no candidate
/// and ErrorCode::bad_file for several.
std::filesystem::path find_model(const std::filesystem::path& folder,
                                 std::vector<std::string>& warnings);

}  // namespace hoist::checkpoint
