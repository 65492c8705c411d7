#include "memory/budget.hpp"

#include <algorithm>
#include <utility>

namespace hoist::memory {

Budget::Budget(std::uint64_t limit, std::shared_ptr<Budget> parent)
    : parent_(std::move(parent)), limit_(limit) {}

Budget::Receipt Budget::take(std::uint64_t bytes) {
  Receipt from_parent;
  {
    const std::lock_guard lock(mutex_);
    if (bytes > own_untaken()) return nullptr;
    if (parent_) {
      from_parent = parent_->take(bytes);
      if (!from_parent) return nullptr;
    }
    taken_ += bytes;
  }
  return {this, [self = shared_from_this(), bytes, from_parent](const void*) mutable {
            from_parent.reset();
            const std::lock_guard lock(self->mutex_);
            self->taken_ -= bytes;
            self->update_levels();
          }};
}

void Budget::note_peak() {
  const std::lock_guard lock(mutex_);
  peak_ = std::max(peak_, taken_.load());
  update_levels();
  if (parent_) parent_->note_peak();
}

bool Budget::set_limit(std::uint64_t limit) {
  const std::lock_guard lock(mutex_);
  if (limit < taken_) return false;
  limit_ = limit;
  update_levels();
  return true;
}

void Budget::show(const std::shared_ptr<trace::Recorder>& recorder, std::string_view device,
                  std::string_view taken, std::string_view limit) {
  const std::lock_guard lock(mutex_);
  taken_level_.emplace(recorder, device, taken);
  if (!limit.empty()) limit_level_.emplace(recorder, device, limit);
  update_levels();
}

void Budget::update_levels() noexcept {
  if (taken_level_) taken_level_->set(taken_);
  if (limit_level_) limit_level_->set(limit_);
}

void Budget::impose(std::uint64_t limit) {
  const std::lock_guard lock(mutex_);
  limit_ = limit;
  update_levels();
}

Budget::Figures Budget::figures() const {
  const std::lock_guard lock(mutex_);
  const std::uint64_t limit = parent_ ? taken_ + untaken() : limit_.load();
  return {limit, taken_, peak_, limit < limit_};
}

std::uint64_t Budget::own_untaken() const noexcept {
  const std::uint64_t limit = limit_;
  return limit - std::min(limit, taken_.load());
}

std::uint64_t Budget::untaken() const noexcept {
  return parent_ ? std::min(own_untaken(), parent_->untaken()) : own_untaken();
}

std::uint64_t Budget::room() const {
  std::uint64_t in_use = taken_;
  for (const auto& cache : caches()) in_use -= std::min(in_use, cache->releasable());
  const std::uint64_t limit = limit_;
  return std::min(limit - std::min(limit, in_use), parent_ ? parent_->room() : limit);
}

void Budget::make_room(std::uint64_t bytes, Wait wait) {
  if (untaken() >= bytes || (wait == Wait::no && room() < bytes)) return;
  for (const auto& cache : caches()) {
    if (const std::uint64_t have = own_untaken(); have < bytes) cache->release(bytes - have, wait);
  }
  if (parent_ && own_untaken() >= bytes) parent_->make_room(bytes, wait);
}

void Budget::add_cache(const std::weak_ptr<Cache>& cache) {
  const std::lock_guard lock(mutex_);
  caches_.push_back(cache);
  if (parent_) parent_->add_cache(cache);
}

std::vector<std::shared_ptr<Budget::Cache>> Budget::caches() const {
  std::vector<std::shared_ptr<Cache>> alive;
  const std::lock_guard lock(mutex_);
  alive.reserve(caches_.size());
  for (const auto& known : caches_) {
    if (auto cache = known.lock()) alive.push_back(std::move(cache));
  }
  return alive;
}

}  // namespace hoist::memory
