#include "common/cudalike/host_ranges.hpp"

#include <algorithm>
#include <iterator>
#include <string>

#include "hoist/plugin/error.hpp"

namespace hoist::cudalike {

void HostRanges::insert(const void* pointer, std::uint64_t bytes, void* base) {
  const auto start = reinterpret_cast<std::uintptr_t>(pointer);
  const auto refuse = [&](const char* why) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT,
                        "cannot pin " + std::to_string(bytes) + " bytes: " + why);
  };
  if (start == 0 || start + bytes <= start) refuse("they are not a range of memory");
  const std::lock_guard lock(mutex_);
  const auto next = first_ending_after(start);
  if (next != ranges_.end() && next->first < start + bytes) {
    refuse("they overlap memory that is pinned already");
  }
  ranges_.emplace_hint(next, start, Range{start + bytes, base});
}

void* HostRanges::erase(const void* pointer) noexcept {
  const std::lock_guard lock(mutex_);
  const auto node = ranges_.extract(reinterpret_cast<std::uintptr_t>(pointer));
  return node ? node.mapped().base : nullptr;
}

std::uint64_t HostRanges::until_edge(const void* pointer, std::uint64_t bytes) const {
  const auto start = reinterpret_cast<std::uintptr_t>(pointer);
  const std::lock_guard lock(mutex_);
  const auto next = first_ending_after(start);
  if (next == ranges_.end()) return bytes;
  const std::uintptr_t edge = next->first > start ? next->first : next->second.end;
  return std::min<std::uint64_t>(bytes, edge - start);
}

HostRanges::Ranges::const_iterator HostRanges::first_ending_after(std::uintptr_t address) const {
  const auto later = ranges_.upper_bound(address);
  const bool inside = later != ranges_.begin() && std::prev(later)->second.end > address;
  return inside ? std::prev(later) : later;
}

}  // namespace hoist::cudalike
