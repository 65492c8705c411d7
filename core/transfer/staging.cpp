#include "transfer/staging.hpp"

#include <algorithm>

namespace hoist::transfer {

Staging::Staging(std::shared_ptr<std::byte> first, std::shared_ptr<std::byte> last,
                 std::uint64_t slot_bytes, unsigned slots)
    : first_(std::move(first)),
      last_(std::move(last)),
      slot_bytes_(slot_bytes),
      holders_(slots, unheld) {
  while (slots > 0) free_.push_back(--slots);
}

void Staging::reconsider() {
  std::unique_lock lock(mutex_);
  rank_again();
  pump(lock);
}

void Staging::rank_again() {
  pumps_since_ranking_ = 0;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto entry = next++;
    if (entry->first == rank_of(entry->second)) continue;
    auto raised = waiting_.extract(entry);
    raised.key() = rank_of(raised.mapped());
    waiting_.insert(std::move(raised));
  }
}

void Staging::add(Feed feed) {
  const Rank rank = rank_of(feed);
  std::unique_lock lock(mutex_);
  if (!feed.is_held_back()) all_are_held_back_ = false;
  waiting_.emplace(rank, std::move(feed));
  pump(lock);
}

/// The end of the line if there is no slot for any.
Staging::Line::iterator Staging::next_to_serve() {
  if (waiting_.empty() || free_.empty()) return waiting_.end();
  const int priority = -waiting_.begin()->first.first;
  if (free_.size() > 1 || priority > std::ranges::max(holders_, {}, &Holder::priority).priority) {
    return waiting_.begin();
  }
  if (all_are_held_back_ || std::ranges::any_of(holders_, &Holder::can_move)) return waiting_.end();
  const auto ready = std::ranges::find_if(
      waiting_, [](const auto& entry) { return !entry.second.is_held_back(); });
  all_are_held_back_ = ready == waiting_.end();
  return ready;
}

/// Takes those that can go along with `first` from the front of the queue.
std::vector<Feed> Staging::take_batch(const Feed& first, int priority) {
  constexpr std::size_t most = 255;  // each may still be a call to the driver
  std::vector<Feed> batch;
  if (!first.is_batchable()) return batch;
  std::uint64_t bytes = first.pipeline().batched_bytes;
  while (!waiting_.empty() && batch.size() < most) {
    auto& [rank, next] = *waiting_.begin();
    bytes += next.pipeline().batched_bytes;
    if (-rank.first != priority || !next.is_batchable() || bytes > first.pipeline().batch_limit) {
      break;
    }
    batch.push_back(std::move(next));
    waiting_.erase(waiting_.begin());
  }
  return batch;
}

void Staging::give_back(unsigned slot) {
  std::unique_lock lock(mutex_);
  holders_[slot] = unheld;
  free_.push_back(slot);
  all_are_held_back_ = false;
  pump(lock);
}

// One thread pumps at a time. Submitting can end a chunk and so return its slot, which then only
// lengthens this loop.
void Staging::pump(std::unique_lock<std::mutex>& lock) {
  // Priorities are lent without notice. A long queue is searched for them less often.
  if (++pumps_since_ranking_ > waiting_.size() / 64) rank_again();
  if (std::exchange(pumping_, true)) return;
  for (auto next = next_to_serve(); next != waiting_.end(); next = next_to_serve()) {
    const unsigned slot = free_.back();
    free_.pop_back();
    auto entry = waiting_.extract(next);
    holders_[slot] = {-entry.key().first, !entry.mapped().is_held_back()};
    std::vector<Feed> batch = take_batch(entry.mapped(), holders_[slot].priority);
    lock.unlock();

    entry.mapped().submit_next(
        {first_.get() + slot * slot_bytes_,
         last_.get() + slot * slot_bytes_,
         {this, [self = shared_from_this(), slot](const void*) { self->give_back(slot); }}},
        batch);
    batch.clear();
    if (entry.mapped().exhausted()) entry = {};

    lock.lock();
    if (entry) waiting_.insert(std::move(entry));
  }
  pumping_ = false;
}

}  // namespace hoist::transfer
