#pragma once

#include <malloc.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>

namespace hoist::soak {

/// What this process holds at one moment.
struct Footprint {
  std::uint64_t resident_bytes = 0;
  std::uint64_t heap_bytes = 0;  ///< allocated and not freed
  std::uint64_t threads = 0;
  std::uint64_t descriptors = 0;

  static Footprint now() {
    const auto entries_of = [](const char* folder) {
      return static_cast<std::uint64_t>(
          std::distance(std::filesystem::directory_iterator(folder), {}));
    };
    std::uint64_t mapped_pages = 0;
    std::uint64_t resident_pages = 0;
    std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
    const struct mallinfo2 heap = mallinfo2();
    return {resident_pages * sysconf(_SC_PAGESIZE), heap.uordblks + heap.hblkhd,
            entries_of("/proc/self/task"), entries_of("/proc/self/fd")};
  }
};

}  // namespace hoist::soak
