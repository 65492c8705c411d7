// What this process may use of the machine.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace hoist {

inline constexpr std::string_view system_name = "linux";

/// The processors that this process may run on.
unsigned processor_count();

// Below, `root` stands for "/".

std::uint64_t physical_memory(const std::filesystem::path& root = "/");
/// Physical RAM, or the lowest limit of this process's cgroup and its ancestors (v1 or v2).
std::uint64_t usable_memory(const std::filesystem::path& root = "/");
/// What programs could still have of physical RAM without swapping.
std::uint64_t available_memory(const std::filesystem::path& root = "/");

}  // namespace hoist
