#include "base/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>
#include <thread>

#include "base/cgroup.hpp"

namespace hoist {
namespace {

std::optional<std::uint64_t> memory_figure(const std::filesystem::path& root,
                                           std::string_view wanted) {
  std::ifstream figures(root / "proc/meminfo");
  std::string name, unit;
  for (std::uint64_t kibibytes = 0; std::getline(figures >> name >> kibibytes, unit);) {
    if (name == wanted) return kibibytes * 1024;
  }
  return std::nullopt;
}

}  // namespace

unsigned processor_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

std::uint64_t physical_memory(const std::filesystem::path& root) {
  return memory_figure(root, "MemTotal:").value_or(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

std::uint64_t usable_memory(const std::filesystem::path& root) {
  return std::min(physical_memory(root), cgroup_memory_limit(root));
}

std::uint64_t available_memory(const std::filesystem::path& root) {
  return memory_figure(root, "MemAvailable:").value_or(physical_memory(root));
}

}  // namespace hoist
