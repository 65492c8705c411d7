// The host pool's two books: what is pinned and in use, and what is pinned and waits for reuse.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "backend/device.hpp"
#include "memory/budget.hpp"

namespace hoist::memory {

/// Is unpinned first, and only then stops counting.
struct Pinned {
  const backend::Device* device;
  std::uint64_t bytes;
  Budget::Receipt in_host;  ///< null for the application's own memory
  Budget::Receipt in_pinned;
  std::shared_ptr<std::byte> from_driver;
};

/// Finds the pin that covers an address.
class PinnedRanges {
 public:
  using Pin = std::shared_ptr<const void>;

  void add(const Pinned& pinned, const Pin& pin);
  void remove(const Pinned& pinned) noexcept;
  [[nodiscard]] Pin covering(const backend::Device& device, std::span<const std::byte> range) const;

 private:
  using Start = std::pair<backend::Domain, std::uintptr_t>;
  struct Range {
    std::uint64_t bytes;
    std::weak_ptr<const void> pin;
  };

  static Start start_of(const backend::Device& device, const std::byte* first) noexcept;

  mutable std::mutex mutex_;  // guards ranges_
  std::map<Start, Range> ranges_;
};

/// Freed blocks, kept for a request of the same size: pinning is slow, and unpinning may wait for
/// the whole device.
class PinnedCache final : public Budget::Cache {
 public:
  explicit PinnedCache(std::uint64_t capacity) : capacity_(capacity) {}
  void set_capacity(std::uint64_t capacity) noexcept { capacity_ = capacity; }

  [[nodiscard]] std::optional<Pinned> take(const backend::Device& device, std::uint64_t bytes);
  /// Drops the oldest to stay within the capacity.
  void keep(Pinned block) noexcept;

  [[nodiscard]] std::uint64_t releasable() noexcept override;
  std::uint64_t release(std::uint64_t bytes, Wait wait) override;

 private:
  std::atomic<std::uint64_t> capacity_;

  std::mutex mutex_;          // guards all below
  std::list<Pinned> blocks_;  // oldest first
  std::uint64_t bytes_ = 0;
};

}  // namespace hoist::memory
