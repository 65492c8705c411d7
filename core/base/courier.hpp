#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <thread>

#include "base/fork.hpp"
#include "hoist/log.hpp"

namespace hoist {

/// Takes messages to the host's sink on a thread of its own, so that the sink runs under none of
/// the locks that they were written under.
class Courier {
 public:
  /// With so many waiting, further messages are dropped, and the sink is told how many.
  static constexpr std::size_t capacity = 4096;

  /// `fallback` gets what the sink throws at.
  Courier(LogSink sink, LogSink fallback);
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  ~Courier() { close(); }

  /// False after `close`, in the child of a fork, and for what the sink itself causes, which might
  /// otherwise feed it for ever.
  [[nodiscard]] bool post(LogLevel level, std::string_view text);
  /// Waits until all that was posted before has been delivered. In the sink it does nothing.
  void flush();
  /// The same, and the sink is destroyed. If the sink calls this, that call of it is the last.
  void close() noexcept;
  [[nodiscard]] std::uint64_t dropped() const;

 private:
  struct Mailbox;
  [[nodiscard]] bool is_in_sink() const noexcept { return std::this_thread::get_id() == id_; }

  const Birthplace birthplace_{};
  const std::shared_ptr<Mailbox> mailbox_;
  std::thread thread_;
  const std::thread::id id_ = thread_.get_id();
};

}  // namespace hoist
