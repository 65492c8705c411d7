#pragma once

#include <utility>

namespace hoist {

/// Notes, for a scope, that this thread is doing work that others wait for: a stream's or a
/// scheduler's. Code that would block can then tell when it would be waiting for itself.
class ThreadRole {
 public:
  explicit ThreadRole(const void* served) noexcept : outer_(std::exchange(current, served)) {}
  ThreadRole(const ThreadRole&) = delete;
  ThreadRole& operator=(const ThreadRole&) = delete;
  ~ThreadRole() { current = outer_; }

  /// Null on the application's own threads.
  static const void* served() noexcept { return current; }

 private:
  static inline thread_local const void* current = nullptr;
  const void* outer_;
};

}  // namespace hoist
