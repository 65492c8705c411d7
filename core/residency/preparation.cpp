#include "residency/preparation.hpp"

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "residency/arrival.hpp"
#include "residency/refusal.hpp"

namespace hoist::residency {
namespace {

/// The work on one device. The lock is held throughout, except where a function takes it.
class Preparation {
 public:
  Preparation(Venue& venue, const std::vector<Model*>& models)
      : venue_(venue), kept_bytes_(venue.kept_bytes) {
    const auto priority = [](const Model* model) { return model->standing().priority; };
    for (Model* model : models) {
      models_.insert(std::ranges::upper_bound(models_, priority(model), std::greater{}, priority),
                     model);
    }
    for (Model* model : models_) ++model->preparations;
    ++venue_.preparations;
  }
  Preparation(const Preparation&) = delete;
  Preparation& operator=(const Preparation&) = delete;
  ~Preparation() {
    for (Model* model : models_) --model->preparations;
    --venue_.preparations;
    venue_.residency().holds().announce_change();
  }

  /// Other threads get a second to end the leases that are in the way.
  void check(Lock& lock, std::optional<std::uint64_t> working_memory, bool full) {
    for (Model* model : venue_.victims())
      before_.emplace_back(model->shared_blueprint(), model->stance());
    for (Model* model : models_) model->force_full(full);
    const std::uint64_t working = venue_.within_budget(working_memory.value_or(0));
    Holds& holds = venue_.residency().holds();
    for (const Deadline deadline(Seconds(1));; holds.nap(lock)) {
      try {
        return require_room({models_.data(), models_.size()}, working);
      } catch (const Error& error) {
        const bool may_pass = error.code() == ErrorCode::out_of_memory && holds.has_others_lease();
        if (!may_pass || deadline.has_passed()) throw;
      }
      starvation_.begin();
      venue_.ask_for_way();
    }
  }

  void run(Lock& lock, std::optional<std::uint64_t> working_memory) {
    venue_.lift_ceiling();
    if (working_memory) venue_.reserve_working_memory(*working_memory);
    if (const std::int64_t lack = this->lack(); lack > 0) {
      const Unlocked unlocked(lock);
      venue_.facilities().pool->relieve(lack);
    }
    if (!venue_.residency().is_smart()) venue_.collect(UINT64_MAX, no_floor);

    // Each refusal lowers the venue's ceiling, so this ends.
    for (const Deadline deadline(Seconds(1));;) {
      if (const std::int64_t lack = this->lack(); lack > 0) venue_.collect(lack, no_floor);
      venue_.await_departures(lock);
      measure(lock);
      const bool is_at_least = plan();
      venue_.await_departures(lock);
      std::optional<Shortage> shortage;
      for (Model* model : models_) {
        if (!shortage) shortage = model->furnish();
      }
      if (!shortage) return;
      if (!is_at_least || can_evict_more()) continue;
      const bool may_pass =
          !shortage->why.by_driver && venue_.residency().holds().has_others_lease();
      if (!may_pass || deadline.has_passed()) fail_refused(*shortage);
      starvation_.begin();
      venue_.ask_for_way();
      venue_.residency().holds().nap(lock);
      venue_.lift_ceiling();
    }
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): only if host memory runs out
  void undo(Lock& lock) noexcept {
    venue_.kept_bytes = kept_bytes_;
    venue_.lift_ceiling();
    for (const auto& [blueprint, stance] : before_) {
      if (Model* model = find(*blueprint)) model->restore(stance);
    }
    // A function on a stream may be holding them up. Then the next leases furnish the models.
    if (!backend::Stream::is_calling()) venue_.await_departures(lock);
    for (const auto& [blueprint, stance] : before_) {
      Model* model = find(*blueprint);
      if (model == nullptr) continue;
      try {
        model->furnish();
      } catch (const Error&) {
        model->give_up(0);  // its next lease will try again
      }
      model->prefetch();
    }
  }

 private:
  static std::uint64_t no_floor(const Model&) { return 0; }

  /// Null if it was destroyed while the lock was free.
  [[nodiscard]] Model* find(const Blueprint& blueprint) const {
    for (Model* model : venue_.residency().models()) {
      if (&model->blueprint() == &blueprint) return model;
    }
    return nullptr;
  }

  /// What they may have together, as things are.
  [[nodiscard]] std::int64_t available() const {
    std::int64_t bytes = venue_.balance();
    for (const Model* model : models_) bytes += static_cast<std::int64_t>(model->store().claim());
    return bytes;
  }

  [[nodiscard]] std::int64_t lack() const {
    std::int64_t bytes = -available();
    for (const Model* model : models_) bytes += static_cast<std::int64_t>(model->demand().wanted);
    return bytes;
  }

  [[nodiscard]] bool can_evict_more() const {
    return std::ranges::any_of(venue_.victims(), [](const Model* model) {
      return model->may_be_evicted() && model->store().bytes() > model->store().held_bytes();
    });
  }

  /// The models' shares. All get what is left over, which none has a use for.
  [[nodiscard]] std::vector<std::uint64_t> shares() const {
    std::vector<Demand> demands;
    for (const Model* model : models_) {
      Demand& demand = demands.emplace_back(model->demand());
      if (model->is_full()) demand.least = demand.comfort = demand.wanted;
    }
    std::vector<std::uint64_t> result = divide(demands, std::max<std::int64_t>(available(), 0));
    const std::int64_t left_over = std::max<std::int64_t>(-lack(), 0);
    for (std::uint64_t& share : result) share += left_over;
    return result;
  }

  void measure(Lock& lock) const {
    const std::vector<std::uint64_t> allowances = shares();
    for (std::size_t i = 0; i < models_.size(); ++i) {
      const Model& model = *models_[i];
      const std::uint64_t budget = std::min(allowances[i], model.demand().wanted);
      if (budget >= model.blueprint().whole_bytes + model.overhead()) continue;
      const Unlocked unlocked(lock);
      measure_links(model.blueprint(), model.facilities(), budget);
    }
  }

  /// Returns whether none could do with less.
  bool plan() {
    const std::vector<std::uint64_t> allowances = shares();
    bool is_at_least = true;
    for (std::size_t i = 0; i < models_.size(); ++i) {
      is_at_least &= models_[i]->is_full() || allowances[i] <= models_[i]->demand().least;
      models_[i]->replan(allowances[i]);
    }
    return is_at_least;
  }

  [[noreturn]] void fail_refused(const Shortage& shortage) const {
    const Model& model = *models_.front();
    fail(ErrorCode::out_of_memory,
         "{} ({} more is needed for \"{}\", and no weights are left to evict)",
         shortage.why.by_driver ? shortage.why.words
                                : model.facilities().device().id() + ": the budget is in use",
         format_size(shortage.bytes), model.blueprint().name);
  }

  Venue& venue_;
  std::vector<Model*> models_;  // the most important first
  std::uint64_t kept_bytes_;
  Starvation starvation_{venue_};
  std::vector<std::pair<std::shared_ptr<const Blueprint>, Model::Stance>> before_;
};

}  // namespace

Operation prepare(std::span<const Clone* const> clones, std::optional<std::uint64_t> working_memory,
                  bool full, const OnProgress& on_progress) {
  std::vector<std::pair<Venue*, std::vector<Model*>>> by_venue;
  for (const Clone* clone : clones) {
    Model* model = &clone->model();
    auto entry =
        std::ranges::find(by_venue, &model->venue(), [](const auto& one) { return one.first; });
    if (entry == by_venue.end()) entry = by_venue.insert(entry, {&model->venue(), {}});
    if (std::ranges::count(entry->second, model) == 0) entry->second.push_back(model);
  }

  Model& first = clones.front()->model();
  first.residency().birthplace().refuse_if_inherited();
  std::unique_lock turn(first.residency().preparation_mutex(), std::try_to_lock);
  if (!turn) first.facilities().scheduler().while_blocked([&] { turn.lock(); });
  Lock lock = first.residency().lock();
  std::list<Preparation> preparations;
  for (const auto& [venue, models] : by_venue) preparations.emplace_back(*venue, models);
  try {
    for (Preparation& preparation : preparations) preparation.check(lock, working_memory, full);
    for (Preparation& preparation : preparations) preparation.run(lock, working_memory);
  } catch (...) {
    for (Preparation& preparation : preparations) preparation.undo(lock);
    throw;
  }

  // The first clone of a model is likely to run first, so it has the last word.
  for (std::size_t left = clones.size(); left > 0; --left) {
    const Clone& clone = *clones[left - 1];
    clone.model().touch();
    clone.model().switch_to(clone.patching());
  }
  std::vector<Operation> loads;
  for (const Clone* clone : clones) {
    clone->model().prefetch();
    if (working_memory && !on_progress) clone->model().append_loads_to(loads);
  }
  preparations.clear();
  lock.unlock();
  turn.unlock();
  if (on_progress) await_arrival(clones, on_progress);
  return first.facilities().scheduler().barrier(loads);
}

void keep_on_host(const Clone& clone) {
  const Model* const model = &clone.model();
  Lock lock = model->residency().lock();
  try {
    require_room({&model, 1}, 0);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;  // leases will have ended by then
  }
  const Caching caching = model->host_tier().caching(false);
  lock.unlock();
  if (caching == Caching::bypass) return;
  for (const Asset& asset : model->blueprint().assets) {
    for (const Piece& piece : asset.pieces) model->blueprint().checkpoint.will_read(*piece.tensor);
  }
}

Plan foresee(const Clone& clone) {
  const Model* const model = &clone.model();
  Lock lock = model->residency().lock();
  require_room({&model, 1}, 0);
  const Venue& venue = model->venue();
  const std::uint64_t budget = model->facilities().pool->stats().budget_bytes;
  const std::uint64_t allowance =
      std::min(attainable(venue, {&model, 1}), excess(budget, venue.kept_bytes));
  const std::uint64_t usable = std::min(allowance, model->demand().wanted);
  lock.unlock();
  measure_links(model->blueprint(), model->facilities(), usable);
  return model->plan(allowance);
}

}  // namespace hoist::residency
