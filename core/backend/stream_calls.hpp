// The host functions that a stream has been given.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>

#include "backend/stream.hpp"

namespace hoist::backend {

/// Shared with each function, which a stuck device may come to after the stream is gone.
struct Stream::Calls {
  explicit Calls(const Device& its_device) : device(its_device) {}

  void add();
  /// Whether the function that the stream has come to is still wanted.
  [[nodiscard]] bool begin();
  void end(bool has_begun, std::exception_ptr error) noexcept;
  /// Returns when none is running, and none ever will.
  void await_all() noexcept;
  /// Counts those that have ended. Empty while one runs.
  [[nodiscard]] Vigil::Pulse pulse();
  /// Throws the first error since the last call.
  void report();

  const Device& device;
  std::mutex mutex;  // guards all below
  std::condition_variable ended;
  std::size_t pending = 0;
  std::size_t running = 0;
  std::uint64_t ended_count = 0;
  std::exception_ptr first_error;
};

}  // namespace hoist::backend
