#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "backend/device_clock.hpp"
#include "base/trace/recorder.hpp"

namespace hoist::backend {

/// Tells a recorder when streams really did their work.
///
/// Spans put timestamps in their streams, and a thread reads those that have been passed. On a
/// stream without timestamps it watches ticks instead, and so sees each up to a poll late.
class Tracer {
 public:
  explicit Tracer(std::uint64_t limit_bytes);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer() { stop(); }

  [[nodiscard]] const std::shared_ptr<trace::Recorder>& recorder() const noexcept {
    return recorder_;
  }
  [[nodiscard]] bool is_on() const noexcept { return session_.load(std::memory_order_relaxed) > 0; }

  void start();
  /// Gives the streams a second to finish the spans that have been queued.
  void stop() noexcept;
  /// Records what the streams have finished by now.
  void collect() noexcept;

 private:
  friend class StreamSpan;
  struct Moment;
  using MomentPtr = std::shared_ptr<Moment>;

  /// What lies between two moments of a stream.
  struct Stretch {
    trace::Subject subject;
    std::optional<Activity> activity{};  ///< empty for a stall
    std::optional<StallCause> cause{};   ///< empty if it is yet to be found
    std::uint64_t bytes = 0;
  };

  /// Marks how far the stream has been filled, which ends `stretch` if there is a moment `from`.
  /// Null if that cannot be recorded.
  MomentPtr stamp(const std::shared_ptr<Stream>& stream, MomentPtr from, Stretch stretch) noexcept;
  void watch();
  // These need collecting_.
  void sweep();
  /// Whether the stream has passed it, or never will.
  bool settle(Moment& moment);
  void record(Moment& end);

  const std::shared_ptr<trace::Recorder> recorder_;
  std::atomic<std::uint64_t> session_{0};  // counts traces; 0 while there is none
  std::atomic<std::size_t> pending_{0};    // moments that have not been recorded
  std::atomic<std::size_t> untimed_{0};    // of those, the ones that have to be watched for

  std::mutex switching_;  // guards the next two; taken first
  std::uint64_t sessions_ = 0;
  std::thread watcher_;

  std::mutex collecting_;  // guards the next three; taken second
  std::map<const Stream*, std::deque<MomentPtr>> queued_;
  std::vector<MomentPtr> stalls_;
  std::map<const Device*, DeviceClock> clocks_;

  std::mutex mutex_;  // guards arrived_, and changes to session_
  std::condition_variable woken_;
  std::vector<MomentPtr> arrived_;
};

/// The work queued on a stream from its construction to `end`. One that is not ended, or was begun
/// while no trace ran, records nothing. Stamping a stream may free what it has finished with, so no
/// lock is held when these are called.
class StreamSpan {
 public:
  StreamSpan() = default;
  StreamSpan(Tracer& tracer, const std::shared_ptr<Stream>& stream) noexcept
      : tracer_(&tracer), start_(tracer.is_on() ? tracer.stamp(stream, nullptr, {}) : nullptr) {}

  explicit operator bool() const noexcept { return start_ != nullptr; }

  /// All that was queued so far was a stall, and the work starts here. Without a cause, the stream
  /// waited for loads that were under way.
  void end_stall(const trace::Subject& subject, std::optional<StallCause> cause);
  void end(Activity activity, const trace::Subject& subject, std::uint64_t bytes = 0);

 private:
  Tracer* tracer_ = nullptr;
  Tracer::MomentPtr start_;
};

}  // namespace hoist::backend
