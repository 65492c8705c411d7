// A command queue, and the fate of each command in it.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include "opencl/context.hpp"

namespace hoist::opencl {

/// Keeps the event of every command until it has finished, because a marker may complete, or never
/// run, after a command before it has failed.
class Queue {
 public:
  struct Command {
    std::uint64_t number = 0;  ///< counts from 1
    std::shared_ptr<std::remove_pointer_t<cl_event>> event;
  };

  Queue(Context& context, Owned<cl_command_queue> handle)
      : context_(context), handle_(std::move(handle)) {}

  [[nodiscard]] cl_command_queue handle() const noexcept { return handle_.get(); }

  /// Calls a clEnqueue function with the values between its queue and its event.
  template <class Function, class... Values>
  Command submit(const Symbol<Function>& enqueue, Values... values) {
    context_.throw_if_lost();
    cl_event event = nullptr;
    enqueue(handle(), values..., &event);
    return track(context_.api.event_release.own(event));
  }

  /// Whether that command and all before it have finished. Throws if they never will.
  bool has_finished(std::uint64_t number);

 private:
  Command track(Owned<cl_event> event);
  [[nodiscard]] cl_int status_of(const Command& command) const noexcept;
  void collect();
  [[nodiscard]] bool may_still_run() const;

  Context& context_;
  Owned<cl_command_queue> handle_;
  std::mutex mutex_;  // guards the rest; not held while enqueuing, which may block
  std::deque<Command> pending_;
  std::uint64_t finished_ = 0;
};

}  // namespace hoist::opencl
