#include "memory/budget.hpp"

#include <algorithm>

namespace hoist::memory {

Budget::Receipt Budget::take(std::uint64_t bytes, bool may_overdraw) {
  Receipt from_parent;
  {
    const std::lock_guard lock(mutex_);
    if (bytes > own_.room() && !may_overdraw) return nullptr;
    if (parent_) {
      from_parent = parent_->take(bytes, may_overdraw);
      if (!from_parent) return nullptr;
    }
    own_.taken += bytes;
    own_.peak = std::max(own_.peak, own_.taken);
  }
  return {this, [self = shared_from_this(), bytes, from_parent](const void*) mutable {
            from_parent.reset();
            const std::lock_guard lock(self->mutex_);
            self->own_.taken -= bytes;
            ++self->epoch_;
          }};
}

bool Budget::set_limit(std::uint64_t limit) {
  const std::lock_guard lock(mutex_);
  if (limit < own_.taken) return false;
  if (limit > std::exchange(own_.limit, limit)) ++epoch_;
  return true;
}

Budget::Figures Budget::figures() const {
  const std::lock_guard lock(mutex_);
  Figures figures = own_;
  if (parent_) figures.limit = own_.taken + std::min(own_.room(), parent_->figures().room());
  figures.is_lowered = figures.limit < own_.limit;
  return figures;
}

void Budget::add_cache(const std::weak_ptr<Cache>& cache) {
  const std::lock_guard lock(mutex_);
  caches_.push_back(cache);
  if (parent_) parent_->add_cache(cache);
}

std::uint64_t Budget::shortfall(std::uint64_t bytes) const {
  const std::lock_guard lock(mutex_);
  return bytes - std::min(bytes, own_.room());
}

void Budget::make_room(std::uint64_t bytes) {
  std::unique_lock lock(mutex_);
  const auto caches = caches_;
  lock.unlock();
  for (const auto& known : caches) {
    const std::uint64_t missing = shortfall(bytes);
    if (const auto cache = known.lock(); cache && missing > 0) cache->release(missing);
  }
  if (parent_ && shortfall(bytes) == 0) parent_->make_room(bytes);
}

}  // namespace hoist::memory
