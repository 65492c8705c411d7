#pragma once

#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include "support/rig.hpp"

namespace hoist::testing_support {

/// The order in which things happened, as letters.
class Trail {
 public:
  [[nodiscard]] auto on_host(char letter) {
    return [this, letter] {
      const std::lock_guard lock(mutex_);
      letters_ += letter;
    };
  }
  [[nodiscard]] auto on_device(char letter) {
    return [note = on_host(letter)](const Stream& stream) { stream.run(note); };
  }
  [[nodiscard]] std::string letters() {
    const std::lock_guard lock(mutex_);
    return letters_;
  }

 private:
  std::mutex mutex_;
  std::string letters_;
};

/// Keeps a host thread, or a device's compute stream, at the gate.
inline Operation hold_host(const Runtime& runtime, const Gate& gate,
                           const OperationOptions& options = {}) {
  Operation held = runtime.submit(gate.waiter(), options);
  gate.await_arrival();
  return held;
}
inline Operation hold_device(const Runtime& runtime, const Device& device, const Gate& gate,
                             const OperationOptions& options = {}) {
  Operation held = runtime.submit(
      device, [wait = gate.waiter()](const Stream& stream) { stream.run(wait); }, options);
  gate.await_arrival();
  while (held.state() != OperationState::issued) std::this_thread::yield();
  return held;
}

inline void do_nothing() {}
inline void issue_nothing(const Stream&) {}
inline void throw_mine() { throw std::domain_error("mine"); }

}  // namespace hoist::testing_support
