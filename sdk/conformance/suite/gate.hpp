#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>

#include "session.hpp"

namespace hoist::conformance {

/// Stops a stream until it is opened, or skips the case if the target has no way to. It opens by
/// itself at the deadline, so that a call which wrongly blocks on the stream is caught.
class Gate {
 public:
  Gate(const Target& target, Device& device, const Stream& stream) {
    if (const auto* calls = device.find<hoist_group_host_call>(HOIST_GROUP_HOST_CALL)) {
      auto share = std::make_unique<std::shared_ptr<State>>(state_);
      ask(calls->stream_call, device.handle, stream.handle, block, share.get())
          .ok("call", "stream_call");
      static_cast<void>(share.release());  // NOLINT(bugprone-unused-return-value): now block's
    } else if (target.hold_all_streams) {
      target.hold_all_streams(true);
      keeper_ = std::jthread([&target, state = state_] {
        state->await();
        target.hold_all_streams(false);
      });
    } else {
      skip("without HOIST_GROUP_HOST_CALL, a stream cannot be stopped at will");
    }
  }
  ~Gate() { state_->open(); }

  /// Fails if it was the deadline that opened it.
  void open(std::string_view rule, std::string_view otherwise) {
    require(state_->open(), rule, otherwise);
  }

 private:
  struct State {
    void await() {
      std::unique_lock lock(mutex);
      expired = !changed.wait_for(lock, deadline / 2, [&] { return opened; });
    }
    bool open() {
      const std::lock_guard lock(mutex);
      opened = true;
      changed.notify_all();
      return !expired;
    }

    std::mutex mutex;  // guards the flags
    std::condition_variable changed;
    bool opened = false;
    bool expired = false;
  };

  static void block(void* argument, std::int32_t run) {
    const std::unique_ptr<std::shared_ptr<State>> share(
        static_cast<std::shared_ptr<State>*>(argument));
    if (run != 0) (*share)->await();
  }

  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::jthread keeper_;
};

}  // namespace hoist::conformance
