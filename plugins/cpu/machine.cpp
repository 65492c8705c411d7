#include "machine.hpp"

#include <sys/utsname.h>

#include <cstdlib>
#include <fstream>
#include <string_view>

namespace hoist::cpu {
namespace {

/// The value on the first "key : value" line of a file in /proc.
std::optional<std::string> field(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    const std::size_t value = line.find_first_not_of(" \t:", key.size());
    if (value != std::string::npos) return line.substr(value);
  }
  return std::nullopt;
}

}  // namespace

std::string processor_name() { return field("/proc/cpuinfo", "model name").value_or("CPU"); }

std::string architecture() {
  utsname system{};
  return uname(&system) == 0 ? system.machine : "";
}

std::optional<std::uint64_t> available_memory() {
  const auto kibibytes = field("/proc/meminfo", "MemAvailable");
  if (!kibibytes) return std::nullopt;
  return std::strtoull(kibibytes->c_str(), nullptr, 10) * 1024;
}

}  // namespace hoist::cpu
