#include "residency/venue.hpp"

#include <algorithm>
#include <utility>

#include "base/access.hpp"
#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "base/thread_role.hpp"
#include "residency/model.hpp"

namespace hoist::residency {
namespace {

std::int64_t difference(std::uint64_t bytes, std::uint64_t less) {
  return static_cast<std::int64_t>(bytes) - static_cast<std::int64_t>(less);
}

std::uint64_t evictable_from(const std::vector<Model*>& models) {
  std::uint64_t bytes = 0;
  for (const Model* model : models) bytes += model->store().bytes() - model->store().held_bytes();
  return bytes;
}

std::uint64_t take_from(const std::vector<Model*>& models, std::uint64_t bytes) {
  std::uint64_t freed = 0;
  for (Model* model : models) {
    if (freed < bytes) freed += model->give_up(bytes - freed);
  }
  return freed;
}

}  // namespace

void Ceiling::lower(std::uint64_t bytes) noexcept {
  if (std::exchange(was_lifted_, false)) patience_ = std::min(2 * patience_, 256U);
  bytes_ = std::min(bytes_, bytes);
  rounds_left_ = patience_;
}

void Ceiling::count_round() noexcept {
  if (bytes_ == UINT64_MAX || rounds_left_-- > 0) return;
  bytes_ = UINT64_MAX;
  was_lifted_ = true;
}

std::shared_ptr<Venue> Venue::open(std::shared_ptr<Residency> residency,
                                   std::shared_ptr<memory::DevicePool> pool,
                                   unsigned transfer_streams, config::Mode mode,
                                   MemoryChoice defaults) {
  Facilities facilities{residency->host(), std::move(pool), transfer_streams, mode,
                        std::move(defaults)};
  auto venue = std::make_shared<Venue>(std::move(residency), std::move(facilities));
  venue->facilities_.pool->set_evictor(
      [weak = std::weak_ptr(venue)](std::uint64_t bytes, bool all_or_nothing) {
        const std::shared_ptr<Venue> self = weak.lock();
        return self ? self->evict(bytes, all_or_nothing) : 0;
      });
  return venue;
}

Venue::Venue(std::shared_ptr<Residency> residency, Facilities facilities)
    : residency_(std::move(residency)),
      facilities_(std::move(facilities)),
      departures_(facilities_.scheduler()) {}

void Venue::note_new_budget() {
  const Lock lock = residency_->lock();
  lift_ceiling();
  residency_->holds().announce_change();
}

void Venue::settle(Lock& lock) {
  residency_->holds().announce_change();
  if (ThreadRole::served() == nullptr) await_departures(lock);
}

bool Venue::await_departures(Lock& lock, const Deadline& deadline) {
  const std::vector<Operation> pending = departures_.pending();
  const Unlocked unlocked(lock);
  return std::ranges::all_of(pending, [&](const Operation& operation) {
    return deadline.wait([&](auto timeout) {
      return facilities_.scheduler().await(*Access::node(operation), timeout);
    });
  });
}

std::vector<Model*> Venue::victims() const {
  std::vector<Model*> models;
  for (Model* model : residency_->models()) {
    if (&model->venue() == this) models.push_back(model);
  }
  std::ranges::sort(models, {}, &Model::standing);
  return models;
}

std::uint64_t Venue::reserved_bytes() const {
  std::uint64_t bytes = 0;
  for (const Model* model : victims()) bytes += model->store().bytes();
  return bytes;
}

std::int64_t Venue::balance() const {
  std::uint64_t claimed = 0;
  for (const Model* model : victims()) claimed += model->store().claim();
  const std::uint64_t ours = reserved_bytes() + departures_.bytes();
  std::uint64_t most = std::min(ours + facilities_.pool->room(), ceiling_.bytes());
  if (kept_bytes > 0 || was_refused_by_driver_) {
    const MemoryStats now = facilities_.pool->stats();
    most = std::min(most, excess(now.budget_bytes, kept_bytes));
    if (was_refused_by_driver_ && facilities_.pool->has_default_budget()) {
      // The card is shared, so the budget no longer leaves the driver its reserve.
      const std::uint64_t reserve = std::min(facilities_.defaults.driver_reserve_bytes,
                                             (now.total_bytes - now.budget_bytes) / 8);
      most = std::min(most, excess(ours + now.free_bytes, reserve));
    }
  }
  return difference(most, claimed);
}

std::uint64_t Venue::collect(std::uint64_t bytes,
                             const std::function<std::uint64_t(const Model&)>& floor) {
  std::uint64_t collected = 0;
  for (Model* victim : victims()) {
    if (collected >= bytes) break;
    if (!victim->may_be_evicted()) continue;
    const std::uint64_t before = victim->store().claim();
    const std::uint64_t share = std::min(bytes - collected, excess(before, floor(*victim)));
    if (share == 0) continue;
    victim->give_up(excess(share, before - victim->store().bytes()));
    collected += before - victim->store().claim();
  }
  return collected;
}

std::uint64_t Venue::bargain(const Model& claimant, std::uint64_t idle_since) {
  constexpr std::uint64_t all = UINT64_MAX;
  const auto available = [&] {
    const std::int64_t bytes = static_cast<std::int64_t>(claimant.store().claim()) + balance();
    return static_cast<std::uint64_t>(std::max<std::int64_t>(bytes, 0));
  };
  const auto raise_to = [&](std::uint64_t level, const auto& floor) {
    const std::int64_t lack = difference(level, claimant.store().claim()) - balance();
    if (lack <= 0) return;
    collect(lack, [&](const Model& other) { return &other == &claimant ? all : floor(other); });
  };
  const auto nothing = [](const Model&) { return std::uint64_t{0}; };

  if (!residency_->is_smart() && claimant.store().bytes() == 0) raise_to(INT64_MAX / 2, nothing);
  const Demand demand = claimant.demand();
  if (!claimant.streams_for_free()) {
    raise_to(demand.wanted,
             [&](const Model& other) { return other.yields_to(claimant, idle_since) ? 0 : all; });
  }
  raise_to(demand.comfort, [&](const Model& other) {
    return other.is_idle_since(idle_since) ? 0 : other.demand().comfort;
  });
  raise_to(claimant.is_full() ? demand.wanted : demand.least, nothing);
  return available();
}

void Venue::make_room(Model& claimant, const Shortage& shortage) {
  std::vector<Model*> models = victims();
  std::erase_if(models,
                [&](const Model* model) { return model == &claimant || !model->may_be_evicted(); });
  if (!claimant.keeps_addresses()) models.push_back(&claimant);

  const std::uint64_t over_limit = claimant.over_own_limit(shortage.bytes);
  if (over_limit > 0 && claimant.keeps_addresses()) return;
  const std::uint64_t over_budget = excess(shortage.bytes, facilities_.pool->room());
  if (over_limit > evictable_from({&claimant}) || over_budget > evictable_from(models)) return;
  std::uint64_t wanted = over_budget;
  if (over_limit == 0 && over_budget == 0) {  // nobody knows how much is missing
    note_refusal(shortage);
    wanted = shortage.bytes;
  }
  const std::uint64_t own = over_limit > 0 ? claimant.give_up(over_limit) : 0;
  take_from(models, excess(wanted, own));
}

std::uint64_t Venue::evict(std::uint64_t bytes, bool all_or_nothing) {
  Lock lock = residency_->lock();
  std::vector<Model*> models = victims();
  // A function on a stream cannot wait for that stream to finish with the weights.
  const auto is_needed = [](const Model* model) {
    return model->store().is_read_by(ThreadRole::served());
  };
  if (std::ranges::any_of(models, is_needed) || departures_.waits_for(ThreadRole::served()))
    return 0;
  std::erase_if(models, [](const Model* model) { return !model->may_be_evicted(); });

  const std::uint64_t leaving = departures_.bytes();
  if (all_or_nothing && leaving + evictable_from(models) < bytes) return 0;
  const std::uint64_t freed = leaving + take_from(models, excess(bytes, leaving));
  if (freed == 0) return 0;
  for (Model* model : models) {
    if (!model->store().is_on_target()) model->give_up(0);
  }
  ceiling_.lower(reserved_bytes());
  await_departures(lock);
  return freed;
}

void Venue::ask_for_way() {
  const auto now = std::chrono::steady_clock::now();
  if (now - way_asked_at_ >= std::chrono::seconds(1)) way_asked_at_ = now;
}

void Venue::give_way(Lock& lock, const Deadline& deadline) {
  Holds& holds = residency_->holds();
  if (holds.has_own_lease()) return;
  while (starving > 0 && !deadline.has_passed() &&
         std::chrono::steady_clock::now() < way_asked_at_ + std::chrono::milliseconds(100)) {
    holds.nap(lock);
  }
}

void Venue::end_starvation() noexcept {
  if (--starving == 0) way_asked_at_ = {};
}

void Venue::note_refusal(const Shortage& shortage) {
  // The driver's figure may be wrong, so the next try is for less whatever it says.
  const MemoryStats now = facilities_.pool->stats();
  const std::uint64_t free = shortage.why.by_driver ? now.free_bytes : facilities_.pool->room();
  ceiling_.lower(reserved_bytes() + (free < shortage.bytes ? free : shortage.bytes / 2));
  if (!shortage.why.by_driver) return;
  was_refused_by_driver_ = true;
  facilities_.host.log(LogLevel::info, "{}; weights will keep within {}", shortage.why.words,
                       format_size(ceiling_.bytes()));
}

std::uint64_t Venue::within_budget(std::uint64_t bytes) const {
  if (bytes == 0 || !facilities_.pool->has_default_budget()) return bytes;
  const MemoryStats now = facilities_.pool->stats();
  const std::uint64_t outside = now.total_bytes - now.budget_bytes;
  const MemoryChoice& defaults = facilities_.defaults;
  return excess(bytes, std::min(defaults.working_memory_bytes,
                                excess(outside, defaults.driver_reserve_bytes)));
}

void Venue::reserve_working_memory(std::uint64_t bytes) {
  kept_bytes = within_budget(bytes);
  if (kept_bytes == 0) return;
  const std::uint64_t for_weights =
      reserved_bytes() + departures_.bytes() + facilities_.pool->room();
  kept_bytes += excess(facilities_.pool->stats().budget_bytes, for_weights);
}

}  // namespace hoist::residency
