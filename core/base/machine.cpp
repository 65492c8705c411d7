#include "base/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "base/cgroup.hpp"

namespace hoist {
namespace {

std::uint64_t physical_memory(const std::filesystem::path& root) {
  std::string name;
  std::uint64_t kibibytes = 0;
  if (std::ifstream(root / "proc/meminfo") >> name >> kibibytes && name == "MemTotal:") {
    return kibibytes * 1024;
  }
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

}  // namespace

unsigned processor_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

std::uint64_t usable_memory(const std::filesystem::path& root) {
  return std::min(physical_memory(root), cgroup_memory_limit(root));
}

}  // namespace hoist
