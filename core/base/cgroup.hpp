#pragma once

#include <cstdint>
#include <filesystem>

namespace hoist {

/// The lowest memory limit of this process's cgroup and its ancestors, in version 1 or 2, or the
/// largest number if there is none. `root` stands for "/".
std::uint64_t cgroup_memory_limit(const std::filesystem::path& root);

}  // namespace hoist
