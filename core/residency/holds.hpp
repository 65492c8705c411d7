#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "residency/deadline.hpp"
#include "schedule/scheduler.hpp"

namespace hoist::residency {

class Hold;
class Model;

/// All holds of a runtime, and the threads that wait for some to end. It tells a wait that can end
/// from one that cannot. Guarded by the residency's mutex.
class Holds {
 public:
  /// A lease that has no room.
  struct Seeker {
    const Model& model;
    bool is_at_own_limit = false;  ///< so that other models' leases are of no help

    [[nodiscard]] bool is_hindered_by(const Hold& hold) const;

    // How far `outwait` has got.
    std::optional<std::uint64_t> drained_at{};
    int naps_left = 0;
  };

  explicit Holds(schedule::Scheduler& scheduler) : scheduler_(scheduler) {}

  void add(const Hold& hold) { holds_.push_back(&hold); }
  void remove(const Hold& hold) noexcept;
  /// Its lease is over, but weights keep it.
  void abandon(Hold& hold) noexcept;
  [[nodiscard]] std::span<const Hold* const> all() const noexcept { return holds_; }

  /// Whoever is waiting will look again, and until then does not count as stuck.
  void announce_change() noexcept;
  /// Waits for something that may give the seeker room. False, at once, if nothing can.
  bool outwait(Lock& lock, Seeker& seeker, const Deadline& deadline);
  /// Lets other threads have the lock for a millisecond.
  void nap(Lock& lock);
  [[nodiscard]] bool has_own_lease() const noexcept;
  [[nodiscard]] bool has_others_lease() const noexcept;

 private:
  [[nodiscard]] bool can_go_on(const Seeker& seeker, std::vector<std::thread::id>& stuck) const;
  void drain_streams(Lock& lock, const Seeker& seeker, const Deadline& deadline) const;

  schedule::Scheduler& scheduler_;
  std::condition_variable changed_;
  std::vector<const Hold*> holds_;
  std::map<std::thread::id, const Seeker*> waiting_;
  std::uint64_t abandoned_ = 0;
};

}  // namespace hoist::residency
