#include "opencl/queue.hpp"

#include <algorithm>

namespace hoist::opencl {

Queue::Command Queue::track(Owned<cl_event> event) {
  const std::lock_guard lock(mutex_);
  // Events stay bounded by the work in flight even if nobody marks the stream.
  constexpr std::size_t many = 64;
  if (pending_.size() >= many) collect();
  return pending_.emplace_back(Command{finished_ + pending_.size() + 1, std::move(event)});
}

bool Queue::has_finished(std::uint64_t number) {
  const std::lock_guard lock(mutex_);
  collect();
  if (number <= finished_) return true;
  if (context_.is_lost() && !may_still_run()) context_.throw_if_lost();
  return false;
}

/// Above CL_COMPLETE while it is on its way, and an error code if it failed.
cl_int Queue::status_of(const Command& command) const noexcept {
  cl_int status = CL_QUEUED;
  const cl_int code = context_.api.event_info.attempt(
      command.event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return code != CL_SUCCESS ? code : status;
}

void Queue::collect() {
  for (; !pending_.empty(); pending_.pop_front(), ++finished_) {
    const cl_int status = status_of(pending_.front());
    if (status < CL_COMPLETE) context_.lose(status);
    // What completes in a lost context may have run on the results of what failed.
    if (status != CL_COMPLETE || context_.is_lost()) return;
  }
}

// A failed wait promises that the stream touches host memory no more, yet a driver may run the
// commands that remain. It may also hold them for ever, so they are given only a moment.
bool Queue::may_still_run() const {
  constexpr std::chrono::seconds longest_run_on{1};
  return Context::Clock::now() < context_.lost_at() + longest_run_on &&
         std::ranges::any_of(
             pending_, [&](const Command& each) { return status_of(each) > CL_COMPLETE; });
}

}  // namespace hoist::opencl
