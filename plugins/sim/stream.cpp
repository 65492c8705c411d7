#include "stream.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "hoist/plugin/rows.hpp"
#include "memory.hpp"

namespace hoist::sim {
namespace {

void spoil(void* to, hoist_rows rows) {
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    std::memset(static_cast<std::byte*>(to) + row * rows.to_pitch, poison_byte, rows.bytes);
  }
}

}  // namespace

Stream::Stream(Hardware& hardware, std::uint64_t seed) : hardware_(hardware), random_(seed) {
  queue_.push([] { prctl(PR_SET_TIMERSLACK, 1); });  // sleeps end 50 us late otherwise
}

Clock::time_point Stream::start_of(Clock::time_point queued) {
  std::uniform_int_distribution<std::int64_t> jitter(0, hardware_.options.jitter.count());
  return std::max(deadline_, queued) + std::chrono::nanoseconds(jitter(random_));
}

std::uint64_t Stream::mark() {
  hardware_.enter("mark");
  const std::lock_guard marking(mark_mutex_);
  queue_.push([this, tick = ++marks_] {
    hardware_.throw_if_lost();
    const std::lock_guard lock(history_->mutex);
    history_->ticks[tick % history_->ticks.size()] = {tick, deadline_};
  });
  return queue_.mark();
}

std::uint64_t Stream::wait(std::uint64_t tick, std::chrono::nanoseconds timeout) {
  hardware_.enter("wait");
  return queue_.wait(tick, timeout);
}

void Stream::follow(plugin::Stream& leader, std::uint64_t tick) {
  hardware_.enter("follow");
  const auto& ahead = static_cast<Stream&>(leader);
  queue_.follow(ahead.queue_, tick);
  queue_.push([this, history = ahead.history_, tick] {
    const std::lock_guard lock(history->mutex);
    const auto& [recorded, deadline] = history->ticks[tick % history->ticks.size()];
    if (recorded == tick) deadline_ = std::max(deadline_, deadline);
  });
}

// The target is spoilt as the copy starts and filled only as it ends, so a reader that is early or
// late by any margin sees poison.
void Stream::write(Link& link, void* to, hoist_rows rows, std::function<void()> fill) {
  queue_.push([this, &link, to, rows, fill = std::move(fill), queued = Clock::now()] {
    hardware_.enter("transfer");
    deadline_ = link.book(start_of(queued), rows.count * rows.bytes);
    if (hardware_.options.poison) hardware_.access([&] { spoil(to, rows); });
    hardware_.sleep_until(deadline_);
    hardware_.access(fill);
  });
}

void Stream::modify(std::uint64_t bytes, std::function<void()> change) {
  queue_.push([this, bytes, change = std::move(change), queued = Clock::now()] {
    hardware_.enter("transfer");
    deadline_ = hardware_.internal.book(start_of(queued), bytes);
    hardware_.sleep_until(deadline_);
    hardware_.access(change);
  });
}

void Stream::copy(Link& link, void* to, const void* from, hoist_rows rows) {
  hardware_.enter("copy");
  write(link, to, rows, [=] { plugin::copy_rows(to, from, rows); });
}

// As real drivers may, so that a host which forgets to pin loses its overlap here too.
void Stream::block_unless_pinned(const void* host, std::uint64_t bytes) {
  if (hardware_.pinned.covers(host, bytes)) return;
  std::unique_lock marking(mark_mutex_);
  ++marks_;
  const std::uint64_t tick = queue_.mark();
  marking.unlock();
  while (queue_.wait(tick, std::chrono::hours(1)) < tick) {
  }
}

void Stream::rows_to_device(hoist_place to, const void* from, hoist_rows rows) {
  copy(hardware_.upload, Heap::checked(to, plugin::to_extent(rows)), from, rows);
  block_unless_pinned(from, plugin::from_extent(rows));
}

void Stream::rows_to_host(void* to, hoist_place from, hoist_rows rows) {
  copy(hardware_.download, to, Heap::checked(from, plugin::from_extent(rows)), rows);
  block_unless_pinned(to, plugin::to_extent(rows));
}

void Stream::rows_on_device(hoist_place to, hoist_place from, hoist_rows rows) {
  copy(hardware_.internal, Heap::checked(to, plugin::to_extent(rows)),
       Heap::checked(from, plugin::from_extent(rows)), rows);
}

void Stream::copy_from_peer(hoist_place to, hoist_place from, std::uint64_t bytes) {
  hardware_.enter("copy");
  std::byte* target = Heap::checked(to, bytes);
  const std::byte* source = Heap::checked(from, bytes);
  const bool corrupt = hardware_.options.peer == PeerMode::corrupt;
  write(hardware_.internal, target, one_row(bytes), [=] {
    std::memcpy(target, source, bytes);
    if (corrupt) std::transform(target, target + bytes, target, [](std::byte b) { return ~b; });
  });
}

void Stream::call(plugin::HostCall::Function function, void* argument) {
  hardware_.enter("call");
  queue_.push(
      [this, function, argument, queued = Clock::now()] {
        try {
          hardware_.sleep_until(start_of(queued));
        } catch (...) {
          function(argument, 0);
          throw;
        }
        function(argument, 1);
        deadline_ = Clock::now();
      },
      [=] { function(argument, 0); });
}

void Stream::occupy(std::chrono::nanoseconds duration) {
  hardware_.enter("call");
  queue_.push([this, duration, queued = Clock::now()] {
    deadline_ = start_of(queued) + std::chrono::round<Clock::duration>(duration / hardware_.speed);
    hardware_.sleep_until(deadline_);
  });
}

std::shared_ptr<const Clock::time_point> Stream::record_time() {
  hardware_.enter("timestamp");
  auto time = std::make_shared<Clock::time_point>();
  queue_.push([this, time, queued = Clock::now()] { *time = std::max(deadline_, queued); });
  return time;
}

}  // namespace hoist::sim
