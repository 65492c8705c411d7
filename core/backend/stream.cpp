#include "backend/stream.hpp"

#include <utility>

#include "base/fail.hpp"
#include "base/thread_role.hpp"

namespace hoist::backend {
namespace {

std::string name_stream(const Device& device, Stream::Purpose purpose) {
  const unsigned number = device.number_stream(static_cast<std::uint32_t>(purpose));
  if (purpose == Stream::Purpose::transfer) return fmt::format("transfer {}", number);
  return number == 1 ? "compute" : fmt::format("stream {}", number);
}

}  // namespace

struct Stream::Call {
  static inline thread_local bool is_under_way = false;

  Stream& stream;
  std::function<void()> function;

  static void invoke(void* argument, std::int32_t run) noexcept {
    std::unique_ptr<Call> call(static_cast<Call*>(argument));
    Stream& stream = call->stream;
    const ThreadRole role(&stream);
    const bool was_under_way = std::exchange(is_under_way, true);
    std::exception_ptr error;
    try {
      if (run != 0) call->function();
    } catch (...) {
      error = std::current_exception();
    }
    call.reset();
    is_under_way = was_under_way;
    stream.end_call(std::move(error));
  }
};

bool Stream::is_calling() noexcept { return Call::is_under_way; }

Stream::Stream(std::shared_ptr<const Device> device, Purpose purpose)
    : device_(std::move(device)), name_(name_stream(*device_, purpose)) {
  device_->call("create a stream", device_->table().stream_create,
                static_cast<std::uint32_t>(purpose), &handle_, &native_);
}

Stream::Stream(std::shared_ptr<const Device> device, hoist_native native)
    : device_(std::move(device)), name_(name_stream(*device_, Purpose::compute)), native_(native) {
  device_->call("import a stream", device_->groups().import.stream_import, native, &handle_);
}

Stream::~Stream() { device_->table().stream_destroy(device_->handle(), handle_); }

Native Stream::native() const noexcept {
  return {static_cast<NativeKind>(native_.kind), native_.value, 0};
}

void Stream::refuse_if_closed() const {
  device_->birthplace().refuse_if_inherited();
  if (closed_) fail(ErrorCode::cancelled, "{}: its runtime has been destroyed", device_->id());
}

void Stream::run(std::function<void()> function) {
  auto call = std::make_unique<Call>(*this, std::move(function));
  {
    const std::lock_guard lock(mutex_);
    ++pending_calls_;
  }
  try {
    queue("run a host function", device_->groups().host_call.stream_call, &Call::invoke,
          static_cast<void*>(call.get()));
  } catch (...) {
    end_call(nullptr);
    throw;
  }
  std::ignore = call.release();  // now Call::invoke's
}

void Stream::end_call(std::exception_ptr error) noexcept {
  const std::lock_guard lock(mutex_);
  if (!call_error_) call_error_ = std::move(error);
  if (--pending_calls_ == 0) call_ended_.notify_all();
}

void Stream::await_calls() noexcept {
  std::unique_lock lock(mutex_);
  call_ended_.wait(lock, [&] { return pending_calls_ == 0; });
}

void Stream::follow(const Fence& fence) {
  if (fence.stream.get() == this) return;
  queue("wait for another stream", device_->table().stream_follow, fence.stream->handle_,
        fence.tick);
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
  device_->call("mark a stream", device_->table().stream_mark, handle_, &made.tick);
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

std::uint64_t Stream::progress(std::uint64_t tick, std::chrono::nanoseconds timeout) const {
  std::uint64_t reached = 0;
  device_->call("finish queued work", device_->table().stream_wait, handle_, tick,
                static_cast<std::uint64_t>(timeout.count()), &reached);
  return reached;
}

bool Stream::has_reached(std::uint64_t tick, std::chrono::nanoseconds patience) const {
  return progress(tick, patience) >= tick;
}

std::uint64_t Stream::wait_for(std::uint64_t tick, std::chrono::nanoseconds timeout) {
  const std::uint64_t reached = progress(tick, timeout);
  release_until(reached);
  return reached;
}

// After a failure the application will unwind, so its functions must have returned by then.
std::uint64_t Stream::wait(std::uint64_t tick) try {
  std::uint64_t reached = 0;
  while (reached < tick) reached = wait_for(tick, std::chrono::seconds(1));
  return reached;
} catch (...) {
  await_calls();
  throw;
}

void Stream::synchronize() {
  device_->birthplace().refuse_if_inherited();
  if (ThreadRole::served() == this) {
    fail(ErrorCode::invalid_argument, "{}: a function cannot wait for the stream that runs it",
         device_->id());
  }
  try {
    wait(mark());
  } catch (...) {
    drain();
    throw;
  }
  const std::lock_guard lock(mutex_);
  if (call_error_) std::rethrow_exception(std::exchange(call_error_, nullptr));
}

void Stream::drain() noexcept {
  if (ThreadRole::served() == this || device_->birthplace().is_inherited()) return;
  // A second try, in case the mark failed and the stream did not.
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      wait(mark());
      return;
    } catch (const std::exception&) {
      await_calls();
    }
  }
}

}  // namespace hoist::backend
