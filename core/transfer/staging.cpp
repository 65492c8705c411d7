#include "transfer/staging.hpp"

namespace hoist::transfer {

Staging::Staging(std::shared_ptr<std::byte> first, std::shared_ptr<std::byte> last,
                 std::uint64_t slot_bytes, unsigned slots)
    : first_(std::move(first)), last_(std::move(last)), slot_bytes_(slot_bytes) {
  while (slots > 0) free_.push_back(--slots);
}

void Staging::add(Feed feed) {
  const Rank rank{-int{feed.whole().priority()}, feed.whole().id()};
  std::unique_lock lock(mutex_);
  waiting_.emplace(rank, std::move(feed));
  pump(lock);
}

void Staging::give_back(unsigned slot) {
  std::unique_lock lock(mutex_);
  free_.push_back(slot);
  pump(lock);
}

// One thread pumps at a time. Submitting can end a chunk and so return its slot, which then only
// lengthens this loop.
void Staging::pump(std::unique_lock<std::mutex>& lock) {
  if (std::exchange(pumping_, true)) return;
  while (!free_.empty() && !waiting_.empty()) {
    const unsigned slot = free_.back();
    free_.pop_back();
    auto entry = waiting_.extract(waiting_.begin());
    lock.unlock();

    entry.mapped().submit_next(
        first_.get() + slot * slot_bytes_, last_.get() + slot * slot_bytes_,
        {this, [self = shared_from_this(), slot](const void*) { self->give_back(slot); }});
    if (entry.mapped().exhausted()) entry = {};

    lock.lock();
    if (entry) waiting_.insert(std::move(entry));
  }
  pumping_ = false;
}

}  // namespace hoist::transfer
