// Which parts of the slabs are free, and for whom. It knows no lock and calls no driver.
#pragma once

#include <boost/intrusive/set.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <tuple>

#include "backend/memory.hpp"
#include "memory/slab_rules.hpp"

namespace hoist::memory {

struct Block;
struct Lane;

/// One allocation from the driver.
struct Slab {
  std::shared_ptr<backend::Memory> memory;
  std::uint64_t bytes = 0;
  Tier tier = Tier::small;
  std::uint64_t serial = 0;
  const Lane* founder = nullptr;  ///< the one that it was added for, which may be gone
  Block* first = nullptr;
  std::size_t users = 0;  ///< its blocks in use, and one while it is kept; none is idle
};

/// The blocks of a slab cover it without gaps.
struct Block
    : boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
  Slab* slab = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  Block* before = nullptr;
  Block* after = nullptr;
  Lane* lane = nullptr;  ///< the one that lists it if it is free, and else the one that took it
  std::uint64_t freed_at = 0;  ///< by its lane's clock
  bool is_free = true;

  /// Best fit, and among equals the oldest slab, so that young ones fall idle.
  friend bool operator<(const Block& one, const Block& other) noexcept {
    return std::tie(one.slab->tier, one.bytes, one.slab->serial, one.offset) <
           std::tie(other.slab->tier, other.bytes, other.slab->serial, other.offset);
  }
};

/// The blocks that one stream has freed. They are pending: the stream may use them again at once,
/// but its queued work may still touch them. Neighbours in one lane are always merged.
struct Lane {
  boost::intrusive::multiset<Block, boost::intrusive::constant_time_size<false>> free;
  std::size_t users = 0;  ///< the blocks that it took and has not given back
};

class Heap {
 public:
  struct Request {
    Lane& lane;
    std::uint64_t bytes;
    std::uint64_t room;  ///< what is left for new slabs
  };

  enum class Reach : std::uint8_t {
    near,     ///< the lane's own blocks and settled ones, as far as slab_rules.hpp likes
    anywhere  ///< other tiers, and other lanes' blocks too unless the settled lane asks
  };

  explicit Heap(std::uint64_t alignment) : alignment_(std::max(alignment, least_alignment)) {}

  /// The lane of blocks that nothing touches, which anyone may take.
  [[nodiscard]] Lane& settled() noexcept { return settled_; }
  [[nodiscard]] bool is_settled(const Lane* lane) const noexcept { return lane == &settled_; }
  [[nodiscard]] std::uint64_t padded(std::uint64_t bytes) const noexcept {
    return (bytes + alignment_ - 1) & ~(alignment_ - 1);
  }
  [[nodiscard]] std::uint64_t used_bytes() const noexcept { return used_bytes_; }
  [[nodiscard]] std::uint64_t idle_bytes() const noexcept { return idle_bytes_; }

  /// The best block in Reach::near, or null. Logarithmic.
  [[nodiscard]] Block* take(const Request& request);
  /// The best run of neighbouring blocks, whatever their lanes, or null. Linear in the blocks.
  /// `borrow` is shown each block of another lane before it is taken.
  [[nodiscard]] Block* gather(const Request& request, Reach reach,
                              const std::function<void(const Block&)>& borrow);
  [[nodiscard]] Growth plan(std::uint64_t bytes, std::uint64_t room,
                            std::uint64_t max_allocation) const;
  /// Adds a slab, and takes the first block of it.
  [[nodiscard]] Block& add(std::shared_ptr<backend::Memory> memory, const Growth& growth,
                           const Request& request);
  /// Adds one of Tier::kept, which never counts as idle until `stop_keeping`.
  void keep(std::shared_ptr<backend::Memory> memory, std::uint64_t bytes);
  void stop_keeping() noexcept;
  void give_back(Block& block, Lane& to, std::uint64_t now) noexcept;

  /// Moves to the settled lane what this one freed before that time.
  void settle(Lane& lane, std::uint64_t time) noexcept;
  /// Takes out idle, settled slabs: enough for that many bytes if there are, and little more.
  [[nodiscard]] std::list<Slab> remove_idle(std::uint64_t bytes) noexcept;
  /// The same for Growth::surplus.
  [[nodiscard]] std::list<Slab> remove_surplus(std::uint64_t bytes) noexcept;

 private:
  [[nodiscard]] bool suits(const Slab& slab, const Request& request, Reach reach) const noexcept;
  [[nodiscard]] bool is_removable(const Slab& slab) const noexcept;
  [[nodiscard]] Block* best_in(Lane& lane, Tier tier, const Request& request) const noexcept;
  [[nodiscard]] Block* best_of(Tier tier, const Request& request) noexcept;
  std::list<Slab> remove(std::uint64_t bytes, bool only_singles) noexcept;
  Block& add_slab(Slab added);
  Block& carve(Block& first, const Request& request) noexcept;
  void enlist(Block& block) noexcept;
  void absorb_next(Block& block) noexcept;
  void stock_spares(std::size_t count);
  Block& from_spares() noexcept;
  void to_spares(Block& block) noexcept;

  std::uint64_t alignment_;
  std::deque<Block> records_;
  Block* spares_ = nullptr;  // records not in use, chained by `after`
  std::size_t spare_count_ = 0;
  Lane settled_;
  std::list<Slab> slabs_;
  std::uint64_t slabs_added_ = 0;
  std::uint64_t idle_bytes_ = 0;
  std::uint64_t used_bytes_ = 0;
  std::uint64_t peak_bytes_ = 0;  // these two start again when idle slabs are asked for
  std::uint64_t shed_bytes_ = 0;
};

}  // namespace hoist::memory
