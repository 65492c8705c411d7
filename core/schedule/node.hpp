#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <vector>

#include "backend/stream.hpp"
#include "hoist/operation.hpp"

namespace hoist::schedule {

class ReadyQueue;
class Scheduler;
struct Node;
using NodePtr = std::shared_ptr<Node>;

/// Where a device operation is being issued.
struct Site {
  const std::shared_ptr<backend::Stream>& stream;
  unsigned index;  ///< among its device's streams of that purpose
};

/// An operation as the scheduler sees it. Guarded by the scheduler's mutex, except that `state` may
/// be read without it, and so may `error` once it has ended.
struct Node {
  struct Edge {
    NodePtr dependent;
    bool met;
  };

  std::shared_ptr<Scheduler> scheduler;
  std::uint64_t id = 0;
  std::uint64_t turn = 0;  ///< its place among equal priorities; a part has that of its whole
  std::atomic<std::uint8_t> priority = 0;
  std::atomic<OperationState> state{OperationState::waiting};
  /// Its outcome is fixed, and it ends as soon as its work has been destroyed.
  bool concluded = false;

  /// Null for a barrier, which has nothing to run.
  ReadyQueue* queue = nullptr;
  /// Given null on the host. What it captures outlives what it queues, and is gone by the end.
  std::function<void(const Site*)> work;
  /// A dependency in the same domain is met once it is issued; any other, once it has ended.
  backend::Domain domain;
  /// Until it is issued, the points that it must follow; then, those that others must.
  std::vector<backend::Fence> fences;

  std::uint32_t unmet = 1;    ///< dependencies not met, plus one while more may be added
  std::uint32_t unended = 1;  ///< dependencies not ended, plus one for its own work
  std::vector<Edge> dependents;

  std::exception_ptr error;
  bool cancelled = false;  ///< the error is a cancellation

  [[nodiscard]] bool has_ended() const noexcept { return state >= OperationState::done; }
};

}  // namespace hoist::schedule
