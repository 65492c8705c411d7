#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace hoist::residency {

/// Who was last put where in a circular buffer. The planner's simulation and the real thing share
/// it, so they place alike. What is left of a partly overwritten tenant is remembered, because
/// whoever takes that room must still wait for the tenant's readers.
template <class Tenant>
class Ring {
 public:
  Ring(std::uint64_t bytes, std::uint64_t alignment) : bytes_(bytes), alignment_(alignment) {}

  /// Where `bytes` go next: after the last placement, or else at the start. A ring that can hold
  /// two of the largest so far always keeps room for one beside the newest, as two buffers would.
  [[nodiscard]] std::optional<std::uint64_t> next(std::uint64_t bytes) const {
    if (bytes > bytes_) return std::nullopt;
    if (head_ + bytes > bytes_) return 0;
    const std::uint64_t largest = std::max(largest_, bytes);
    if (head_ == 0 || head_ >= largest || aligned(head_ + bytes) + largest <= bytes_) return head_;
    if (aligned(largest) + largest <= bytes_) return aligned(largest);
    // The last of its size in this lap goes to the end, which leaves the most room before it.
    return head_ + 2 * bytes > bytes_ ? (bytes_ - bytes) / alignment_ * alignment_ : head_;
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
    auto first = extents_.begin() + static_cast<std::ptrdiff_t>(first_after(offset));
    if (first != extents_.end() && first->begin < offset) {
      first = extents_.insert(first, Extent{first->begin, offset, first->tenant}) + 1;
    }
    auto last = first;
    while (last != extents_.end() && last->end <= end) ++last;
    if (last != extents_.end()) last->begin = std::max(last->begin, end);
    if (first == last) {
      extents_.insert(first, Extent{offset, end, std::move(tenant)});
    } else {
      *first = Extent{offset, end, std::move(tenant)};
      extents_.erase(first + 1, last);
    }
    head_ = aligned(end);
    largest_ = std::max(largest_, bytes);
  }

 private:
  struct Extent {
    std::uint64_t begin;
    std::uint64_t end;
    Tenant tenant;
  };

  [[nodiscard]] std::uint64_t aligned(std::uint64_t offset) const noexcept {
    const std::uint64_t slack = alignment_ - 1;
    if ((alignment_ & slack) == 0) return (offset + slack) & ~slack;
    return (offset + slack) / alignment_ * alignment_;
  }

  /// The index of the first extent that ends after `offset`.
  [[nodiscard]] std::size_t first_after(std::uint64_t offset) const noexcept {
    return static_cast<std::size_t>(std::ranges::upper_bound(extents_, offset, {}, &Extent::end) -
                                    extents_.begin());
  }

  template <class Visitor>
  void visit(std::uint64_t offset, std::uint64_t bytes, Visitor visitor) const {
    for (std::size_t i = first_after(offset);
         i < extents_.size() && extents_[i].begin < offset + bytes; ++i) {
      visitor(extents_[i]);
    }
  }

  std::uint64_t bytes_;
  std::uint64_t alignment_;
  std::uint64_t head_ = 0;
  std::uint64_t largest_ = 0;
  std::vector<Extent> extents_;  // disjoint and rising; a ring has few tenants
};

}  // namespace hoist::residency
