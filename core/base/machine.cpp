#include "base/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

namespace hoist {
namespace {

namespace fs = std::filesystem;

/// A container may see only the tail of its group's path, so every level is tried.
std::uint64_t lowest_limit(const fs::path& mount, fs::path group, const char* file) {
  std::uint64_t lowest = UINT64_MAX;
  for (group = group.relative_path();; group = group.parent_path()) {
    std::uint64_t limit = 0;
    if (std::ifstream(mount / group / file) >> limit) lowest = std::min(lowest, limit);
    if (group.empty()) return lowest;
  }
}

}  // namespace

unsigned processor_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

std::uint64_t usable_memory(const fs::path& root) {
  auto bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const fs::path mount = root / "sys/fs/cgroup";
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    if (controllers.empty()) {
      bytes = std::min(bytes, lowest_limit(mount, group, "memory.max"));
    } else if (controllers.find("memory") != std::string::npos) {
      bytes = std::min(bytes, lowest_limit(mount / controllers, group, "memory.limit_in_bytes"));
    }
  }
  return bytes;
}

}  // namespace hoist
