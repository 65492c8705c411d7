#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "backend/stream.hpp"
#include "base/fork.hpp"
#include "hoist/buffer.hpp"
#include "memory/budget.hpp"
#include "memory/heap.hpp"

namespace hoist::memory {

/// Keeps a heap in step with the streams that use it. A free only notes its stream's clock; the
/// stream is marked and asked when someone else wants the memory. It lives until it has been closed
/// and its last buffer has gone.
class BlockCache final : public Budget::Cache, public std::enable_shared_from_this<BlockCache> {
 public:
  using StreamPtr = std::shared_ptr<backend::Stream>;

  /// Destroys the last copy of a buffer.
  struct Free {
    BlockCache* cache;
    Block* block;

    void operator()(const void*) const noexcept { cache->free(*block); }
  };

  struct Activity {
    std::uint64_t bytes;
    std::uint64_t peak;
  };

  BlockCache(std::shared_ptr<Budget> budget, std::uint64_t alignment)
      : budget_(std::move(budget)), heap_(alignment) {}

  // The three ways to a buffer, as in Heap. Without a stream, it is one that nothing touches.

  [[nodiscard]] std::optional<Buffer> take(std::uint64_t bytes, const StreamPtr& stream);
  /// Makes the stream wait for those whose pending blocks it gets.
  [[nodiscard]] std::optional<Buffer> gather(std::uint64_t bytes, const StreamPtr& stream,
                                             Heap::Reach reach);
  [[nodiscard]] Buffer add(std::shared_ptr<backend::Memory> slab, const Growth& growth,
                           std::uint64_t bytes, const StreamPtr& stream);
  /// Adds a slab for any buffer, which stays until `close`.
  void keep(std::shared_ptr<backend::Memory> slab, std::uint64_t bytes);
  /// Decides on the next slab, and gives back those that it replaces.
  [[nodiscard]] Growth prepare_growth(std::uint64_t bytes, std::uint64_t max_allocation);

  /// Settles the frees that their streams have passed, or waits and settles all.
  void catch_up(Wait wait);
  [[nodiscard]] std::uint64_t releasable() noexcept override;
  std::uint64_t release(std::uint64_t bytes, Wait wait) override;
  /// Lets go of the streams, and from now on of every slab that falls idle.
  void close();

  /// Buffers that a stream retains are pending frees too, so `catch_up` has to know every stream.
  void watch(const StreamPtr& stream);
  /// The stream that a block in use was allocated for, or null.
  [[nodiscard]] StreamPtr stream_of(const Block& block) const;

  /// Counts a slab that is in use elsewhere, so that there is one peak for the device.
  void count_outside(std::int64_t bytes) noexcept;
  [[nodiscard]] Activity activity();

 private:
  struct StreamLane : Lane {
    StreamPtr stream;               ///< null once closed
    std::uint64_t last_free = 0;    ///< by Stream::marks_begun
    backend::Stream::Mark awaited;  ///< an older mark, since a busy stream never passes its latest
  };
  struct Backlog {
    StreamPtr stream;
    std::uint64_t last_free;
    backend::Stream::Mark awaited;
  };

  [[nodiscard]] std::unique_lock<std::mutex> lock_heap() noexcept;
  void unpark() noexcept;
  [[nodiscard]] StreamLane* find_lane(const StreamPtr& stream) noexcept;
  [[nodiscard]] Lane& lane_for(const StreamPtr& stream);
  [[nodiscard]] Buffer hand_out(Block& block, std::uint64_t bytes,
                                std::unique_lock<std::mutex>& lock);
  void free(Block& block) noexcept;
  [[nodiscard]] std::shared_ptr<BlockCache> self_if_done() noexcept;
  void catch_up(const Backlog& backlog, Wait wait);
  void await_retained();
  void drop_empty_lanes();

  std::shared_ptr<Budget> budget_;
  Birthplace birthplace_;  // the child of a fork frees nothing, since it may inherit a held lock

  mutable std::mutex mutex_;  // guards all below; never held during a call to the driver
  Heap heap_;
  // Held for all buffers at once, which spares each of them two atomic operations.
  std::shared_ptr<BlockCache> self_;
  // The block freed last, which the heap hears of only if the next call does not want it back.
  Block* parked_ = nullptr;
  std::list<StreamLane> lanes_;
  std::vector<std::weak_ptr<backend::Stream>> watched_;
  std::uint64_t outside_bytes_ = 0;
  std::uint64_t peak_active_bytes_ = 0;
  bool is_closed_ = false;
};

}  // namespace hoist::memory
