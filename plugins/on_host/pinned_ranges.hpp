#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "hoist/plugin/error.hpp"
#include "on_host/mapping.hpp"

namespace hoist::on_host {

/// The host ranges that a backend has allocated or registered as pinned.
class PinnedRanges {
 public:
  void* allocate(std::uint64_t bytes) {
    Mapping mapping(bytes);
    void* pointer = mapping.data();
    insert(pointer, {bytes, std::move(mapping)});
    return pointer;
  }

  /// Adds memory that stays the caller's.
  void add(void* pointer, std::uint64_t bytes) { insert(pointer, {bytes, std::nullopt}); }

  /// Returns how long the range that began there was, or 0.
  std::uint64_t remove(void* pointer) noexcept {
    const std::lock_guard lock(mutex_);
    const auto node = ranges_.extract(address(pointer));
    return node ? node.mapped().bytes : 0;
  }

  [[nodiscard]] bool covers(const void* pointer, std::uint64_t bytes) const {
    const std::lock_guard lock(mutex_);
    return end_of_last_before(address(pointer) + 1) >= address(pointer) + bytes;
  }

 private:
  struct Range {
    std::uint64_t bytes;
    std::optional<Mapping> owned;
  };

  static std::uintptr_t address(const void* pointer) noexcept {
    return reinterpret_cast<std::uintptr_t>(pointer);
  }

  [[nodiscard]] std::uintptr_t end_of_last_before(std::uintptr_t limit) const {
    const auto next = ranges_.lower_bound(limit);
    if (next == ranges_.begin()) return 0;
    return std::prev(next)->first + std::prev(next)->second.bytes;
  }

  void insert(void* pointer, Range range) {
    const std::lock_guard lock(mutex_);
    if (end_of_last_before(address(pointer) + range.bytes) > address(pointer)) {
      throw plugin::Error(HOIST_INVALID_ARGUMENT, "the range overlaps one that is already pinned");
    }
    ranges_.emplace(address(pointer), std::move(range));
  }

  mutable std::mutex mutex_;  // guards ranges_
  std::map<std::uintptr_t, Range> ranges_;
};

}  // namespace hoist::on_host
