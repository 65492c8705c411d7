#pragma once

#include <functional>
#include <future>

#include "hoist/units.hpp"

namespace hoist::cli {

/// While one lives, SIGINT or SIGTERM calls its `wind_up` on another thread, says that the command
/// was interrupted, and ends the process by that signal. So nothing has to reach a point where it
/// can stop. A second signal ends the process at once. They may nest, and the innermost counts.
class Interruption {
 public:
  /// `grace` is how long the end may then wait for this object to be destroyed.
  explicit Interruption(std::function<void()> wind_up = {}, Seconds grace = {});
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  /// Does not return if a signal has come.
  ~Interruption();

  [[nodiscard]] static bool has_come();

 private:
  [[noreturn]] static void await_signal();

  std::function<void()> wind_up_;
  Seconds grace_;
  Interruption* outer_;
  std::promise<void> ending_;
  std::future<void> ended_ = ending_.get_future();
};

}  // namespace hoist::cli
