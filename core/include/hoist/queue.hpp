#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <utility>

#include "hoist/export.hpp"
#include "hoist/operation.hpp"

namespace hoist {

namespace schedule {
class Scheduler;
struct Target;
}  // namespace schedule

struct QueueStatus {
  std::size_t length = 0;   ///< functions submitted that have not started, ready or not
  std::size_t running = 0;  ///< on a host thread, or handed to the device
  /// Copies and loads to or from the device that have not ended. A backend's is its devices' sum.
  std::size_t pending_transfers = 0;
  bool paused = false;
  /// Not paused, and with no function running or ready. A backend is if any of its devices is.
  bool available = false;
  /// When an operation last started or finished there; now while a function is running.
  std::chrono::steady_clock::time_point last_activity{};
};

/// The operations of one device, of all the devices of a backend, or of the host's threads. A copy
/// belongs to the devices at its ends. Any thread may use a queue.
class HOIST_API Queue {
 public:
  [[nodiscard]] QueueStatus status() const;

  /// Cancels the functions and copies that have not started, and returns how many they were.
  std::size_t clear() const;  // NOLINT(modernize-use-nodiscard): callers need not care

  /// Nothing more starts until `resume`; on a device, no part of a transfer either. Work that is
  /// queued directly on a stream is not affected.
  void pause() const;
  void resume() const;

  /// Ends as soon as the queue is available, so that others can depend on that.
  [[nodiscard]] Operation available() const;
  /// Ends when all that the queue holds now has. Their errors stay their own.
  [[nodiscard]] Operation drained() const;

 private:
  friend struct Access;
  Queue(std::shared_ptr<schedule::Scheduler> scheduler, schedule::Target* target) noexcept
      : scheduler_(std::move(scheduler)), target_(target) {}
  HOIST_LOCAL void set_paused(bool paused) const;

  std::shared_ptr<schedule::Scheduler> scheduler_;
  schedule::Target* target_;
};

}  // namespace hoist
