#include "base/courier.hpp"

#include <fmt/core.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <utility>

namespace hoist {

struct Courier::Mailbox {
  struct Message {
    LogLevel level;
    std::string text;
    std::uint64_t dropped_after = 0;
  };

  void serve(const LogSink& sink, const LogSink& fallback) {
    const auto deliver = [&](LogLevel level, std::string_view text) {
      try {
        (is_forsaken ? fallback : sink)(level, text);
      } catch (const std::exception&) {
        fallback(level, text);
      } catch (...) {
        // The unwinding of a thread that an interpreter ends has no exception, and must go on.
        if (!std::current_exception()) throw;
        fallback(level, text);
      }
    };
    std::unique_lock lock(mutex);
    while (changed.wait(lock, [&] { return is_closed || !waiting.empty(); }), !waiting.empty()) {
      const auto [level, text, dropped_after] = std::move(waiting.front());
      waiting.pop_front();
      lock.unlock();
      deliver(level, text);
      if (dropped_after > 0) {
        deliver(LogLevel::warning,
                fmt::format("the log sink is too slow; messages dropped: {}", dropped_after));
      }
      lock.lock();
      ++delivered;
      changed.notify_all();
    }
  }

  bool is_forsaken = false;  // the sink has closed it; only its own thread uses this

  std::mutex mutex;  // guards all below
  std::condition_variable changed;
  std::deque<Message> waiting;
  std::uint64_t posted = 0;
  std::uint64_t delivered = 0;
  std::uint64_t dropped = 0;
  bool is_closed = false;
};

Courier::Courier(LogSink sink, LogSink fallback)
    : mailbox_(std::make_shared<Mailbox>()),
      thread_(&Mailbox::serve, mailbox_, std::move(sink), std::move(fallback)) {}

bool Courier::post(LogLevel level, std::string_view text) {
  if (birthplace_.is_inherited() || is_in_sink()) return false;
  const std::lock_guard lock(mailbox_->mutex);
  if (mailbox_->is_closed) return false;
  if (mailbox_->waiting.size() < capacity) {
    mailbox_->waiting.push_back({level, std::string(text)});
    ++mailbox_->posted;
    mailbox_->changed.notify_all();
  } else {
    ++mailbox_->waiting.back().dropped_after;
    ++mailbox_->dropped;
  }
  return true;
}

void Courier::flush() {
  if (birthplace_.is_inherited() || is_in_sink()) return;
  std::unique_lock lock(mailbox_->mutex);
  mailbox_->changed.wait(lock,
                         [&, goal = mailbox_->posted] { return mailbox_->delivered >= goal; });
}

// NOLINTNEXTLINE(bugprone-exception-escape): the thread is joinable, and is not this one
void Courier::close() noexcept {
  {
    const std::lock_guard lock(mailbox_->mutex);
    if (std::exchange(mailbox_->is_closed, true)) return;
    mailbox_->changed.notify_all();
  }
  if (!is_in_sink()) return thread_.join();
  mailbox_->is_forsaken = true;
  thread_.detach();
}

std::uint64_t Courier::dropped() const {
  const std::lock_guard lock(mailbox_->mutex);
  return mailbox_->dropped;
}

}  // namespace hoist
