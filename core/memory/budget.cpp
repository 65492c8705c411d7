#include "memory/budget.hpp"

#include <algorithm>
#include <utility>

namespace hoist::memory {

Budget::Receipt Budget::take(std::uint64_t bytes) {
  Receipt from_parent;
  {
    const std::lock_guard lock(mutex_);
    if (bytes > own_.room()) return nullptr;
    if (parent_) {
      from_parent = parent_->take(bytes);
      if (!from_parent) return nullptr;
    }
    own_.taken += bytes;
    own_.peak = std::max(own_.peak, own_.taken);
  }
  return {this, [self = shared_from_this(), bytes, from_parent](const void*) mutable {
            from_parent.reset();
            const std::lock_guard lock(self->mutex_);
            self->own_.taken -= bytes;
          }};
}

bool Budget::set_limit(std::uint64_t limit) {
  const std::lock_guard lock(mutex_);
  if (limit < own_.taken) return false;
  own_.limit = limit;
  return true;
}

Budget::Figures Budget::figures() const {
  const std::lock_guard lock(mutex_);
  Figures figures = own_;
  if (parent_) figures.limit = own_.taken + std::min(own_.room(), parent_->figures().room());
  figures.is_lowered = figures.limit < own_.limit;
  return figures;
}

}  // namespace hoist::memory
