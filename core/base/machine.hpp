// What this process may use of the machine.
#pragma once

#include <cstdint>
#include <filesystem>

namespace hoist {

/// The processors that this process may run on.
unsigned processor_count();

/// Physical RAM, or the lowest limit of this process's cgroup and its ancestors (v1 or v2).
/// `root` stands for "/".
std::uint64_t usable_memory(const std::filesystem::path& root = "/");

}  // namespace hoist
