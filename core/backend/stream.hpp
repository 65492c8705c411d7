#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "backend/device.hpp"
#include "backend/vigil.hpp"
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

/// A stream on which queued work has failed does no more work, until it is renewed.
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
  static bool is_calling() noexcept { return calling() != nullptr; }
  /// The stream that runs that function, to compare with. Null outside one.
  static const Stream* calling() noexcept;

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
    device_->call(action, hook, timeline().handle, args...);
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
  /// Returns a reached tick, at least this one. Throws if the stream failed first, and gives the
  /// device up if nothing moves for its timeout.
  std::uint64_t wait(std::uint64_t tick);
  /// For whoever waits for the stream in some other way, to call at the vigil's intervals. Throws
  /// as `wait` does.
  void keep_vigil(Vigil& vigil) const;
  /// Waits for all that is queued, and throws what a function given to `run` has thrown. If it
  /// throws a failure of the stream, which is then known to its user, it renews the stream.
  void synchronize();
  /// Waits until nothing queued can touch memory any more, whether or not the stream has failed,
  /// or until the device is stuck.
  void drain() noexcept;
  /// If a wait or `drain` has found it failed, lets it take work again, with the same native
  /// handle. Earlier ticks go on reporting the failure. It stays failed if the device does not
  /// allow that.
  void renew() noexcept;
  /// Changes with each renewal. Work that was queued across one may have been dropped.
  [[nodiscard]] std::uint64_t generation() const noexcept { return timeline().origin; }
  /// Refuses new work from now on.
  void close() noexcept { closed_ = true; }
  void refuse_if_closed() const;

 private:
  struct Call;
  struct Calls;
  /// One stream of the plugin. Our ticks are its own, counted from `origin`.
  struct Timeline {
    hoist_stream* handle = nullptr;
    std::uint64_t origin = 0;
    std::unique_ptr<Timeline> failed{};  ///< the one that it replaces
    std::atomic<bool> has_failed{false};
  };
  /// The latest tick of another stream that this one has been made to wait for.
  struct Leader {
    std::weak_ptr<const Stream> stream;
    std::uint64_t tick;
  };
  struct Retained {
    std::uint64_t tick;
    std::vector<std::shared_ptr<const void>> objects;
  };

  [[nodiscard]] Timeline& timeline() const noexcept { return *current_; }
  [[nodiscard]] Timeline& timeline_of(std::uint64_t tick) const noexcept;
  [[nodiscard]] hoist_stream* successor() const;
  [[nodiscard]] Vigil::Pulse pulse() const;
  void refuse_wait_for_caller() const;
  [[nodiscard]] std::uint64_t progress(std::uint64_t tick, std::chrono::nanoseconds timeout) const;
  std::uint64_t wait_for(std::uint64_t tick, std::chrono::nanoseconds timeout);
  void release_until(std::uint64_t tick);

  std::shared_ptr<const Device> device_;
  Purpose purpose_ = Purpose::compute;
  std::string name_;
  const std::shared_ptr<Calls> calls_;
  hoist_native native_{};
  std::atomic<bool> closed_{false};
  std::atomic<std::uint64_t> marks_begun_{0};

  mutable std::mutex mutex_;  // guards all below, though current_ is read without it
  std::unique_ptr<Timeline> timelines_ = std::make_unique<Timeline>();  // the latest first
  std::atomic<Timeline*> current_{timelines_.get()};
  std::vector<Leader> leaders_;
  std::deque<Retained> retained_;
  Mark latest_mark_;
};

}  // namespace hoist::backend
