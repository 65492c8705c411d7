#include "xpu/pacer.hpp"

#include <utility>

#include "xpu/stream.hpp"

namespace hoist::xpu {

Pacer::Pacer(Gpu& gpu, Stream& stream)
    : gpu_(gpu),
      stream_(stream),
      events_(gpu),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {}

std::unique_ptr<Event> Pacer::free_event() {
  if (used_.empty() || stream_.wait(0, {}) < used_.front().until_tick) return events_.create();
  auto event = std::move(used_.front().event);
  used_.pop_front();
  event->reset();
  return event;
}

void Pacer::hold(std::chrono::nanoseconds duration) {
  const std::lock_guard queueing(queueing_);
  const std::uint64_t tick = stream_.mark();
  auto event = free_event();
  Used& used = used_.emplace_back(Used{std::move(event), UINT64_MAX});
  // The signal is arranged first, so that no failure leaves the stream waiting for ever.
  {
    const std::lock_guard lock(mutex_);
    holds_.push_back({tick, duration, used.event->handle()});
  }
  added_.notify_one();
  stream_.await(*used.event);
  used.until_tick = stream_.mark();
}

void Pacer::serve(const std::stop_token& stop) {
  // Noticing the stream and waking from sleep both come late. A hold that follows another so
  // closely counts from when that one was due to end, so that the sum is right.
  constexpr auto most_credit = std::chrono::microseconds(300);
  Clock::time_point end;
  std::unique_lock lock(mutex_);
  while (added_.wait(lock, stop, [&] { return !holds_.empty(); })) {
    const Hold hold = holds_.front();
    holds_.pop_front();
    lock.unlock();
    hoist_message ignored;  // the stream's own waiters report a failure
    plugin::guard(&ignored, [&] {
      stream_.wait(hold.from_tick, std::chrono::nanoseconds::max());
      const Clock::time_point now = Clock::now();
      end = (now - end < most_credit ? end : now) + hold.duration;
      std::this_thread::sleep_until(end);
    });
    gpu_.api.event_signal.attempt(hold.event);
    lock.lock();
  }
}

}  // namespace hoist::xpu
