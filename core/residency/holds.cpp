#include "residency/holds.hpp"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "base/access.hpp"
#include "residency/hold.hpp"
#include "residency/model.hpp"

namespace hoist::residency {

bool Holds::Seeker::is_hindered_by(const Hold& hold) const {
  const Model& holder = hold.model();
  if (&holder == &model) return true;
  return !is_at_own_limit && &holder.venue() == &model.venue() && !holder.stays();
}

void Holds::remove(const Hold& hold) noexcept {
  *std::find(holds_.rbegin(), holds_.rend(), &hold) = holds_.back();
  holds_.pop_back();
  announce_change();
}

void Holds::abandon(Hold& hold) noexcept {
  hold.lessee = {};
  ++abandoned_;
  announce_change();
}

void Holds::announce_change() noexcept {
  if (waiting_.empty()) return;
  waiting_.clear();
  changed_.notify_all();
}

/// Whether some lease in its way belongs to a thread that runs, or that waits with such a hope.
bool Holds::can_go_on(const Seeker& seeker, std::vector<std::thread::id>& stuck) const {
  return std::ranges::any_of(holds_, [&](const Hold* hold) {
    if (std::ranges::count(stuck, hold->lessee) > 0 || !seeker.is_hindered_by(*hold)) return false;
    const auto waiter = waiting_.find(hold->lessee);
    if (waiter == waiting_.end()) return true;
    stuck.push_back(hold->lessee);
    return can_go_on(*waiter->second, stuck);
  });
}

bool Holds::outwait(Lock& lock, Seeker& seeker, const Deadline& deadline) {
  const std::thread::id self = std::this_thread::get_id();
  std::vector<std::thread::id> stuck{self, {}};
  if (can_go_on(seeker, stuck) || seeker.model.venue().preparations > 0) {
    waiting_[self] = &seeker;
    const std::optional<Seconds> left = deadline.patience();
    scheduler_.while_blocked(
        [&] { left ? void(changed_.wait_for(lock, *left)) : changed_.wait(lock); });
    waiting_.erase(self);
    return true;
  }

  // Queued work may be all that keeps a hold. Nobody can tell whether an operation does, or whether
  // it waits for this very thread, so operations get only so many naps to let go.
  const auto is_abandoned = [&](const Hold* hold) {
    return hold->lessee == std::thread::id{} && seeker.is_hindered_by(*hold);
  };
  if (std::ranges::none_of(holds_, is_abandoned)) return false;
  if (std::exchange(seeker.drained_at, abandoned_) != abandoned_) {
    seeker.naps_left = 400;
  } else if (seeker.naps_left-- > 0 && scheduler_.is_busy()) {
    scheduler_.while_blocked([&] { changed_.wait_for(lock, std::chrono::milliseconds(5)); });
  } else if (seeker.naps_left >= 0) {
    seeker.naps_left = -1;  // the last operation may have let go just now
  } else {
    return false;
  }
  if (!deadline.has_passed()) drain_streams(lock, seeker, deadline);
  return true;
}

void Holds::nap(Lock& lock) {
  scheduler_.while_blocked([&] { changed_.wait_for(lock, std::chrono::milliseconds(1)); });
}

bool Holds::has_own_lease() const noexcept {
  return std::ranges::count(holds_, std::this_thread::get_id(), &Hold::lessee) > 0;
}

bool Holds::has_others_lease() const noexcept {
  return std::ranges::any_of(holds_, [](const Hold* hold) {
    return hold->lessee != std::thread::id{} && hold->lessee != std::this_thread::get_id();
  });
}

void Holds::drain_streams(Lock& lock, const Seeker& seeker, const Deadline& deadline) const {
  std::set<StreamPtr> streams;
  for (const Hold* hold : holds_) {
    if (!seeker.is_hindered_by(*hold)) continue;
    streams.insert(hold->stream());
    streams.insert(hold->further_streams.begin(), hold->further_streams.end());
  }
  lock.unlock();
  for (const StreamPtr& stream : streams) {
    const bool has_run =
        !deadline.left() ||
        scheduler_.await(*Access::node(scheduler_.record(stream)), deadline.left());
    if (has_run) stream->drain();
  }
  streams.clear();
  lock.lock();
}

}  // namespace hoist::residency
