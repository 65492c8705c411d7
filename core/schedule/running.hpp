#pragma once

#include <utility>

#include "schedule/hazards.hpp"
#include "schedule/node.hpp"

namespace hoist::schedule {

/// Notes, for a scope, the operation whose function this thread is in.
class Running {
 public:
  explicit Running(Node& its_node, const backend::Stream* its_stream = nullptr) noexcept
      : node(its_node), stream(its_stream), outer_(std::exchange(innermost, this)) {}
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { innermost = outer_; }

  /// Null outside any operation.
  static Running* current() noexcept { return innermost; }

  Node& node;
  const backend::Stream* const stream;  ///< the one that it is issuing to
  /// Uses of the operation's own memory by those that its function submits. These are inside it,
  /// so they wait neither for it nor for what comes after it.
  Hazards nested;

 private:
  static inline thread_local Running* innermost = nullptr;
  Running* outer_;
};

}  // namespace hoist::schedule
