#include "console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <system_error>

#include "hoist/error.hpp"
#include "hoist/text.hpp"

namespace hoist::cli {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

std::mutex bars_mutex;  // guards bars_are_stopped, and drawing
bool bars_are_stopped = false;

unsigned terminal_columns() {
  const char* kind = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (kind != nullptr && kind == std::string_view("dumb"))) return 0;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// If standard error is closed, there is nowhere left to say so.
void write_aside(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

void write_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return;
  }
  const std::error_code error(errno, std::generic_category());
  if (error == std::errc::broken_pipe) return;
  throw Error(ErrorCode::io, "cannot write to standard output: " + error.message());
}

void write_warning(std::string_view message) {
  write_aside(fmt::format("hoist: warning: {}\n", printable(message)));
}

void write_error(std::string_view message) {
  write_aside(fmt::format("hoist: error: {}\n", printable(message)));
}

ProgressBar::ProgressBar() : columns_(terminal_columns()) {}

ProgressBar::~ProgressBar() {
  if (columns_ > 0) std::fputs(erase_line, stderr);
}

void ProgressBar::show(std::string_view label, double done) {
  if (columns_ == 0) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + std::chrono::milliseconds(50);

  constexpr std::size_t width = 30;
  done = std::clamp(done, 0.0, 1.0);
  const std::string filled(static_cast<std::size_t>(done * width), '#');
  const std::string line = fmt::format("{:3.0f}% [{:.<{}}] {}", done * 100, filled, width, label);
  // A line that wrapped could not be erased.
  const std::string drawing = erase_line + line.substr(0, columns_ - 1);
  const std::lock_guard lock(bars_mutex);
  if (!bars_are_stopped) write_aside(drawing);
}

void ProgressBar::stop_all() {
  const std::lock_guard lock(bars_mutex);
  bars_are_stopped = true;
  if (terminal_columns() > 0) write_aside(erase_line);
}

}  // namespace hoist::cli
