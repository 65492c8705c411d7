#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "residency/residency.hpp"
#include "residency/tiers/departures.hpp"
#include "residency/tiers/store.hpp"

namespace hoist::residency {

/// Keeps weights from taking back memory that the application or another process has needed. It
/// lets them try again after a round, and waits twice as long each time that proves wrong.
class Ceiling {
 public:
  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  void lower(std::uint64_t bytes) noexcept;
  void count_round() noexcept;

 private:
  std::uint64_t bytes_ = UINT64_MAX;
  unsigned patience_ = 1;
  unsigned rounds_left_ = 0;
  bool was_lifted_ = false;
};

/// One device, shared out among the models on it. A model's *claim* is what it has reserved or has
/// planned to; the venue moves claims, and each model's store follows as memory comes free.
class Venue {
 public:
  /// Becomes the pool's evictor.
  static std::shared_ptr<Venue> open(std::shared_ptr<Residency> residency,
                                     std::shared_ptr<memory::DevicePool> pool,
                                     unsigned transfer_streams, config::Mode mode,
                                     MemoryChoice defaults);
  Venue(std::shared_ptr<Residency> residency, Facilities facilities);

  [[nodiscard]] Residency& residency() const noexcept { return *residency_; }
  [[nodiscard]] const Facilities& facilities() const noexcept { return facilities_; }

  /// The application has set the budget, which voids what shortages have taught.
  void note_new_budget();

  // The rest needs the residency's lock.

  [[nodiscard]] Departures& departures() noexcept { return departures_; }
  [[nodiscard]] const Departures& departures() const noexcept { return departures_; }
  /// Waits until the memory that was given up is free, unless this thread is one of Hoist's own
  /// and so may be needed for that.
  void settle(Lock& lock);
  /// The same on any thread. False if the deadline passes first.
  bool await_departures(Lock& lock, const Deadline& deadline = {});

  /// Its models, in the order in which they are evicted.
  [[nodiscard]] std::vector<Model*> victims() const;
  [[nodiscard]] std::uint64_t reserved_bytes() const;
  /// What weights may still claim; negative if they have claimed too much.
  [[nodiscard]] std::int64_t balance() const;
  /// Lowers claims by about `bytes`, each to its `floor` at most. Returns by how much.
  std::uint64_t collect(std::uint64_t bytes,
                        const std::function<std::uint64_t(const Model&)>& floor);
  /// What a model may have from now on. It gets all that it wants from those that are `idle_since`
  /// and no more important, and what it needs from any.
  std::uint64_t bargain(const Model& claimant, std::uint64_t idle_since);
  /// Evicts for a lease, unless that cannot be enough.
  void make_room(Model& claimant, const Shortage& shortage);

  /// Has threads that hold nothing wait before their next lease, or a starving one might never find
  /// all of them between leases. It lasts a tenth of a second at most, and once a second, since the
  /// starving one may be waiting for those very threads.
  void ask_for_way();
  void give_way(Lock& lock, const Deadline& deadline);
  void end_starvation() noexcept;

  void note_refusal(const Shortage& shortage);
  void count_round() noexcept { ceiling_.count_round(); }
  /// Keeps that much free of weights, beside what else is reserved now.
  void reserve_working_memory(std::uint64_t bytes);
  /// Of `bytes` of working memory, the part that the budget must make room for.
  [[nodiscard]] std::uint64_t within_budget(std::uint64_t bytes) const;
  void lift_ceiling() noexcept { ceiling_ = {}; }

  /// While any lease is starving, plans wait, so that what is evicted goes to the lease.
  unsigned starving = 0;
  unsigned preparations = 0;
  std::uint64_t kept_bytes = 0;  ///< of the budget, for all that is not weights

 private:
  std::uint64_t evict(std::uint64_t bytes, bool all_or_nothing);

  std::shared_ptr<Residency> residency_;
  const Facilities facilities_;
  Departures departures_;
  Ceiling ceiling_;
  std::chrono::steady_clock::time_point way_asked_at_;
  bool was_refused_by_driver_ = false;
};

/// Counts a thread among the starving from `begin` on. The lock is held when it ends.
class Starvation {
 public:
  explicit Starvation(Venue& venue) : venue_(venue) {}
  Starvation(const Starvation&) = delete;
  Starvation& operator=(const Starvation&) = delete;
  ~Starvation() {
    if (has_begun_) venue_.end_starvation();
  }

  void begin() noexcept { venue_.starving += std::exchange(has_begun_, true) ? 0 : 1; }

 private:
  Venue& venue_;
  bool has_begun_ = false;
};

}  // namespace hoist::residency
