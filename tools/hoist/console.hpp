// Standard output holds the result and nothing else; the rest goes to standard error.
#pragma once

#include <chrono>
#include <string_view>

namespace hoist::cli {

/// Throws ErrorCode::io, unless the reader merely stopped reading, as `head` does.
void write_output(std::string_view text);

/// One line each, made printable.
void write_warning(std::string_view message);
void write_error(std::string_view message);

/// A line that is redrawn as work goes on and erased at the end. Only a terminal sees it.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// `label` is ASCII, and `done` is from 0 to 1. Cheap enough for an inner loop.
  void show(std::string_view label, double done);

  /// Erases any that is shown, and shows none from now on. Any thread may call it.
  static void stop_all();

 private:
  unsigned columns_;  // 0 if there is no terminal
  std::chrono::steady_clock::time_point next_draw_{};
};

}  // namespace hoist::cli
