#pragma once

#include <fmt/core.h>

#include <memory>
#include <string_view>
#include <utility>

#include "hoist/log.hpp"

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming)
}

namespace hoist {

/// One runtime's log, written to standard error. Copies share it.
class Log {
 public:
  explicit Log(LogLevel threshold);

  void write(LogLevel level, std::string_view text) const noexcept;

  template <class... Args>
  void operator()(LogLevel level, fmt::format_string<Args...> format, Args&&... args) const {
    if (level >= threshold_) write(level, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  LogLevel threshold_;
  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace hoist
