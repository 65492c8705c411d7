// What the streams and the memory of one simulated device share.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <string_view>

#include "ledger.hpp"
#include "on_host/pinned_ranges.hpp"
#include "options.hpp"

namespace hoist::sim {

using Clock = std::chrono::steady_clock;

/// NaN in every floating-point type, so that a read of dead memory spoils the result.
inline constexpr int poison_byte = 0xff;

/// A wire that carries one copy at a time, whichever stream it is from.
class Link {
 public:
  Link(double bandwidth, Clock::duration latency) : bandwidth_(bandwidth), latency_(latency) {}

  /// Books the first free time from `earliest` on, and returns when the copy will end.
  Clock::time_point book(Clock::time_point earliest, std::uint64_t bytes);

 private:
  double bandwidth_;
  Clock::duration latency_;
  std::mutex mutex_;  // guards free_at_
  Clock::time_point free_at_;
};

class Hardware {
 public:
  Hardware(const Options& backend_options, on_host::PinnedRanges& backend_pinned,
           Ledger& backend_ledger, std::uint32_t index);

  /// Begins a hook: throws if the device is lost, or if this is the call that is to fail.
  void enter(std::string_view hook);
  /// The same for a hook that works on a lost device too.
  void count(std::string_view hook);
  void throw_if_lost() const;
  /// Empty if none has. Only once the device is closed.
  [[nodiscard]] std::string_view failed_hook() const noexcept { return failed_hook_; }

  /// Throws as soon as the device is lost.
  void sleep_until(Clock::time_point deadline);
  /// Runs something that touches memory. The loss of the device is reported only after it.
  void access(const std::function<void()>& body);

  const Options& options;
  on_host::PinnedRanges& pinned;
  Ledger& ledger;
  const double speed;
  Link upload;
  Link download;
  Link internal;  ///< from its own memory, or a peer's

 private:
  void lose();
  void hang() const;

  const bool may_fail_;
  std::string_view failed_hook_;
  std::atomic<std::uint64_t> calls_{0};  // of the hook that is to fail
  std::atomic<bool> lost_{false};
  std::shared_mutex access_mutex_;  // held shared by accesses, and alone to set lost_
  std::condition_variable_any became_lost_;
};

}  // namespace hoist::sim
