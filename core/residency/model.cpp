#include "residency/model.hpp"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/thread_role.hpp"
#include "hoist/text.hpp"

namespace hoist::residency {
namespace {

template <class Value>
void add_once(std::vector<Value>& values, const Value& value) {
  if (std::ranges::find(values, value) == values.end()) values.push_back(value);
}

}  // namespace

Hold::~Hold() {
  if (placement_) model_->release(*this);
}

Model::Model(Blueprint blueprint, Venue venue, bool prefetches)
    : blueprint_(std::move(blueprint)),
      venue_(std::move(venue)),
      prefetches_(prefetches),
      store_(blueprint_, venue_) {
  prefetch();
}

// On the application's thread the memory is free when this returns. One of Hoist's own must not
// wait, since the work that still uses the memory may need that very thread.
Model::~Model() {
  const Operation retired = store_.retire(store_.clear());
  if (ThreadRole::served() == nullptr) venue_.scheduler().await(*Access::node(retired));
}

ModelStats Model::stats() const {
  const Lock lock(mutex_);
  return {stats_.leases, stats_.misses, store_.bytes_moved()};
}

void Model::require_own(const backend::Stream& stream) const {
  if (&stream.device() != &venue_.device()) {
    fail(ErrorCode::invalid_argument, "the model is on {} but the stream is of {}{}",
         venue_.device().id(), stream.device().id(),
         stream.device().id() == venue_.device().id() ? " in another runtime" : "");
  }
  stream.refuse_if_closed();
}

std::shared_ptr<Hold> Model::lease(std::size_t group, const StreamPtr& stream) {
  require_own(*stream);
  auto hold = std::make_shared<Hold>(shared_from_this(), stream);
  Lock lock(mutex_);
  step_to(group);
  const PlacementPtr placement = obtain(lock, group);
  store_.ensure_loading(*placement);
  holds_.push_back(hold.get());
  hold->placement_ = placement;
  ++placement->holds;
  ++stats_.leases;
  store_.note_stream(stream);
  prefetch();
  const Operation load = *placement->load;
  store_.count_moved(*placement);
  lock.unlock();

  try {
    venue_.scheduler().order(*stream, *Access::node(load));
  } catch (...) {
    lock.lock();
    store_.forget_load(placement);
    throw;
  }
  return hold;
}

void Model::extend(Hold& hold, const StreamPtr& stream) {
  require_own(*stream);
  Lock lock(mutex_);
  add_once(hold.streams_, stream);
  store_.note_stream(stream);
  const std::optional<Operation> load = hold.placement_->load;
  lock.unlock();
  if (load) venue_.scheduler().order(*stream, *Access::node(*load));
}

void Model::end_lease(Hold& hold) {
  const Lock lock(mutex_);
  hold.lessee_ = {};
  ++leases_outlived_;
  announce_change();
}

void Model::release(Hold& hold) noexcept {
  Placement& placement = *hold.placement_;
  std::vector<Operation> readers;
  if (placement.in_ring) {
    for (const StreamPtr& stream : hold.streams_) {
      readers.push_back(venue_.scheduler().record(stream));
    }
  }

  const Lock lock(mutex_);
  std::erase_if(placement.readers,
                [](const Operation& reader) { return reader.state() >= OperationState::done; });
  placement.readers.insert(placement.readers.end(), readers.begin(), readers.end());
  --placement.holds;
  std::erase(holds_, &hold);
  announce_change();
  prefetch();
}

/// Finds the application's place in the order. One that leaves it is followed from where it lands.
void Model::step_to(std::size_t group) {
  const std::vector<std::size_t>& order = blueprint_.layout.order;
  const auto at = [&](std::uint64_t step) { return order[step % order.size()]; };
  if (at(step_) != group && step_ > 0 && at(step_ - 1) == group) return;
  for (std::uint64_t step = step_; step < step_ + order.size(); ++step) {
    if (at(step) != group) continue;
    step_ = step + 1;
    return;
  }
}

// A load that cannot even be started is left to the lease that needs it, which can report why.
void Model::prefetch() try {
  const std::vector<std::size_t>& order = blueprint_.layout.order;
  if (!prefetches_) return;
  for (ahead_ = std::max(ahead_, step_); ahead_ < step_ + order.size(); ++ahead_) {
    const std::size_t group = order[ahead_ % order.size()];
    PlacementPtr placement = store_.find(group);
    if (!placement) placement = store_.prefetch(group, step_);
    if (!placement) return;
    store_.ensure_loading(*placement);
    placement->wanted_before = ahead_ + 1;
  }
} catch (const std::exception& error) {
  venue_.log(LogLevel::debug, "prefetch stopped: {}", error.what());
}

PlacementPtr Model::obtain(Lock& lock, std::size_t group) {
  if (const PlacementPtr& found = store_.find(group); found && found->load) return found;
  ++stats_.misses;
  // Queued work may be all that keeps a hold. Nobody can tell whether an operation does, or whether
  // it waits for this very thread, so operations get only so many naps to let go.
  constexpr auto nap = std::chrono::milliseconds(5);
  int naps_left = 0;
  for (std::optional<std::uint64_t> drained_at;;) {
    if (PlacementPtr placement = store_.find(group)) return placement;
    if (PlacementPtr placement = store_.fetch(group)) {
      ahead_ = step_;  // it may have taken the place of what was prefetched
      return placement;
    }
    if (const PlacementPtr victim = store_.evict_for(group)) {
      evict(lock, victim);
    } else if (others_can_release()) {
      waiting_.push_back(std::this_thread::get_id());
      venue_.scheduler().while_blocked([&] { changed_.wait(lock); });
      std::erase(waiting_, std::this_thread::get_id());
    } else if (std::exchange(drained_at, leases_outlived_) != leases_outlived_) {
      drain_held_streams(lock);
      naps_left = 400;
    } else if (naps_left-- > 0 && any_outlived() && venue_.scheduler().is_busy()) {
      venue_.scheduler().while_blocked([&] { changed_.wait_for(lock, nap); });
      drain_held_streams(lock);
    } else {
      refuse(group);
    }
  }
}

bool Model::any_outlived() const {
  return std::ranges::any_of(holds_,
                             [](const Hold* hold) { return hold->lessee_ == std::thread::id{}; });
}

void Model::evict(Lock& lock, const PlacementPtr& victim) {
  const Operation retired = store_.retire({victim});
  ++evictions_;
  lock.unlock();
  venue_.scheduler().await(*Access::node(retired));
  lock.lock();
  --evictions_;
  store_.freed(victim->group);
  announce_change();
}

// Whoever is waiting will look again, and until then does not count as stuck.
void Model::announce_change() {
  waiting_.clear();
  changed_.notify_all();
}

bool Model::others_can_release() const {
  return evictions_ > 0 || std::ranges::any_of(holds_, [&](const Hold* hold) {
           return hold->lessee_ != std::thread::id{} &&
                  hold->lessee_ != std::this_thread::get_id() &&
                  std::ranges::find(waiting_, hold->lessee_) == waiting_.end();
         });
}

void Model::drain_held_streams(Lock& lock) {
  std::vector<StreamPtr> streams;
  for (const Hold* hold : holds_) {
    for (const StreamPtr& stream : hold->streams_) add_once(streams, stream);
  }
  lock.unlock();
  for (const StreamPtr& stream : streams) stream->drain();
  lock.lock();
}

void Model::refuse(std::size_t group) const {
  const std::vector<GroupLayout>& groups = blueprint_.layout.groups;
  std::set<std::size_t> held;
  for (const Hold* hold : holds_) held.insert(hold->placement_->group);
  std::uint64_t held_bytes = 0;
  std::string names;
  for (const std::size_t other : held) {
    held_bytes += groups[other].footprint;
    if (names.size() > 200) continue;
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", printable(groups[other].name));
  }
  fail(ErrorCode::budget_too_small,
       "{}: group \"{}\" needs {}, and the budget of {} has no such room beside the {} still held "
       "({}); release a lease or a weight first, or raise the budget",
       venue_.device().id(), printable(groups[group].name), format_size(groups[group].footprint),
       format_size(blueprint_.plan.budget_bytes), format_size(held_bytes), names);
}

}  // namespace hoist::residency
