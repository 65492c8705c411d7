#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/trace/event.hpp"

namespace hoist::trace {

/// The latest events, in the order in which they became known, within a limit on memory. It keeps
/// each name once, and cuts long ones short.
class Journal {
 public:
  explicit Journal(std::uint64_t limit_bytes) : limit_(limit_bytes) {}
  Journal(const Journal& other);
  Journal& operator=(const Journal&) = delete;

  /// What is kept of a name.
  static std::string_view clip(std::string_view name) noexcept { return name.substr(0, 256); }

  /// Drops the oldest events to make room.
  void add(Event event);

  [[nodiscard]] const std::deque<Event>& events() const noexcept { return events_; }
  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::uint64_t dropped() const noexcept { return dropped_; }
  /// Nothing that ends later has been dropped.
  [[nodiscard]] Clock::time_point complete_since() const noexcept { return complete_since_; }

 private:
  void keep(std::string_view& name);
  void let_go(std::string_view name) noexcept;
  void drop_oldest() noexcept;

  std::uint64_t limit_;
  std::uint64_t bytes_ = 0;
  std::deque<Event> events_;
  std::map<std::string, std::uint64_t, std::less<>> uses_;  // of each name
  std::uint64_t dropped_ = 0;
  Clock::time_point complete_since_{};
};

/// Why a stream waited for loads that were under way, judging by what else went on meanwhile.
StallCause blame(const Event& stall, const std::deque<Event>& earlier);

}  // namespace hoist::trace
