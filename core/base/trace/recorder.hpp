#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/trace/arrange.hpp"
#include "base/trace/journal.hpp"
#include "hoist/metrics.hpp"

namespace hoist::trace {

class Level;

using StallTotals = std::array<StallTotal, stall_causes.size()>;

/// Keeps the latest trace of one runtime. Any thread may use it, under any lock.
class Recorder {
 public:
  explicit Recorder(std::uint64_t limit_bytes) : limit_(limit_bytes) {}

  [[nodiscard]] bool is_on() const noexcept { return is_on_.load(std::memory_order_relaxed); }
  /// Forgets the trace before. Each does nothing if that is the state already.
  void start();
  void stop();
  /// Of the trace that is running, or else of the last.
  [[nodiscard]] Trace snapshot() const;

  /// These do nothing while it is off.
  void add(const Event& event) noexcept;
  /// A stall whose cause is for `blame` to find.
  void add_wait_for_loads(Event stall) noexcept;
  void note_loss(std::uint64_t events) noexcept;

  /// Over all traces.
  [[nodiscard]] StallTotals stalls_of(std::string_view device) const;
  [[nodiscard]] std::uint64_t dropped() const;

 private:
  friend class Level;
  // These need the lock.
  void append(const Event& event) noexcept;
  [[nodiscard]] Readings read_levels() const;
  [[nodiscard]] std::uint64_t dropped_now() const noexcept;

  const std::uint64_t limit_;
  std::atomic<bool> is_on_{false};  // changes under the lock

  mutable std::mutex mutex_;  // guards all below; no other is taken under it
  std::optional<Journal> journal_;
  Clock::time_point started_{};
  Clock::time_point stopped_{};
  Readings levels_at_stop_;
  std::uint64_t lost_ = 0;
  std::uint64_t dropped_before_ = 0;
  std::set<const Level*> levels_;
  std::map<std::string, StallTotals, std::less<>> stalls_;
};

/// An amount of memory that traces show as a counter. Those with the same names add up.
class Level {
 public:
  Level(std::shared_ptr<Recorder> recorder, std::string_view device, std::string_view name,
        std::string_view model = {});
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;
  ~Level();

  /// One thread at a time.
  void set(std::uint64_t bytes) noexcept;

 private:
  friend class Recorder;
  std::shared_ptr<Recorder> recorder_;
  CounterName name_;
  std::atomic<std::uint64_t> bytes_{0};
};

}  // namespace hoist::trace
