#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

namespace hoist::residency {

/// Who was last put where in a circular buffer. The planner's simulation and the real thing share
/// it, so they place alike. What is left of a partly overwritten tenant is remembered, because
/// whoever takes that room must still wait for the tenant's readers.
template <class Tenant>
class Ring {
 public:
  Ring(std::uint64_t bytes, std::uint64_t alignment) : bytes_(bytes), alignment_(alignment) {}

  /// Where `bytes` go next: after the last placement, or else at the start.
  [[nodiscard]] std::optional<std::uint64_t> next(std::uint64_t bytes) const {
    if (bytes > bytes_) return std::nullopt;
    return head_ + bytes <= bytes_ ? head_ : 0;
  }

  /// The first place from the head on, going round, where no tenant `stays`.
  template <class Predicate>
  [[nodiscard]] std::optional<std::uint64_t> search(std::uint64_t bytes, Predicate stays) const {
    for (std::uint64_t offset : {head_, std::uint64_t{0}}) {
      while (offset + bytes <= bytes_) {
        std::optional<std::uint64_t> obstacle_end;
        visit(offset, bytes, [&](const Extent& extent) {
          if (stays(extent.tenant)) obstacle_end = extent.end;
        });
        if (!obstacle_end) return offset;
        offset = aligned(*obstacle_end);
      }
    }
    return std::nullopt;
  }

  template <class Visitor>
  void for_each_in(std::uint64_t offset, std::uint64_t bytes, Visitor visitor) const {
    visit(offset, bytes, [&](const Extent& extent) { visitor(extent.tenant); });
  }

  void place(std::uint64_t offset, std::uint64_t bytes, Tenant tenant) {
    const std::uint64_t end = offset + bytes;
    split_at(offset);
    split_at(end);
    extents_.erase(extents_.lower_bound(offset), extents_.lower_bound(end));
    extents_.emplace(offset, Extent{end, std::move(tenant)});
    head_ = aligned(end);
  }

 private:
  struct Extent {
    std::uint64_t end;
    Tenant tenant;
  };

  [[nodiscard]] std::uint64_t aligned(std::uint64_t offset) const noexcept {
    return (offset + alignment_ - 1) / alignment_ * alignment_;
  }

  template <class Visitor>
  void visit(std::uint64_t offset, std::uint64_t bytes, Visitor visitor) const {
    auto entry = extents_.upper_bound(offset);
    if (entry != extents_.begin() && std::prev(entry)->second.end > offset) --entry;
    for (; entry != extents_.end() && entry->first < offset + bytes; ++entry) {
      visitor(entry->second);
    }
  }

  void split_at(std::uint64_t offset) {
    const auto after = extents_.lower_bound(offset);
    if (after == extents_.begin()) return;
    Extent& before = std::prev(after)->second;
    if (before.end <= offset) return;
    extents_.emplace_hint(after, offset, before);
    before.end = offset;
  }

  std::uint64_t bytes_;
  std::uint64_t alignment_;
  std::uint64_t head_ = 0;
  std::map<std::uint64_t, Extent> extents_;  // by where they begin
};

}  // namespace hoist::residency
