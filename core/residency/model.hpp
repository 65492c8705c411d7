#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/arithmetic.hpp"
#include "residency/hold.hpp"
#include "residency/outlook.hpp"
#include "residency/prefetcher.hpp"
#include "residency/rhythm.hpp"
#include "residency/shares.hpp"
#include "residency/stopwatch.hpp"
#include "residency/venue.hpp"

namespace hoist::residency {

/// The choice for a model that leaves nothing to the policy but where it rests.
ModelChoice choice_as_asked(const ModelOptions& options, const Facilities& facilities);

/// The weights of a checkpoint on one device, shared by its clones. It has an *allowance* from its
/// venue, plans its pass within that, and grants leases. Once a round it reviews both.
class Model {
 public:
  Model(std::shared_ptr<const Blueprint> blueprint, std::shared_ptr<Venue> venue,
        std::optional<ModelChoice> choice = std::nullopt);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  [[nodiscard]] const Blueprint& blueprint() const noexcept { return *blueprint_; }
  [[nodiscard]] const auto& shared_blueprint() const noexcept { return blueprint_; }
  [[nodiscard]] const ModelChoice& choice() const noexcept { return choice_; }
  [[nodiscard]] Venue& venue() const noexcept { return *venue_; }
  [[nodiscard]] const auto& shared_venue() const noexcept { return venue_; }
  [[nodiscard]] Residency& residency() const noexcept { return venue_->residency(); }
  [[nodiscard]] const Facilities& facilities() const noexcept { return venue_->facilities(); }

  // These take the residency's lock.

  void add_clone(const PatchingPtr& patching);
  void remove_clone(const PatchingPtr& patching) noexcept;
  /// The plan in force, or else the one that it would make within `allowance`.
  [[nodiscard]] Plan plan(std::optional<std::uint64_t> allowance = std::nullopt) const;
  [[nodiscard]] std::uint64_t free_streaming_budget() const;

  // leasing.cpp
  /// False if the deadline passes first.
  bool lease(Hold& hold, const Deadline& deadline);
  void extend(Hold& hold, const StreamPtr& stream);
  /// The lease is over, though weights may keep the hold.
  void end_lease(Hold& hold, bool is_outlived) noexcept;
  void release(Hold& hold) noexcept;

  // The rest needs the lock.

  // model.cpp: its standing among the others.
  [[nodiscard]] ModelStats stats() const;
  [[nodiscard]] const Store& store() const noexcept { return store_; }
  [[nodiscard]] const HostTier& host_tier() const noexcept { return tier_; }
  [[nodiscard]] Standing standing() const noexcept { return standing_; }
  [[nodiscard]] bool stays() const noexcept { return stays_; }
  /// Whether not even its own leases may evict it.
  [[nodiscard]] bool keeps_addresses() const noexcept { return stays_ && is_full(); }
  [[nodiscard]] bool may_be_evicted() const noexcept { return !stays_ && preparations == 0; }
  [[nodiscard]] bool is_idle_since(std::uint64_t tick) const noexcept {
    return holds_ == 0 && standing_.last_use < tick;
  }
  /// Whether it gives way when the claimant only wants to be faster.
  [[nodiscard]] bool yields_to(const Model& claimant, std::uint64_t idle_since) const noexcept;
  [[nodiscard]] bool is_released_when_idle() const noexcept;
  void set_priority(std::uint8_t priority) noexcept { standing_.priority = priority; }
  void set_stays(bool stays);
  void touch() noexcept { standing_.last_use = residency().tick(); }
  /// Prefetches for this clone from now on.
  void switch_to(const PatchingPtr& patching);
  void prefetch() noexcept;
  /// Of its homes. From now on they are not cancelled, since somebody may wait for them.
  void append_loads_to(std::vector<Operation>& loads);

  unsigned preparations = 0;  ///< that it is a part of

  // budgeting.cpp: its allowance, and the plan for that.
  struct Stance {
    std::uint64_t allowance = 0;
    Target target;
    bool is_stale = true;  ///< the target is what eviction has left, and no plan
    bool is_forced_full = false;
  };
  [[nodiscard]] Stance stance() const {
    return {allowance_, store_.target(), is_stale_, is_forced_full_};
  }
  void restore(Stance stance);

  [[nodiscard]] Demand demand() const;
  [[nodiscard]] std::uint64_t own_limit() const noexcept {
    return blueprint_->options.memory.value_or(UINT64_MAX);
  }
  [[nodiscard]] std::uint64_t over_own_limit(std::uint64_t more) const noexcept {
    return excess(store_.bytes() + more, own_limit());
  }
  /// The part of its demand that is not weights.
  [[nodiscard]] std::uint64_t overhead() const noexcept;
  [[nodiscard]] bool is_full() const noexcept;
  void force_full(bool is_forced) noexcept { is_forced_full_ = is_forced; }
  [[nodiscard]] bool streams_for_free() const noexcept { return !is_stale_ && streams_for_free_; }

  void replan(std::uint64_t allowance);
  /// Moves the store towards its target. Returns what the pool refused for good, if anything.
  std::optional<Shortage> furnish();
  /// Frees about that much, and all that it has only planned to take. Returns what it freed.
  std::uint64_t give_up(std::uint64_t bytes);
  void clear_host_tier() { tier_.clear(); }
  void unload();

 private:
  struct Draft {
    Outlook outlook;
    PassPlan plan;  ///< its ring has the room for nested leases too
    Target target;
  };

  // budgeting.cpp
  [[nodiscard]] std::uint64_t most_resident() const noexcept;
  [[nodiscard]] std::uint64_t largest_ring() const;
  [[nodiscard]] Draft draft(std::uint64_t allowance) const;
  void begin_round();
  void review(std::uint64_t idle_since);
  /// A declared compute time stands for the first passes, whose own times are the least typical.
  [[nodiscard]] bool trusts_hints() const noexcept {
    return blueprint_->options.compute_time && rhythm_.rounds() < 8;
  }
  [[nodiscard]] bool has_outdated_plan() const;
  void maintain();
  void trim_host_tier();

  // leasing.cpp
  void require_own(const backend::Stream& stream) const;
  void read_stopwatch();
  [[nodiscard]] bool foresees(std::size_t group) const noexcept;
  History::Position arrive(const Hold& hold);
  [[nodiscard]] bool should_time() const noexcept;
  bool obtain(Lock& lock, Hold& hold, const Deadline& deadline);
  std::optional<Shortage> try_to_hold(Hold& hold, bool may_evict);
  void ask_holders_for_room() const;
  bool drop_arenas_for(const Hold& hold);
  bool struggle(Lock& lock, Hold& hold, const Deadline& deadline);
  [[nodiscard]] std::vector<Operation> awaited_by(const Hold& hold) const;
  bool order(backend::Stream& stream, const std::vector<Operation>& loads,
             const Deadline& deadline) const;

  const std::shared_ptr<const Blueprint> blueprint_;
  const std::shared_ptr<Venue> venue_;
  const ModelChoice choice_;
  Stopwatch stopwatch_;

  // Guarded by the residency's mutex.
  History history_;
  Store store_;
  HostTier tier_;
  Loader loader_;
  Prefetcher prefetcher_;
  Rhythm rhythm_;

  Standing standing_;
  bool stays_;
  unsigned holds_ = 0;
  std::uint64_t leases_ = 0;
  std::uint64_t misses_ = 0;
  History::Position position_ = History::nowhere;  // of the latest lease
  History::Position measured_ = 0;

  std::vector<PatchingPtr> clones_;
  PatchingPtr patching_;           // of the clone that was used last
  std::uint64_t switched_at_ = 0;  // in leases
  bool switches_rarely_ = true;

  std::uint64_t allowance_ = 0;
  std::uint64_t room_beside_ = 0;  // that other models' leases have needed within its own
  bool is_stale_ = true;
  bool is_forced_full_ = false;
  bool streams_ = false;
  bool streams_for_free_ = false;
  // What the plan assumed.
  std::uint64_t planned_revision_ = 0;
  double planned_bandwidth_ = 0;
  Store::Nesting planned_nesting_;
};

}  // namespace hoist::residency
