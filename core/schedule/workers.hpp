#pragma once

#include <functional>
#include <memory>
#include <thread>

namespace hoist::schedule {

/// Threads on an Asio context. A job never waits for a thread: one is added when all are busy. The
/// scheduler's jobs are few and may block on a device, so it is the scheduler that limits them.
class Workers {
 public:
  Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  void start(std::function<void()> job);
  /// Gives up a thread whose job will never return.
  void write_off(std::thread::id thread);
  /// Waits for the jobs and ends the threads. Nothing may be started afterwards.
  void join();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hoist::schedule
