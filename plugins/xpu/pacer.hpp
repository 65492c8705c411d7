#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "xpu/events.hpp"

namespace hoist::xpu {

class Stream;

/// Keeps a stream busy for given times. A kernel has no portable clock to spin on, so the stream
/// waits for an event, which a thread signals that long after the stream got there.
class Pacer {
 public:
  Pacer(Gpu& gpu, Stream& stream);

  void hold(std::chrono::nanoseconds duration);

 private:
  using Clock = std::chrono::steady_clock;

  struct Hold {
    std::uint64_t from_tick;
    std::chrono::nanoseconds duration;
    ze_event_handle_t event;
  };
  struct Used {
    std::unique_ptr<Event> event;
    std::uint64_t until_tick;
  };

  std::unique_ptr<Event> free_event();
  void serve(const std::stop_token& stop);

  Gpu& gpu_;
  Stream& stream_;

  std::mutex queueing_;  // guards events_ and used_, and keeps holds in the order of their ticks
  EventSource events_;
  std::deque<Used> used_;

  std::mutex mutex_;  // guards holds_; no other lock is taken under it
  std::condition_variable_any added_;
  std::deque<Hold> holds_;
  std::jthread thread_;
};

}  // namespace hoist::xpu
