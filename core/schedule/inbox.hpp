#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hoist/operation.hpp"
#include "schedule/node.hpp"
#include "schedule/spin.hpp"

namespace hoist::schedule {

/// Starts to bring a node, and the counts in front of it, from another processor's cache.
void prefetch(const NodePtr& node) noexcept;
/// How many nodes ahead that has to be, to be in time.
inline constexpr std::size_t prefetch_distance = 8;

/// Where a flood of host operations gathers, to enter the graph in batches. Between two batches the
/// submitter touches nothing that a worker does, so both run at the speed of their own cache.
class alignas(64) Inbox {
 public:
  /// A batch of this many still fits a processor's own cache.
  static constexpr std::size_t capacity = 2048;

  struct Batch {
    struct Entry {
      NodePtr node;
      std::size_t leaders;  ///< how many of the batch's are its own
    };
    std::vector<Entry> entries;
    std::vector<NodePtr> leaders;
  };

  [[nodiscard]] std::uint64_t next_id() noexcept { return ++last_id_; }

  [[nodiscard]] bool is_open() const noexcept { return is_open_.load(std::memory_order_relaxed); }
  void open();
  void close();

  /// False if it is closed. The application's own threads wait while it is full.
  bool offer(const NodePtr& node, std::span<const Operation> after);
  /// Swaps what has gathered for an empty batch. Takes `retired` for submitters to let go of, since
  /// memory is reused soonest by the thread that frees it.
  void exchange(Batch& batch, std::vector<NodePtr>& retired);

 private:
  std::atomic<std::uint64_t> last_id_{0};

  BackoffMutex mutex_;  // guards all below; taken after the scheduler's
  std::atomic<bool> is_open_{false};
  Batch gathered_;
  std::vector<NodePtr> retired_;
};

}  // namespace hoist::schedule
