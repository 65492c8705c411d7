// A model's allowance, and the plan that it makes for it.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/arithmetic.hpp"
#include "residency/model.hpp"
#include "residency/refusal.hpp"

namespace hoist::residency {
namespace {

/// Room for nested leases is kept for this many rounds after they were last seen, at least.
constexpr std::uint64_t rounds_of_memory = 32;

PassPlan as_plan(const Target& target) { return {target.resident, target.ring}; }

}  // namespace

std::uint64_t Model::overhead() const noexcept {
  std::uint64_t factors = 0;
  for (const PatchingPtr& clone : clones_)
    factors = std::max(factors, clone->factor_bounds().back());
  return blueprint_->workspace_bytes + blueprint_->scratch_share * facilities().transfer_streams +
         factors;
}

bool Model::is_full() const noexcept {
  return is_forced_full_ || blueprint_->options.full || facilities().mode == config::Mode::high;
}

std::uint64_t Model::most_resident() const noexcept {
  return is_full() ? UINT64_MAX : facilities().defaults.most_resident_bytes.value_or(UINT64_MAX);
}

Demand Model::demand() const {
  const std::uint64_t largest = blueprint_->largest_bytes;
  const std::uint64_t ring = 2 * round_up(largest, blueprint_->alignment) + store_.nesting().ring;
  const std::uint64_t resident = most_resident();
  std::uint64_t wanted = blueprint_->whole_bytes;
  if (wanted > resident) wanted = resident + 2 * ring;

  Demand demand{overhead() + largest, overhead() + store_.nesting().workspace + ring,
                overhead() + store_.nesting().workspace + wanted};
  demand.wanted = std::max(std::min(demand.wanted, own_limit()), demand.least);
  demand.comfort = std::min(demand.comfort, demand.wanted);
  return demand;
}

/// A lease pins all of the ring, so it leaves room for a lease of another model: always if one has
/// needed that, and otherwise if it can still hold two groups.
std::uint64_t Model::largest_ring() const {
  const Model* const self = this;
  const std::uint64_t room = excess(attainable(*venue_, {&self, 1}), overhead());
  std::uint64_t others = 0;
  for (const Model* other : venue_->victims()) {
    if (other != this && !other->stays()) others = std::max(others, other->demand().least);
  }
  const std::uint64_t group = round_up(blueprint_->largest_bytes, blueprint_->alignment);
  std::uint64_t most = facilities().device().info().max_allocation_bytes;
  if (others > 0) most = std::min(most, std::max(excess(room, others), 2 * group));
  if (room_beside_ > 0) most = std::min(most, std::max(excess(room, room_beside_), group));
  return most;
}

Model::Draft Model::draft(std::uint64_t allowance) const {
  const Demand wish = demand();
  const std::uint64_t most_at_once = facilities().device().info().max_allocation_bytes;
  PlanLimits limits{std::clamp(allowance, wish.least, wish.wanted) - overhead(), largest_ring(),
                    most_resident()};
  const auto set_aside = [&](std::uint64_t bytes) {
    bytes = std::min(bytes, limits.budget - blueprint_->largest_bytes);
    limits.budget -= bytes;
    return bytes;
  };
  const std::uint64_t more_workspace = set_aside(store_.nesting().workspace);
  const bool fits = blueprint_->whole_bytes <= std::min(limits.budget, limits.most_resident);
  const std::uint64_t more_ring = fits ? 0 : set_aside(store_.nesting().ring);

  Outlook outlook(*blueprint_, *patching_, facilities(), history_, limits.budget);
  PassPlan current = as_plan(store_.target());
  current.ring_bytes = excess(current.ring_bytes, more_ring);
  PassPlan plan = outlook.choose(limits, store_.claim() > 0 ? &current : nullptr);
  const std::uint64_t bytes = plan.bytes() + overhead() + more_workspace + more_ring;
  plan.ring_bytes = std::min(plan.ring_bytes + more_ring, most_at_once);
  Target target{plan.resident, plan.ring_bytes,
                std::min(blueprint_->workspace_bytes + more_workspace, most_at_once), bytes};
  return {std::move(outlook), std::move(plan), std::move(target)};
}

void Model::replan(std::uint64_t allowance) {
  Draft chosen = draft(allowance);
  allowance_ = std::min(allowance, own_limit());
  is_stale_ = false;
  streams_ = chosen.plan.resident_bytes() < blueprint_->whole_bytes;
  streams_for_free_ = streams_ && chosen.plan.seconds <= 1.02 * chosen.outlook.compute;
  planned_revision_ = history_.revision();
  planned_bandwidth_ = bandwidth_within(*blueprint_, facilities(), allowance_);
  planned_nesting_ = store_.nesting();
  facilities().host.log(LogLevel::debug, "{}: within {}, {} is resident and the ring is {}",
                        blueprint_->name, format_size(allowance_),
                        format_size(chosen.plan.resident_bytes()), format_size(chosen.target.ring));

  tier_.aim(chosen.target.resident, *patching_);
  store_.aim(std::move(chosen.target));
  store_.tidy();
  prefetcher_.restart();
  residency().idle_watch().wake();
}

Plan Model::plan(std::optional<std::uint64_t> allowance) const {
  Lock lock = residency().lock();
  if (!allowance && is_stale_) allowance = std::max(store_.claim(), demand().least);
  const std::uint64_t budget = std::min(allowance.value_or(allowance_), own_limit());
  const Draft chosen = allowance ? draft(budget)
                                 : Draft{{*blueprint_, *patching_, facilities(), history_, budget},
                                         as_plan(store_.target()),
                                         store_.target()};
  const std::uint64_t workspace =
      overhead() + excess(chosen.target.workspace, blueprint_->workspace_bytes);
  lock.unlock();
  return describe(*blueprint_, chosen.outlook, chosen.plan, budget, workspace);
}

std::uint64_t Model::free_streaming_budget() const {
  Lock lock = residency().lock();
  const Outlook outlook(*blueprint_, *patching_, facilities(), history_, blueprint_->largest_bytes);
  const std::uint64_t more = overhead();
  lock.unlock();
  return more +
         budget_for_free_streaming(outlook.pass, facilities().device().info().max_allocation_bytes);
}

void Model::restore(Stance stance) {
  allowance_ = stance.allowance;
  is_stale_ = stance.is_stale;
  is_forced_full_ = stance.is_forced_full;
  if (stance.is_stale) {
    const std::vector<std::uint64_t>& homes = stance.target.resident;
    stance.target.bytes =
        std::accumulate(homes.begin(), homes.end(), stance.target.ring + stance.target.workspace);
  }
  store_.aim(std::move(stance.target));
  store_.tidy();
}

void Model::begin_round() {
  std::uint64_t others_last_use = 0;
  for (const Model* other : residency().models()) {
    if (other == this || other->venue_ != venue_) continue;
    others_last_use = std::max(others_last_use, other->standing_.last_use);
  }
  const std::uint64_t idle_since =
      rhythm_.begin_round(history_.steps().size(), others_last_use, standing_.last_use);
  if (!is_stale_ && !streams_ && store_.nesting().workspace <= planned_nesting_.workspace) return;

  venue_->count_round();
  review(idle_since);
  if (rhythm_.rounds() % rounds_of_memory == 0) store_.forget_nesting();
  if (facilities().has_host_tier() && (tier_.lacks_room() || tier_.lacks_pinned())) {
    residency().clear_host_memory_for(*this, !tier_.lacks_room(), idle_since);
  }
  tier_.aim(store_.target().resident, *patching_);
  trim_host_tier();
}

void Model::review(std::uint64_t idle_since) {
  const std::uint64_t offer = venue_->bargain(*this, idle_since);
  const Demand wish = demand();
  const std::uint64_t had = std::clamp(allowance_, wish.least, wish.wanted);
  const std::uint64_t has = std::clamp(offer, wish.least, wish.wanted);
  const bool has_grown = has > had && (has == wish.wanted || has - had > had / 64);
  if (is_stale_ || has_grown || has < store_.target().bytes || has_outdated_plan()) replan(offer);
}

bool Model::has_outdated_plan() const {
  const Store::Nesting nesting = store_.nesting();
  const auto differs = [](std::uint64_t now, std::uint64_t planned) {
    return now > planned || now < planned / 2;
  };
  const double bandwidth = bandwidth_within(*blueprint_, facilities(), allowance_);
  return history_.revision() != planned_revision_ || differs(nesting.ring, planned_nesting_.ring) ||
         differs(nesting.workspace, planned_nesting_.workspace) ||
         (!trusts_hints() && std::abs(std::log2(bandwidth / planned_bandwidth_)) > 0.5);
}

/// What a lease does first. A refusal lowers the allowance, so one more try is likely to succeed.
void Model::maintain() {
  for (int attempt = 0; attempt < 2 && venue_->starving == 0; ++attempt) {
    if (is_stale_) review(0);
    if (!furnish()) return;
  }
}

std::optional<Shortage> Model::furnish() {
  if (store_.is_on_target()) return std::nullopt;
  store_.tidy();
  const bool is_all_free = venue_->departures().bytes() == 0;
  const std::uint64_t before = store_.bytes();
  std::optional<Shortage> shortage = store_.furnish();
  if (store_.bytes() != before) prefetcher_.restart();
  if (!shortage || !is_all_free) return std::nullopt;
  venue_->note_refusal(*shortage);
  give_up(0);
  return shortage;
}

std::uint64_t Model::give_up(std::uint64_t bytes) {
  const std::uint64_t before = store_.bytes();
  const auto missing = [&] { return excess(bytes, before - store_.bytes()); };
  if (missing() > 0) store_.drop_extras(patching_.get());

  PassPlan left = as_plan(store_.target());
  std::vector<bool> held;
  for (const PlacementPtr& home : store_.homes()) {
    left.resident[held.size()] = store_.resident(held.size());
    held.push_back(home && home->holds > 0);
  }
  if (missing() >= left.resident_bytes()) {
    std::ranges::fill(left.resident, 0);
  } else if (missing() > 0) {
    const Outlook outlook(*blueprint_, *patching_, facilities(), history_, before);
    left = outlook.shed_homes(left, missing(), held);
  }
  store_.shrink_to(left.resident);

  if (missing() > 0) store_.drop_fixtures();
  if (missing() > 0) store_.drop_extras(nullptr);
  is_stale_ = true;
  prefetcher_.restart();
  return before - store_.bytes();
}

void Model::trim_host_tier() {
  std::vector<const Patching*> in_use;
  in_use.reserve(clones_.size());
  for (const PatchingPtr& clone : clones_) in_use.push_back(clone.get());
  tier_.trim(in_use);
}

void Model::unload() {
  give_up(UINT64_MAX);
  tier_.clear();
  is_forced_full_ = false;
}

}  // namespace hoist::residency
