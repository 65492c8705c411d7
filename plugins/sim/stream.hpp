#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <random>

#include "hardware.hpp"
#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/groups.hpp"
#include "hoist/plugin/worker_queue.hpp"

namespace hoist::sim {

constexpr hoist_rows one_row(std::uint64_t bytes) noexcept { return {1, bytes, bytes, bytes}; }

/// A thread paced by virtual deadlines. Work starts at the latest of the stream's last deadline,
/// the time it was queued and the deadline of what it follows, and sleeps to its absolute end, so
/// that waking late never adds up.
class Stream final : public plugin::Stream {
 public:
  Stream(Hardware& hardware, std::uint64_t seed);

  [[nodiscard]] hoist_native native() const noexcept override { return {}; }

  std::uint64_t mark() override;
  std::uint64_t wait(std::uint64_t tick, std::chrono::nanoseconds timeout) override;
  void follow(plugin::Stream& leader, std::uint64_t tick) override;

  void copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) override {
    rows_to_device(to, from, one_row(bytes));
  }
  void copy_to_host(void* to, hoist_place from, std::uint64_t bytes) override {
    rows_to_host(to, from, one_row(bytes));
  }
  void copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) override {
    rows_on_device(to, from, one_row(bytes));
  }
  void rows_to_device(hoist_place to, const void* from, hoist_rows rows);
  void rows_to_host(void* to, hoist_place from, hoist_rows rows);
  void rows_on_device(hoist_place to, hoist_place from, hoist_rows rows);
  void copy_from_peer(hoist_place to, hoist_place from, std::uint64_t bytes);

  /// Queues work that fills the rows at `to` and takes the time that `link` needs for them.
  void write(Link& link, void* to, hoist_rows rows, std::function<void()> fill);
  /// Queues work that reads and rewrites this many bytes of the device's memory.
  void modify(std::uint64_t bytes, std::function<void()> change);
  void call(plugin::HostCall::Function function, void* argument);
  void occupy(std::chrono::nanoseconds duration);
  /// The result is set when the stream gets there.
  std::shared_ptr<const Clock::time_point> record_time();

 private:
  /// The deadlines of recent ticks, for followers. Older ones are too far past to matter.
  struct History {
    std::mutex mutex;  // guards ticks
    std::array<std::pair<std::uint64_t, Clock::time_point>, 1024> ticks{};
  };

  void copy(Link& link, void* to, const void* from, hoist_rows rows);
  void block_unless_pinned(const void* host, std::uint64_t bytes);
  Clock::time_point start_of(Clock::time_point queued);

  Hardware& hardware_;
  Ledger::Entry entry_{hardware_.ledger.streams};
  std::shared_ptr<History> history_ = std::make_shared<History>();
  std::mutex mark_mutex_;  // guards marks_, and keeps it in step with the queue's ticks
  std::uint64_t marks_ = 0;

  // Used on the queue's thread only.
  Clock::time_point deadline_;
  std::mt19937_64 random_;

  plugin::WorkerQueue queue_;
};

}  // namespace hoist::sim
