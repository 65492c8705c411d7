#pragma once

#include <functional>
#include <future>
#include <thread>

#include "hoist/units.hpp"

namespace hoist::cli {

/// While it lives, SIGINT or SIGTERM calls `wind_up` on a thread of its own, says that the command
/// was interrupted, and ends the process by that signal. So nothing has to reach a point where it
/// can stop. A second signal ends the process at once. There may be only one at a time.
class Interruption {
 public:
  /// `grace` is how long the end may then wait for this object to be destroyed.
  explicit Interruption(std::function<void()> wind_up, Seconds grace = {});
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  /// Does not return if a signal has come.
  ~Interruption();

  [[nodiscard]] static bool has_come();

 private:
  std::promise<void> destroyed_;
  std::thread watcher_;
};

}  // namespace hoist::cli
