// The host memory that a driver has pinned for us.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

namespace hoist::cudalike {

/// We keep our own record, because HIP does not notice a second registration, and because both
/// drivers refuse a copy that runs over the edge of a pinned range. Thread-safe.
class HostRanges {
 public:
  /// Throws HOIST_INVALID_ARGUMENT on an overlap. `base` is what the driver knows the range as.
  void insert(const void* pointer, std::uint64_t bytes, void* base);
  /// Returns its base, or null if no range starts there.
  void* erase(const void* pointer) noexcept;
  /// How many of the bytes at `pointer` come before the next edge of a range.
  [[nodiscard]] std::uint64_t until_edge(const void* pointer, std::uint64_t bytes) const;

 private:
  struct Range {
    std::uintptr_t end = 0;
    void* base = nullptr;
  };
  using Ranges = std::map<std::uintptr_t, Range>;  // by start

  [[nodiscard]] Ranges::const_iterator first_ending_after(std::uintptr_t address) const;

  mutable std::mutex mutex_;  // guards ranges_
  Ranges ranges_;
};

}  // namespace hoist::cudalike
