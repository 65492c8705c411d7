// How long a lease may wait, and what it does meanwhile.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>

#include "hoist/units.hpp"

namespace hoist::residency {

using Lock = std::unique_lock<std::mutex>;

/// Lets go of a lock for a scope.
class Unlocked {
 public:
  explicit Unlocked(Lock& lock) : lock_(lock) { lock_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock_.lock(); }  // NOLINT(bugprone-exception-escape): it is not held

 private:
  Lock& lock_;
};

/// When a wait must end; by default, never.
class Deadline {
 public:
  Deadline() = default;
  explicit Deadline(Seconds timeout);
  /// Never, but the wait calls `check_in` now and then, and ends if that throws.
  static Deadline never(std::function<void()> check_in);

  /// Empty for never.
  [[nodiscard]] std::optional<Seconds> left() const;
  [[nodiscard]] bool has_passed() const { return left().value_or(Seconds(1)) <= Seconds{}; }
  /// How long to block before calling `check_in`.
  [[nodiscard]] std::optional<Seconds> patience() const;

  /// These do nothing until it is due. The lock is free meanwhile.
  void check_in() const;
  void check_in(Lock& lock) const;

  /// Gives `attempt` timeouts until it returns true. False if the deadline passes first.
  [[nodiscard]] bool wait(const auto& attempt) const {
    while (!attempt(patience())) {
      if (has_passed()) return false;
      check_in();
    }
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<Clock::time_point> at_;
  std::function<void()> check_in_;
  mutable Clock::time_point due_{};
};

}  // namespace hoist::residency
