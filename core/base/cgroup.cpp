#include "base/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace hoist {
namespace {

namespace fs = std::filesystem;

/// The folder `point` shows the group `top` and those below it.
struct CgroupMount {
  fs::path top;
  fs::path point;
};

bool lists_memory(const std::string& names) {
  return ("," + names + ",").find(",memory,") != std::string::npos;
}

/// mountinfo writes a space as \040.
std::string without_octal_escapes(std::string text) {
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos && at + 3 < text.size();
       ++at) {
    const int code = (text[at + 1] - '0') * 64 + (text[at + 2] - '0') * 8 + (text[at + 3] - '0');
    text.replace(at, 4, 1, static_cast<char>(code));
  }
  return text;
}

std::vector<CgroupMount> mounts_of(const fs::path& root, bool is_v2) {
  std::vector<CgroupMount> mounts;
  std::ifstream table(root / "proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    std::istringstream fields(line);
    std::string skipped, top, point, type, options;
    fields >> skipped >> skipped >> skipped >> top >> point;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    if (is_v2 ? type == "cgroup2" : type == "cgroup" && lists_memory(options)) {
      mounts.push_back({without_octal_escapes(top), without_octal_escapes(point)});
    }
  }
  if (mounts.empty()) mounts.push_back({"/", is_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory"});
  return mounts;
}

std::uint64_t limit_in(const fs::path& file) {
  std::uint64_t limit = 0;
  return std::ifstream(file) >> limit ? limit : UINT64_MAX;  // it may say "max"
}

std::uint64_t limit_of_group(const fs::path& folder, bool is_v2) {
  // Above memory.high a process is not killed, but it crawls.
  if (is_v2) return std::min(limit_in(folder / "memory.max"), limit_in(folder / "memory.high"));

  // This figure takes in the ancestors that a container cannot see.
  std::uint64_t lowest = limit_in(folder / "memory.limit_in_bytes");
  std::ifstream statistics(folder / "memory.stat");
  std::string name;
  for (std::uint64_t value = 0; statistics >> name >> value;) {
    if (name == "hierarchical_memory_limit") lowest = std::min(lowest, value);
  }
  return lowest;
}

std::uint64_t limit_through(const fs::path& root, const CgroupMount& mount, const fs::path& group,
                            bool is_v2) {
  fs::path below = group.lexically_relative(mount.top);
  if (!below.empty() && *below.begin() == "..") {
    // A container may know its group by another name than the usual mount does.
    if (!mount.point.string().starts_with("/sys/fs/cgroup")) return UINT64_MAX;
    below.clear();
  }
  std::uint64_t lowest = UINT64_MAX;
  for (;; below = below.parent_path()) {
    lowest = std::min(lowest, limit_of_group(root / mount.point.relative_path() / below, is_v2));
    if (below.empty()) return lowest;
  }
}

}  // namespace

std::uint64_t cgroup_memory_limit(const fs::path& root) {
  std::uint64_t lowest = UINT64_MAX;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id, controllers, group;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    const bool is_v2 = controllers.empty();
    if (!is_v2 && !lists_memory(controllers)) continue;
    for (const CgroupMount& mount : mounts_of(root, is_v2)) {
      lowest = std::min(lowest, limit_through(root, mount, group, is_v2));
    }
  }
  return lowest;
}

}  // namespace hoist
