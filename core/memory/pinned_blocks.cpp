#include "memory/pinned_blocks.hpp"

#include <algorithm>
#include <iterator>
#include <new>

namespace hoist::memory {

PinnedRanges::Start PinnedRanges::start_of(const backend::Device& device,
                                           const std::byte* first) noexcept {
  return {device.description().pin_domain, reinterpret_cast<std::uintptr_t>(first)};
}

void PinnedRanges::add(const Pinned& pinned, const Pin& pin) {
  const std::lock_guard lock(mutex_);
  ranges_.insert_or_assign(start_of(*pinned.device, pinned.from_driver.get()),
                           Range{pinned.bytes, pin});
}

void PinnedRanges::remove(const Pinned& pinned) noexcept {
  const std::lock_guard lock(mutex_);
  ranges_.erase(start_of(*pinned.device, pinned.from_driver.get()));
}

PinnedRanges::Pin PinnedRanges::covering(const backend::Device& device,
                                         std::span<const std::byte> range) const {
  const auto [domain, address] = start_of(device, range.data());
  const std::lock_guard lock(mutex_);
  const auto next = ranges_.upper_bound({domain, address});
  if (next == ranges_.begin()) return nullptr;
  const auto& [start, found] = *std::prev(next);
  if (start.first != domain || address - start.second + range.size() > found.bytes) return nullptr;
  return found.pin.lock();
}

std::optional<Pinned> PinnedCache::take(const backend::Device& device, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const Pinned& block) {
    return block.device == &device && block.bytes == bytes;
  });
  if (found == blocks_.rend()) return std::nullopt;
  Pinned block = std::move(*found);
  blocks_.erase(std::prev(found.base()));
  bytes_ -= bytes;
  return block;
}

void PinnedCache::keep(Pinned block) noexcept try {
  if (block.bytes > capacity_) return;
  std::unique_lock lock(mutex_);
  bytes_ += blocks_.emplace_back(std::move(block)).bytes;
  const std::uint64_t excess = bytes_ - std::min(bytes_, capacity_.load());
  lock.unlock();
  release(excess, Wait::no);
} catch (const std::bad_alloc&) {
  return;  // the block is freed instead
}

std::uint64_t PinnedCache::releasable() noexcept {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

std::uint64_t PinnedCache::release(std::uint64_t bytes, Wait /*wait*/) {
  std::list<Pinned> dropped;  // freed after the lock
  const std::lock_guard lock(mutex_);
  std::uint64_t released = 0;
  while (released < bytes && !blocks_.empty()) {
    released += blocks_.front().bytes;
    dropped.splice(dropped.end(), blocks_, blocks_.begin());
  }
  bytes_ -= released;
  return released;
}

}  // namespace hoist::memory
