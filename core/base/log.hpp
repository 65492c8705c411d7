#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "hoist/log.hpp"

namespace hoist {

/// One runtime's log, written to the host's sink or else to standard error. Copies share it.
/// Writing never waits for the sink, so it may be done under any lock.
class Log {
 public:
  explicit Log(LogLevel threshold, LogSink sink = {});

  void set_level(LogLevel threshold) const noexcept;
  [[nodiscard]] bool takes(LogLevel level) const noexcept;

  void write(LogLevel level, std::string_view text) const noexcept;

  template <class... Args>
  void operator()(LogLevel level, fmt::format_string<Args...> format, Args&&... args) const {
    if (takes(level)) write(level, fmt::format(format, std::forward<Args>(args)...));
  }

  /// True the first time that it is asked about a topic, for what should be said only once.
  [[nodiscard]] bool is_first(std::string_view topic) const;

  /// Waits until the sink has had all that was written before.
  void flush() const;
  /// The same, and destroys the sink. Later messages go to standard error.
  void close() const noexcept;
  /// Messages that the sink was too slow for.
  [[nodiscard]] std::uint64_t dropped() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace hoist
