#include "backend/stream.hpp"

#include <algorithm>
#include <utility>

#include "backend/stream_calls.hpp"
#include "backend/stream_name.hpp"
#include "base/fail.hpp"
#include "base/thread_role.hpp"

namespace hoist::backend {
namespace {

std::string name_stream(const Device& device, Stream::Purpose purpose) {
  const auto raw = static_cast<std::uint32_t>(purpose);
  return stream_name(raw, device.number_stream(raw));
}

}  // namespace

Stream::Stream(std::shared_ptr<const Device> device, Purpose purpose)
    : device_(std::move(device)),
      purpose_(purpose),
      name_(name_stream(*device_, purpose)),
      calls_(std::make_shared<Calls>(*device_)) {
  device_->call("create a stream", device_->table().stream_create,
                static_cast<std::uint32_t>(purpose), &timeline().handle, &native_);
}

Stream::Stream(std::shared_ptr<const Device> device, hoist_native native)
    : device_(std::move(device)),
      name_(name_stream(*device_, Purpose::compute)),
      calls_(std::make_shared<Calls>(*device_)),
      native_(native) {
  device_->call("import a stream", device_->groups().import.stream_import, native,
                &timeline().handle);
}

Stream::~Stream() {
  for (; timelines_; timelines_ = std::move(timelines_->failed)) {
    device_->release(device_->table().stream_destroy, timelines_->handle);
  }
}

Stream::Timeline& Stream::timeline_of(std::uint64_t tick) const noexcept {
  Timeline* line = &timeline();
  while (tick < line->origin) line = line->failed.get();
  return *line;
}

/// Null if it would have another native handle than the application knows.
hoist_stream* Stream::successor() const {
  hoist_stream* handle = nullptr;
  if (native_.kind != HOIST_NATIVE_NONE && device_->capabilities().import) {
    device_->call("import a stream", device_->groups().import.stream_import, native_, &handle);
    return handle;
  }
  hoist_native native{};
  device_->call("create a stream", device_->table().stream_create,
                static_cast<std::uint32_t>(purpose_), &handle, &native);
  if (purpose_ == Purpose::transfer || native.value == native_.value) return handle;
  device_->release(device_->table().stream_destroy, handle);
  return nullptr;
}

void Stream::renew() noexcept try {
  // More than the marks that other threads may be making on the failed timeline.
  constexpr std::uint64_t margin = std::uint64_t{1} << 32;
  if (!timeline().has_failed || device_->is_lost()) return;
  const std::lock_guard lock(mutex_);
  if (!timeline().has_failed) return;
  auto next = std::make_unique<Timeline>();
  next->handle = successor();
  if (next->handle == nullptr) return;
  next->origin = std::max(timeline().origin, latest_mark_.tick) + margin;
  next->failed = std::move(timelines_);
  timelines_ = std::move(next);
  current_ = timelines_.get();
  leaders_.clear();
} catch (const std::exception&) {
  return;  // its users hear of the first failure again
}

Native Stream::native() const noexcept {
  return {static_cast<NativeKind>(native_.kind), native_.value, 0};
}

void Stream::refuse_if_closed() const {
  device_->birthplace().refuse_if_inherited();
  if (closed_) fail(ErrorCode::cancelled, "{}: its runtime has been destroyed", device_->id());
}

void Stream::follow(const Fence& fence) {
  const Stream& leader = *fence.stream;
  if (&leader == this) return;
  // A failure that is known already is thrown, so that it does not fail this stream too.
  const Timeline& theirs = leader.timeline_of(fence.tick);
  leader.device_->refuse_if_lost();
  if (theirs.has_failed && leader.has_reached(fence.tick)) return;
  queue("wait for another stream", device_->table().stream_follow, theirs.handle,
        fence.tick - theirs.origin);

  const std::lock_guard lock(mutex_);
  for (Leader& known : leaders_) {
    if (known.stream.owner_before(fence.stream) || fence.stream.owner_before(known.stream)) {
      continue;
    }
    known.tick = std::max(known.tick, fence.tick);
    return;
  }
  std::erase_if(leaders_, [](const Leader& known) { return known.stream.expired(); });
  leaders_.push_back({fence.stream, fence.tick});
}

std::uint64_t Stream::retain(std::vector<std::shared_ptr<const void>> objects) {
  std::uint64_t tick = 0;
  try {
    tick = mark();
  } catch (...) {
    drain();
    throw;
  }
  {
    const std::lock_guard lock(mutex_);
    retained_.push_back({tick, std::move(objects)});
  }
  wait_for(tick, {});
  return tick;
}

void Stream::release_until(std::uint64_t tick) {
  std::vector<Retained> finished;  // freed after the lock, since freeing may block
  const std::lock_guard lock(mutex_);
  while (!retained_.empty() && retained_.front().tick <= tick) {
    finished.push_back(std::move(retained_.front()));
    retained_.pop_front();
  }
}

void Stream::await_retained() noexcept try {
  std::unique_lock lock(mutex_);
  const std::uint64_t tick = retained_.empty() ? 0 : retained_.back().tick;
  lock.unlock();
  wait(tick);
} catch (const std::exception&) {
  drain();
}

std::uint64_t Stream::mark() {
  Mark made{++marks_begun_, 0};
  const Timeline& line = timeline();
  device_->call("mark a stream", device_->table().stream_mark, line.handle, &made.tick);
  made.tick += line.origin;
  const std::lock_guard lock(mutex_);
  if (made.number > latest_mark_.number) latest_mark_ = made;
  return made.tick;
}

Stream::Mark Stream::mark_after(std::uint64_t number) {
  std::unique_lock lock(mutex_);
  if (latest_mark_.number <= number) {
    lock.unlock();
    mark();
    lock.lock();
  }
  return latest_mark_;
}

// A stream that has failed fails every wait. If a second wait succeeds, the first call alone has
// failed, and the work is still under way.
std::uint64_t Stream::progress(std::uint64_t tick, std::chrono::nanoseconds timeout) const {
  Timeline& line = timeline_of(tick);
  for (bool has_asked = false;; has_asked = true) {
    try {
      std::uint64_t reached = 0;
      device_->call("finish queued work", device_->table().stream_wait, line.handle,
                    tick - line.origin, static_cast<std::uint64_t>(timeout.count()), &reached);
      return line.origin + reached;
    } catch (const Error&) {
      if (!has_asked && !device_->is_lost() && !line.has_failed) continue;
      line.has_failed = true;
      throw;
    }
  }
}

bool Stream::has_reached(std::uint64_t tick, std::chrono::nanoseconds patience) const {
  return progress(tick, patience) >= tick;
}

std::uint64_t Stream::wait_for(std::uint64_t tick, std::chrono::nanoseconds timeout) {
  const std::uint64_t reached = progress(tick, timeout);
  release_until(reached);
  return reached;
}

/// A stream lives as long as it, or one that it is waiting for, gets on.
Vigil::Pulse Stream::pulse() const {
  std::uint64_t sum = 0;
  std::vector<std::shared_ptr<const Stream>> awaited;
  const auto look_at = [&](const Stream& stream, std::uint64_t tick) {
    try {
      const std::uint64_t reached = stream.progress(tick, {});
      sum += std::min(reached, tick);
      return reached < tick;
    } catch (const Error&) {
      return false;  // whoever waits for it hears of that
    }
  };
  std::unique_lock lock(mutex_);
  const std::uint64_t latest = latest_mark_.tick;
  lock.unlock();
  look_at(*this, latest);

  for (std::size_t next = 0; next <= awaited.size(); ++next) {
    const Stream& stream = next == 0 ? *this : *awaited[next - 1];
    const Vigil::Pulse calls = stream.calls_->pulse();
    if (!calls) return std::nullopt;
    sum += *calls;
    lock = std::unique_lock(stream.mutex_);
    const std::vector<Leader> leaders = stream.leaders_;
    lock.unlock();
    for (const auto& [known, tick] : leaders) {
      std::shared_ptr<const Stream> leader = known.lock();
      if (!leader || leader.get() == this || std::ranges::count(awaited, leader) > 0) continue;
      if (look_at(*leader, tick)) awaited.push_back(std::move(leader));
    }
  }
  return sum;
}

void Stream::keep_vigil(Vigil& vigil) const {
  if (device_->is_stuck()) device_->refuse_if_lost();
  if (device_->timeout() == Seconds{}) return;
  if (vigil.has_expired(pulse(), Vigil::Clock::now())) device_->give_up_on(name_);
}

// After a failure the application will unwind, so its functions must have returned by then.
std::uint64_t Stream::wait(std::uint64_t tick) try {
  if (tick == 0) return 0;
  for (Vigil vigil(device_->timeout());; keep_vigil(vigil)) {
    if (const std::uint64_t reached = wait_for(tick, vigil.interval()); reached >= tick) {
      return reached;
    }
  }
} catch (...) {
  // Before a renewal they have returned, and later ones may be waiting for this thread.
  if (tick >= generation()) calls_->await_all();
  release_until(tick);
  throw;
}

void Stream::refuse_wait_for_caller() const {
  if (ThreadRole::served() == this) {
    fail(ErrorCode::invalid_argument, "{}: a function cannot wait for the stream that runs it",
         device_->id());
  }
  if (!is_calling()) return;
  std::unique_lock lock(mutex_);
  const std::vector<Leader> leaders = leaders_;
  lock.unlock();
  for (const auto& [known, tick] : leaders) {
    const std::shared_ptr<const Stream> leader = known.lock();
    if (leader.get() != calling() || leader->has_reached(tick)) continue;
    fail(ErrorCode::invalid_argument,
         "{}: a function cannot wait for a stream that waits for the one that runs it",
         device_->id());
  }
}

void Stream::synchronize() {
  device_->birthplace().refuse_if_inherited();
  refuse_wait_for_caller();
  try {
    wait(mark());
  } catch (...) {
    drain();
    renew();
    throw;
  }
  calls_->report();
}

void Stream::drain() noexcept {
  if (ThreadRole::served() == this || device_->birthplace().is_inherited()) return;
  Timeline& line = timeline();
  // A second try, in case the mark failed and the stream did not.
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      wait(mark());
      return;
    } catch (const std::exception&) {
      calls_->await_all();
    }
  }
  // A plugin may refuse to mark a stream that has failed.
  try {
    std::unique_lock lock(mutex_);
    const std::uint64_t latest = latest_mark_.tick;
    lock.unlock();
    wait(latest);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it has stopped either way
  }
  line.has_failed = true;
}

}  // namespace hoist::backend
