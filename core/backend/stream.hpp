#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "backend/device.hpp"
#include "hoist/device_info.hpp"

namespace hoist::backend {

class Stream;
struct Decoding;
struct LowRankUpdate;

/// A point on a stream's timeline.
struct Fence {
  std::shared_ptr<Stream> stream;
  std::uint64_t tick = 0;
};

class Stream {
 public:
  enum class Purpose : std::uint8_t {
    compute = HOIST_STREAM_COMPUTE,
    transfer = HOIST_STREAM_TRANSFER
  };

  struct Mark {
    std::uint64_t number = 0;  ///< in the order begun
    std::uint64_t tick = 0;
  };

  /// Whether this thread is inside a function given to `run`, behind which any stream may be held.
  static bool is_calling() noexcept;

  Stream(std::shared_ptr<const Device> device, Purpose purpose);
  /// Wraps the application's own stream, which stays the application's.
  Stream(std::shared_ptr<const Device> device, hoist_native native);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  [[nodiscard]] const Device& device() const noexcept { return *device_; }
  [[nodiscard]] Native native() const noexcept;
  /// Among its device's: "compute" for the first, then "stream 2" or "transfer 1".
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// Queues work through a hook that takes a device and a stream.
  template <class Hook, class... Args>
  void queue(std::string_view action, Hook hook, Args... args) {
    refuse_if_closed();
    device_->call(action, hook, handle_, args...);
  }
  void run(std::function<void()> function);
  /// These two (builtin.hpp) keep their buffers alive until they have run.
  void add_low_rank(const LowRankUpdate& update);
  void decode(const Decoding& decoding);
  void follow(const Fence& fence);
  /// Keeps objects alive until all that is queued now has finished, and returns that tick.
  std::uint64_t retain(std::vector<std::shared_ptr<const void>> objects);

  /// Waits until all that `retain` holds now has been let go, unless the stream has failed.
  void await_retained() noexcept;

  std::uint64_t mark();
  /// A clock that costs no call: a mark with a higher number covers all that is queued now.
  [[nodiscard]] std::uint64_t marks_begun() const noexcept { return marks_begun_; }
  /// The latest mark if its number is higher than this one, and else a new mark.
  Mark mark_after(std::uint64_t number);
  /// Only asks, and releases nothing, so it may be called under any lock. Throws if the stream
  /// failed first.
  [[nodiscard]] bool has_reached(std::uint64_t tick, std::chrono::nanoseconds patience = {}) const;
  /// Returns a reached tick, at least this one. Throws if the stream failed first.
  std::uint64_t wait(std::uint64_t tick);
  /// Waits for all that is queued, and throws what a function given to `run` has thrown.
  void synchronize();
  /// Waits until nothing queued can touch memory any more, whether or not the stream has failed.
  void drain() noexcept;
  /// Refuses new work from now on.
  void close() noexcept { closed_ = true; }
  void refuse_if_closed() const;

 private:
  struct Call;
  struct Retained {
    std::uint64_t tick;
    std::vector<std::shared_ptr<const void>> objects;
  };

  [[nodiscard]] std::uint64_t progress(std::uint64_t tick, std::chrono::nanoseconds timeout) const;
  std::uint64_t wait_for(std::uint64_t tick, std::chrono::nanoseconds timeout);
  void await_calls() noexcept;
  void end_call(std::exception_ptr error) noexcept;
  void release_until(std::uint64_t tick);

  std::shared_ptr<const Device> device_;
  std::string name_;
  hoist_stream* handle_ = nullptr;
  hoist_native native_{};
  std::atomic<bool> closed_{false};
  std::atomic<std::uint64_t> marks_begun_{0};

  std::mutex mutex_;  // guards all below
  std::condition_variable call_ended_;
  std::size_t pending_calls_ = 0;
  std::exception_ptr call_error_;
  std::deque<Retained> retained_;
  Mark latest_mark_;
};

}  // namespace hoist::backend
