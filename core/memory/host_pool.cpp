#include "memory/host_pool.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <mutex>
#include <utility>

#include "base/pages.hpp"
#include "hoist/units.hpp"

namespace hoist::memory {
namespace {

std::uintptr_t address_of(std::span<const std::byte> range) {
  return reinterpret_cast<std::uintptr_t>(range.data());
}

/// The system locks whole pages.
std::uint64_t bytes_locked_by(std::span<const std::byte> range) {
  return whole_pages(address_of(range) % page_bytes() + range.size());
}

HostPool::Block pageable(std::uint64_t bytes, Budget::Receipt receipt) {
  const auto owner = std::make_shared<std::pair<Budget::Receipt, HostPool::Block>>(
      std::move(receipt), allocate_pages(bytes));
  return {owner, owner->second.get()};
}

}  // namespace

/// Finds the pin that covers an address.
class HostPool::PinnedRanges {
 public:
  using Start = std::pair<backend::Domain, std::uintptr_t>;

  void add(const Start& start, std::uint64_t bytes, const Pin& pin) {
    const std::lock_guard lock(mutex_);
    ranges_.insert_or_assign(start, Range{bytes, pin});
  }

  void remove(const Start& start) noexcept {
    const std::lock_guard lock(mutex_);
    ranges_.erase(start);
  }

  [[nodiscard]] Pin covering(const Start& start, std::uint64_t bytes) const {
    const std::lock_guard lock(mutex_);
    const auto next = ranges_.upper_bound(start);
    if (next == ranges_.begin()) return nullptr;
    const auto& [found, range] = *std::prev(next);
    if (found.first != start.first || start.second - found.second + bytes > range.bytes) {
      return nullptr;
    }
    return range.pin.lock();
  }

 private:
  struct Range {
    std::uint64_t bytes;
    std::weak_ptr<const void> pin;
  };

  mutable std::mutex mutex_;  // guards ranges_
  std::map<Start, Range> ranges_;
};

/// Is forgotten first, then unpinned, and only then stops counting.
struct HostPool::Pinned {
  static Pin make(const std::shared_ptr<PinnedRanges>& ranges, const backend::Device& device,
                  std::span<const std::byte> range, Pinned parts) {
    const PinnedRanges::Start start{device.description().pin_domain, address_of(range)};
    const Pin pin(new Pinned(std::move(parts)), [ranges, start](const Pinned* pinned) {
      ranges->remove(start);
      delete pinned;
    });
    ranges->add(start, range.size(), pin);
    return pin;
  }

  Budget::Receipt in_host;
  Budget::Receipt in_pinned;
  std::shared_ptr<std::byte> from_driver;
};

HostPool::HostPool(std::shared_ptr<Budget> host, std::uint64_t pinned_limit, Log log)
    : host_(std::move(host)),
      pinned_(std::make_shared<Budget>(pinned_limit)),
      ranges_(std::make_shared<PinnedRanges>()),
      log_(std::move(log)) {}

HostPool::Block HostPool::allocate(const backend::Device& device, std::uint64_t bytes) {
  if (Block block = allocate_pinned(device, bytes)) return block;
  if (Block block = allocate_pageable(device, bytes)) return block;
  return pageable(bytes, host_->overdraw(whole_pages(bytes)));
}

HostPool::Block HostPool::allocate_pinned(const backend::Device& device, std::uint64_t bytes) try {
  if (!device.capabilities().pinning || bytes == 0) return nullptr;
  Budget::Receipt in_pinned = take_pinned(device, whole_pages(bytes));
  if (!in_pinned) return nullptr;
  host_->make_room(whole_pages(bytes));
  Budget::Receipt in_host = host_->take(whole_pages(bytes));
  if (!in_host) return nullptr;

  Block block = device.allocate_pinned(bytes);
  const std::span range(block.get(), bytes);
  return {Pinned::make(ranges_, device, range,
                       {std::move(in_host), std::move(in_pinned), std::move(block)}),
          range.data()};
} catch (const Error& error) {
  if (error.code() == ErrorCode::device_lost) throw;
  warn_of_refusal(error);
  return nullptr;
}

HostPool::Block HostPool::allocate_pageable(const backend::Device&, std::uint64_t bytes) {
  host_->make_room(whole_pages(bytes));
  Budget::Receipt receipt = host_->take(whole_pages(bytes));
  return receipt ? pageable(bytes, std::move(receipt)) : nullptr;
}

HostPool::Pin HostPool::pin(const backend::Device& device, std::span<std::byte> range) try {
  if (Pin existing = pin_of(device, range)) return existing;
  if (!device.capabilities().registration || range.empty()) return nullptr;
  Budget::Receipt in_pinned = take_pinned(device, bytes_locked_by(range));
  if (!in_pinned) return nullptr;
  return Pinned::make(ranges_, device, range, {nullptr, std::move(in_pinned), device.pin(range)});
} catch (const Error& error) {
  if (error.code() == ErrorCode::device_lost) throw;
  warn_of_refusal(error);
  return nullptr;
}

HostPool::Pin HostPool::pin_of(const backend::Device& device,
                               std::span<const std::byte> range) const {
  return ranges_->covering({device.description().pin_domain, address_of(range)}, range.size());
}

Budget::Receipt HostPool::take_pinned(const backend::Device& device, std::uint64_t bytes) {
  if (device.info().shares_host_memory) return nullptr;
  Budget::Receipt receipt = pinned_->take(bytes);
  if (!receipt) {
    log_(LogLevel::info, "{}: host.pinned has no room for {}; using pageable memory", device.id(),
         format_size(bytes));
  }
  return receipt;
}

void HostPool::warn_of_refusal(const Error& error) const {
  log_(LogLevel::warning, "{}; using pageable memory, which is slower", error.what());
}

std::uint64_t HostPool::pinned_room() const { return std::min(pinned_->figures().room(), room()); }

HostMemoryStats HostPool::stats() const {
  const Budget::Figures host = host_->figures();
  const Budget::Figures pinned = pinned_->figures();
  return {.budget_bytes = host.limit,
          .reserved_bytes = host.taken,
          .peak_bytes = host.peak,
          .pinned_budget_bytes = pinned.limit,
          .pinned_bytes = pinned.taken,
          .peak_pinned_bytes = pinned.peak};
}

}  // namespace hoist::memory
