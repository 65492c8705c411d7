// How a model grants leases.
#include <algorithm>
#include <utility>

#include "base/access.hpp"
#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "residency/model.hpp"
#include "residency/refusal.hpp"
#include "residency/weights/subject.hpp"

namespace hoist::residency {
namespace {

/// Empty if the lease's loads were under way in time, and were only slow.
std::optional<StallCause> known_cause(const Hold& hold, bool was_missed, bool was_foreseen) {
  if (was_missed && !was_foreseen) return StallCause::unforeseen;
  if (was_missed || hold.has_lacked_room) return StallCause::no_room;
  return std::nullopt;
}

void declare_last_reads(const Hold& hold) noexcept try {
  hold.declare_on(*hold.stream());
  for (const StreamPtr& stream : hold.further_streams) hold.declare_on(*stream);
} catch (const std::exception&) {
  return;  // a fault has been logged, and fails the next work
}

}  // namespace

void Model::require_own(const backend::Stream& stream) const {
  residency().birthplace().refuse_if_inherited();
  const backend::Device& device = facilities().device();
  if (&stream.device() != &device) {
    fail(ErrorCode::invalid_argument, "the model is on {} but the stream is of {}{}", device.id(),
         stream.device().id(), stream.device().id() == device.id() ? " in another runtime" : "");
  }
  stream.refuse_if_closed();
  device.refuse_if_lost();
}

bool Model::lease(Hold& hold, const Deadline& deadline) {
  require_own(*hold.stream());
  if (stopwatch_.is_in_use()) read_stopwatch();
  hold.span = {facilities().tracer(), hold.stream()};

  Lock lock = residency().lock();
  hold.has_lacked_room = venue_->starving > 0;
  if (venue_->starving > 0) venue_->give_way(lock, deadline);
  hold.is_try = deadline.left().has_value();
  const bool was_foreseen = hold.span && foresees(hold.group());
  const History::Position position = arrive(hold);
  if (!obtain(lock, hold, deadline)) return false;
  bool was_missed = false;
  for (const PlacementPtr& placement : hold.placements) {
    if (!placement->is_loaded()) continue;
    const bool is_started = loader_.fill(*placement, hold.patching(), urgency::awaited);
    was_missed |= is_started && placement->has_weights();
    store_.count_moved(*placement);
  }
  if (was_missed) {
    ++misses_;
    prefetcher_.restart();  // it may have taken the place of what was prefetched
  }
  ++leases_;
  const std::vector<Operation> loads = awaited_by(hold);
  prefetch();
  const bool is_timed = position != History::nowhere && should_time();
  lock.unlock();

  try {
    hold.timed_out = !order(*hold.stream(), loads, deadline);
  } catch (...) {
    lock.lock();
    for (const PlacementPtr& placement : hold.placements) {
      if (placement->has_failed()) placement->forget_failure();
    }
    throw;
  }
  hold.is_usable = !hold.timed_out;
  if (hold.is_usable) hold.declare_on(*hold.stream());
  if (hold.span && !hold.timed_out && (hold.has_lacked_room || !loads.empty())) {
    hold.span.end_stall(subject_of(*blueprint_, hold.group()),
                        known_cause(hold, was_missed, was_foreseen));
  }
  if (is_timed && !hold.timed_out) {
    hold.timed_position = position;
    stopwatch_.start(hold.stream(), position);
  }
  return !hold.timed_out;
}

bool Model::foresees(std::size_t group) const noexcept {
  if (!blueprint_->options.prefetch || history_.steps().empty()) return false;
  const Pass::Step& step = history_.at(history_.next());
  return step.group == group && step.is_sure();
}

History::Position Model::arrive(const Hold& hold) {
  touch();
  switch_to(hold.patching());
  const History::Position position = history_.note(hold.group());
  const bool is_step =
      std::exchange(position_, position) != position || position == History::nowhere;
  const bool is_due = is_step && rhythm_.step();
  if (is_due) {
    switches_rarely_ |= leases_ - switched_at_ >= history_.steps().size();
    if (venue_->starving == 0) begin_round();
  }
  return position;
}

/// Only a model that streams has a use for compute times: at first, and now and then to see whether
/// they have changed.
bool Model::should_time() const noexcept {
  return streams_ && !trusts_hints() && facilities().device().capabilities().timing &&
         (!history_.is_timed() || rhythm_.rounds() <= 4 || rhythm_.rounds() % 4 == 0);
}

void Model::read_stopwatch() {
  stopwatch_.stop();
  const std::vector<Stopwatch::Lap> laps = stopwatch_.read();
  if (laps.empty()) return;
  const Lock lock = residency().lock();
  for (const auto& [position, seconds] : laps) {
    if (position < measured_) continue;  // another thread's came first
    measured_ = position;
    history_.measure(position, seconds);
  }
}

bool Model::obtain(Lock& lock, Hold& hold, const Deadline& deadline) {
  if (is_stale_ || !store_.is_on_target()) maintain();
  // A visit would cross the link once more than a home that is about to be there.
  const bool should_wait = store_.awaits_home(blueprint_->groups[hold.group()]);
  if ((should_wait || try_to_hold(hold, false)) && !struggle(lock, hold, deadline)) return false;
  residency().holds().add(hold);
  hold.is_granted = true;
  ++holds_;
  store_.note_stream(hold.stream());
  return true;
}

/// Holds all or nothing. After a shortage it may evict, sparing what it did find.
std::optional<Shortage> Model::try_to_hold(Hold& hold, bool may_evict) {
  std::optional<Shortage> shortage;
  try {
    shortage = store_.hold(blueprint_->groups[hold.group()], hold.patching(), hold.is_try,
                           hold.placements);
    if (shortage && may_evict) venue_->make_room(*this, *shortage);
  } catch (...) {
    store_.let_go(std::exchange(hold.placements, {}));
    throw;
  }
  if (shortage) store_.let_go(std::exchange(hold.placements, {}));
  return shortage;
}

/// In order: waits for memory that is on its way back, asks the application, evicts, and waits for
/// other leases.
bool Model::struggle(Lock& lock, Hold& hold, const Deadline& deadline) {
  hold.has_lacked_room = true;
  Starvation starvation(*venue_);
  Holds::Seeker seeker{*this};
  bool has_asked = deadline.left().has_value();  // the application might take any time
  for (bool may_evict = false;;) {
    deadline.check_in(lock);
    if (venue_->departures().bytes() > 0 && !venue_->await_departures(lock, deadline)) return false;
    hold.stream()->refuse_if_closed();
    maintain();
    const bool is_all_free = venue_->departures().bytes() == 0;
    const std::uint64_t reserved = venue_->reserved_bytes();
    const std::optional<Shortage> shortage = try_to_hold(hold, may_evict && is_all_free);
    if (!shortage) return true;
    if (!is_all_free || venue_->reserved_bytes() < reserved) continue;

    seeker.is_at_own_limit = over_own_limit(shortage->bytes) > 0;
    if (!seeker.is_at_own_limit && !std::exchange(has_asked, true)) {
      const std::uint64_t over = excess(shortage->bytes, facilities().pool->room());
      const Unlocked unlocked(lock);
      facilities().pool->relieve(over == 0 && shortage->why.by_driver ? shortage->bytes : over);
      continue;
    }
    require_attainable(hold);
    starvation.begin();
    if (!std::exchange(may_evict, true)) continue;
    if (drop_arenas_for(hold)) continue;
    if (deadline.has_passed()) return false;
    venue_->ask_for_way();
    if (!residency().holds().outwait(lock, seeker, deadline)) {
      ask_holders_for_room();
      refuse(hold, *shortage);
    }
  }
}

/// One lease pins a whole ring, so models whose leases enclose this one's need smaller rings.
void Model::ask_holders_for_room() const {
  for (Model* other : venue_->victims()) {
    if (other == this || other->holds_ == 0 || other->room_beside_ >= demand().least) continue;
    other->room_beside_ = demand().least;
    other->is_stale_ = true;
  }
}

/// A group with several parts may fit only without the room that its first ones waste in an arena.
bool Model::drop_arenas_for(const Hold& hold) {
  const GroupLayout& group = blueprint_->groups[hold.group()];
  const bool has_arenas = store_.target().ring + store_.target().workspace > 0;
  const bool has_parts = group.units.size() > 1 || overhead() > 0;
  return holds_ == 0 && !keeps_addresses() && has_arenas && has_parts && give_up(UINT64_MAX) > 0;
}

std::vector<Operation> Model::awaited_by(const Hold& hold) const {
  std::vector<Operation> loads;
  for (const PlacementPtr& placement : hold.placements) {
    if (placement->kind == Placement::Kind::workspace) placement->users.append_to(loads);
    loads.insert(loads.end(), placement->loads.begin(), placement->loads.end());
  }
  return loads;
}

bool Model::order(backend::Stream& stream, const std::vector<Operation>& loads,
                  const Deadline& deadline) const {
  schedule::Scheduler& scheduler = facilities().scheduler();
  return std::ranges::all_of(loads, [&](const Operation& load) {
    return deadline.wait(
        [&](auto timeout) { return scheduler.order(stream, *Access::node(load), timeout); });
  });
}

void Model::extend(Hold& hold, const StreamPtr& stream) {
  require_own(*stream);
  Lock lock = residency().lock();
  hold.further_streams.push_back(stream);
  store_.note_stream(stream);
  const std::vector<Operation> loads = awaited_by(hold);
  lock.unlock();
  order(*stream, loads, {});
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if host memory runs out
void Model::end_lease(Hold& hold, bool is_outlived) noexcept {
  if (residency().birthplace().is_inherited()) return;
  if (hold.timed_position) stopwatch_.stop(hold.timed_position);
  if (hold.span) hold.span.end(Activity::compute, subject_of(*blueprint_, hold.group()));
  if (!is_outlived) return;
  const Lock lock = residency().lock();
  residency().holds().abandon(hold);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if host memory runs out
void Model::release(Hold& hold) noexcept {
  if (hold.is_usable) declare_last_reads(hold);
  const auto is_in_arena = [](const PlacementPtr& placement) { return placement->in_arena; };
  std::vector<Operation> readers;
  if (std::ranges::any_of(hold.placements, is_in_arena)) {
    readers.push_back(facilities().scheduler().record(hold.stream()));
    for (const StreamPtr& stream : hold.further_streams) {
      readers.push_back(facilities().scheduler().record(stream));
    }
  }

  const Lock lock = residency().lock();
  bool has_guest = false;
  for (const PlacementPtr& placement : hold.placements) {
    if (placement->in_arena) placement->users.add(readers);
    placement->is_awaited = hold.timed_out && placement->has_weights();
    has_guest |= placement->is_passing() && !placement->in_arena;
  }
  store_.let_go(hold.placements);
  --holds_;
  touch();
  residency().holds().remove(hold);
  if (has_guest && !hold.timed_out) store_.drop_extras(patching_.get());
  if (!is_stale_) prefetch();
}

}  // namespace hoist::residency
