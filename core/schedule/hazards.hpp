#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "hoist/operation.hpp"
#include "schedule/node.hpp"

namespace hoist::schedule {

/// An operation that a new one must go after, because of the memory that both use.
struct Hazard {
  NodePtr earlier;
  Bond bond;
};

/// Cuts what `bounds` covers out of the pieces, and adds it to `inside`.
void carve(std::vector<Region>& pieces, const Region& bounds, std::vector<Region>& inside);

/// Who last wrote each stretch of memory, and who has read it since.
///
/// A failed writer is remembered until its error has been seen, so that whether a reader fails
/// with it does not depend on how soon the reader was submitted.
class Hazards {
 public:
  /// These note a use, and add what it must go after to `found`.
  void read(const NodePtr& node, const Region& region, std::vector<Hazard>& found);
  void write(const NodePtr& node, const Region& region, std::vector<Hazard>& found);

  [[nodiscard]] bool empty() const noexcept { return stretches_.empty(); }
  void clear() noexcept { stretches_.clear(); }

 private:
  friend void carve(std::vector<Region>& pieces, const Region& bounds, std::vector<Region>& inside);

  /// A byte of a block of device memory, or in space 0 of the host's.
  struct Address {
    std::uintptr_t space;
    std::uint64_t offset;
    auto operator<=>(const Address&) const = default;
  };
  struct Extent {
    explicit Extent(const Region& region);
    Address begin;
    Address end;
  };
  struct Stretch {
    Address end;
    NodePtr writer{};
    /// What the writer named. Once that is freed, the address means something else.
    std::weak_ptr<const void> buffer{};
    std::vector<NodePtr> readers{};

    [[nodiscard]] bool is_spoilt() const;
    [[nodiscard]] bool matters() const;
  };
  using Map = std::map<Address, Stretch>;

  /// Makes sure that no stretch crosses `at`, and returns the first from there on.
  Map::iterator cut(Address at);
  void sweep();

  Map stretches_;
  std::size_t sweep_at_ = 64;
};

}  // namespace hoist::schedule
