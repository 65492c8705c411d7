#include "backend/stream_calls.hpp"

#include <chrono>
#include <tuple>
#include <utility>

#include "base/thread_role.hpp"

namespace hoist::backend {

struct Stream::Call {
  static inline thread_local const Stream* under_way = nullptr;

  const Stream* stream;
  std::shared_ptr<Calls> calls;
  std::function<void()> function;

  static void invoke(void* argument, std::int32_t run) noexcept {
    std::unique_ptr<Call> call(static_cast<Call*>(argument));
    const std::shared_ptr<Calls> calls = std::move(call->calls);
    const ThreadRole role(call->stream);
    const Stream* const outer = std::exchange(under_way, call->stream);
    const bool is_wanted = run != 0 && calls->begin();
    std::exception_ptr error;
    try {
      if (is_wanted) call->function();
    } catch (...) {
      error = std::current_exception();
    }
    call.reset();
    under_way = outer;
    calls->end(is_wanted, std::move(error));
  }
};

const Stream* Stream::calling() noexcept { return Call::under_way; }

void Stream::run(std::function<void()> function) {
  auto call = std::make_unique<Call>(this, calls_, std::move(function));
  calls_->add();
  try {
    queue("run a host function", device_->groups().host_call.stream_call, &Call::invoke,
          static_cast<void*>(call.get()));
  } catch (...) {
    calls_->end(false, nullptr);
    throw;
  }
  std::ignore = call.release();  // now Call::invoke's
}

void Stream::Calls::add() {
  const std::lock_guard lock(mutex);
  ++pending;
}

bool Stream::Calls::begin() {
  const std::lock_guard lock(mutex);
  if (device.is_stuck()) return false;  // what it refers to may be gone
  ++running;
  return true;
}

void Stream::Calls::end(bool has_begun, std::exception_ptr error) noexcept {
  const std::lock_guard lock(mutex);
  if (!first_error) first_error = std::move(error);
  if (has_begun) --running;
  ++ended_count;
  if (--pending == 0) ended.notify_all();
}

void Stream::Calls::await_all() noexcept {
  std::unique_lock lock(mutex);
  // Any stream may find the device stuck, and tells nobody.
  while (pending > 0 && (running > 0 || !device.is_stuck())) {
    ended.wait_for(lock, std::chrono::milliseconds(100));
  }
}

Vigil::Pulse Stream::Calls::pulse() {
  const std::lock_guard lock(mutex);
  return running > 0 ? std::nullopt : Vigil::Pulse(ended_count);
}

void Stream::Calls::report() {
  const std::lock_guard lock(mutex);
  if (first_error) std::rethrow_exception(std::exchange(first_error, nullptr));
}

}  // namespace hoist::backend
