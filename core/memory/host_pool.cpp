#include "memory/host_pool.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/pages.hpp"
#include "hoist/units.hpp"
#include "memory/pinned_blocks.hpp"

namespace hoist::memory {
namespace {

/// How much of the pinned budget may lie idle, waiting to be reused.
constexpr std::uint64_t most_idle_of(std::uint64_t pinned_budget) { return pinned_budget / 8; }

/// The system locks whole pages.
std::uint64_t bytes_locked_by(std::span<const std::byte> range) {
  return whole_pages(reinterpret_cast<std::uintptr_t>(range.data()) % page_bytes() + range.size());
}

Budget::Receipt take_over_caches(Budget& budget, std::uint64_t bytes) {
  budget.make_room(bytes, Wait::no);
  return budget.take(bytes);
}

}  // namespace

HostPool::HostPool(std::shared_ptr<Budget> host, std::uint64_t pinned_limit,
                   std::unique_ptr<Numa> numa, Log log)
    : host_(std::move(host)),
      staging_(std::make_shared<Budget>(UINT64_MAX)),
      pinned_(std::make_shared<Budget>(pinned_limit)),
      ranges_(std::make_shared<PinnedRanges>()),
      cache_(std::make_shared<PinnedCache>(most_idle_of(pinned_limit))),
      numa_(std::move(numa)),
      log_(std::move(log)) {
  host_->add_cache(cache_);
  pinned_->add_cache(cache_);
}

HostBuffer HostPool::allocate_buffer(const backend::Device& device, std::uint64_t bytes) {
  if (bytes == 0) return {};
  device.refuse_if_lost();
  auto pinned = cache_->take(device, whole_pages(bytes));
  if (!pinned) {
    host_->make_room(whole_pages(bytes), Wait::yes);
    pinned = pin_new(device, bytes, *host_);
  }
  if (pinned) return Access::make<HostBuffer>(lend(std::move(*pinned), cache_), bytes, true);
  if (Block block = allocate_pageable(device, bytes)) {
    return Access::make<HostBuffer>(std::move(block), bytes, false);
  }
  if (room() >= whole_pages(bytes)) {
    fail(ErrorCode::out_of_memory, "the system refused {} of host memory", format_size(bytes));
  }
  const HostMemoryStats now = stats();
  fail(ErrorCode::out_of_memory,
       "cannot allocate {} of host memory: {} of {} is in use; free some, or raise host.memory",
       format_size(bytes), format_size(now.reserved_bytes), format_size(now.budget_bytes));
}

HostPool::Block HostPool::allocate(const backend::Device& device, std::uint64_t bytes) {
  auto pinned = pin_new(device, bytes, *staging_);
  return pinned ? lend(std::move(*pinned), {}) : pageable(device, bytes, *staging_);
}

HostPool::Block HostPool::allocate_pinned(const backend::Device& device, std::uint64_t bytes) {
  auto pinned = pin_new(device, bytes, *host_);
  return pinned ? lend(std::move(*pinned), {}) : nullptr;
}

HostPool::Block HostPool::allocate_pageable(const backend::Device& device,
                                            std::uint64_t bytes) try {
  return pageable(device, bytes, *host_);
} catch (const std::bad_alloc&) {
  return nullptr;
}

HostPool::Block HostPool::pageable(const backend::Device& device, std::uint64_t bytes,
                                   Budget& budget) {
  Budget::Receipt receipt = take_over_caches(budget, whole_pages(bytes));
  if (!receipt) return nullptr;
  const auto owner = std::make_shared<std::pair<Budget::Receipt, Block>>(std::move(receipt),
                                                                         allocate_pages(bytes));
  if (numa_) numa_->place({owner->second.get(), bytes}, device.info().pci_address);
  budget.note_peak();
  return {owner, owner->second.get()};
}

std::optional<Pinned> HostPool::pin_new(const backend::Device& device, std::uint64_t bytes,
                                        Budget& budget) try {
  if (!device.capabilities().pinning || bytes == 0) return std::nullopt;
  Pinned pinned{&device, whole_pages(bytes), nullptr, take_pinned(device, whole_pages(bytes)), {}};
  if (pinned.in_pinned) pinned.in_host = take_over_caches(budget, pinned.bytes);
  if (!pinned.in_host) return std::nullopt;
  const auto from_driver = [&] { pinned.from_driver = device.allocate_pinned(pinned.bytes); };
  numa_ ? numa_->allocate_near(device.info().pci_address, from_driver) : from_driver();
  budget.note_peak();
  pinned_->note_peak();
  return pinned;
} catch (const Error& error) {
  if (error.code() == ErrorCode::device_lost) throw;
  warn_of_refusal(error);
  return std::nullopt;
}

HostPool::Pin HostPool::pin(const backend::Device& device, std::span<std::byte> range) try {
  if (Pin existing = pin_of(device, range)) return existing;
  if (!device.capabilities().registration || range.empty()) return nullptr;
  Budget::Receipt in_pinned = take_pinned(device, bytes_locked_by(range));
  if (!in_pinned) return nullptr;
  Pinned pinned{&device, range.size(), nullptr, std::move(in_pinned), device.pin(range)};
  pinned_->note_peak();
  return lend(std::move(pinned), {});
} catch (const Error& error) {
  if (error.code() == ErrorCode::device_lost) throw;
  warn_of_refusal(error);
  return nullptr;
}

/// `pin_of` finds it until the last copy is destroyed. Then it goes to the cache, if there is one.
HostPool::Block HostPool::lend(Pinned parts, const std::weak_ptr<PinnedCache>& cache) {
  const auto take_back = [ranges = ranges_, cache](Pinned* lent) {
    const std::unique_ptr<Pinned> pinned(lent);
    ranges->remove(*pinned);
    if (const auto keeper = cache.lock()) keeper->keep(std::move(*pinned));
  };
  const std::shared_ptr<Pinned> pinned(new Pinned(std::move(parts)), take_back);
  ranges_->add(*pinned, pinned);
  return {pinned, pinned->from_driver.get()};
}

HostPool::Pin HostPool::pin_of(const backend::Device& device,
                               std::span<const std::byte> range) const {
  return ranges_->covering(device, range);
}

Budget::Receipt HostPool::take_pinned(const backend::Device& device, std::uint64_t bytes) {
  if (device.info().shares_host_memory) return nullptr;
  Budget::Receipt receipt = take_over_caches(*pinned_, bytes);
  if (!receipt) {
    log_(LogLevel::info, "{}: host.pinned has no room for {}; using pageable memory", device.id(),
         format_size(bytes));
  }
  return receipt;
}

void HostPool::warn_of_refusal(const Error& error) const {
  log_(has_warned_.exchange(true) ? LogLevel::debug : LogLevel::warning,
       "{}; using pageable memory, which is slower", error.what());
}

void HostPool::empty_cache() { cache_->release(UINT64_MAX, Wait::no); }

void HostPool::limit_pinned(std::uint64_t bytes) {
  if (bytes < pinned_->limit()) empty_cache();
  pinned_->impose(bytes);
  cache_->set_capacity(most_idle_of(bytes));
}

std::uint64_t HostPool::pinned_room() const { return std::min(pinned_->room(), room()); }

HostMemoryStats HostPool::stats() const {
  const Budget::Figures host = host_->figures();
  const Budget::Figures pinned = pinned_->figures();
  return {.budget_bytes = host.limit,
          .reserved_bytes = host.taken,
          .peak_bytes = host.peak,
          .staging_bytes = staging_->figures().taken,
          .pinned_budget_bytes = pinned.limit,
          .pinned_bytes = pinned.taken,
          .peak_pinned_bytes = pinned.peak,
          .cached_bytes = cache_->releasable()};
}

}  // namespace hoist::memory
