#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "backend/device.hpp"
#include "base/log.hpp"
#include "base/numa.hpp"
#include "hoist/error.hpp"
#include "hoist/host_memory.hpp"
#include "memory/budget.hpp"

namespace hoist::memory {

struct Pinned;
class PinnedCache;
class PinnedRanges;

/// Host memory that devices copy from and to, close to the device where the machine has NUMA nodes.
/// Blocks count in host.memory, and pinned ones in host.pinned too, in whole pages. They may
/// outlive the pool.
class HostPool {
 public:
  using Block = std::shared_ptr<std::byte>;
  /// Keeps a range pinned until the last copy is destroyed.
  using Pin = std::shared_ptr<const void>;

  /// Without a `numa`, memory lies wherever the system puts it.
  HostPool(std::shared_ptr<Budget> host, std::uint64_t pinned_limit, std::unique_ptr<Numa> numa,
           Log log);

  /// For the application: pinned if possible and otherwise pageable. Only these blocks are cached
  /// when freed. It may wait for streams, and throws if host.memory has no room.
  [[nodiscard]] HostBuffer allocate_buffer(const backend::Device& device, std::uint64_t bytes);
  /// For staging: pinned if possible and otherwise pageable. No transfer can go on without it, so
  /// it comes on top of host.memory.
  [[nodiscard]] Block allocate(const backend::Device& device, std::uint64_t bytes);
  /// Pinned for the device's domain. Null if a limit or the driver forbids it, or it is of no use.
  [[nodiscard]] Block allocate_pinned(const backend::Device& device, std::uint64_t bytes);
  /// Null if host.memory has no room.
  [[nodiscard]] Block allocate_pageable(const backend::Device& device, std::uint64_t bytes);

  /// Pins the caller's own memory, which counts in host.pinned alone. Null if that limit or the
  /// driver forbids it. A range inside one that is pinned already shares its pin.
  [[nodiscard]] Pin pin(const backend::Device& device, std::span<std::byte> range);
  /// The pin or pinned block of the device's domain that covers the whole range, or null.
  [[nodiscard]] Pin pin_of(const backend::Device& device, std::span<const std::byte> range) const;
  [[nodiscard]] bool is_pinned(const backend::Device& device,
                               std::span<const std::byte> range) const {
    return pin_of(device, range) != nullptr;
  }

  /// What is left of host.memory, and how much of that may be pinned, caches included.
  [[nodiscard]] std::uint64_t room() const { return host_->room(); }
  [[nodiscard]] std::uint64_t pinned_room() const;
  [[nodiscard]] HostMemoryStats stats() const;
  /// Gives traces its counters.
  void show(const std::shared_ptr<trace::Recorder>& recorder) {
    host_->show(recorder, trace::host, "reserved", "budget");
    pinned_->show(recorder, trace::host, "pinned");
  }
  void empty_cache();
  /// What is pinned and in use stays so, even above the new limit.
  void limit_pinned(std::uint64_t bytes);

 private:
  [[nodiscard]] std::optional<Pinned> pin_new(const backend::Device& device, std::uint64_t bytes,
                                              Budget& budget);
  [[nodiscard]] Block lend(Pinned parts, const std::weak_ptr<PinnedCache>& cache);
  [[nodiscard]] Block pageable(const backend::Device& device, std::uint64_t bytes, Budget& budget);
  [[nodiscard]] Budget::Receipt take_pinned(const backend::Device& device, std::uint64_t bytes);
  void warn_of_refusal(const Error& error) const;

  std::shared_ptr<Budget> host_;
  std::shared_ptr<Budget> staging_;
  std::shared_ptr<Budget> pinned_;
  std::shared_ptr<PinnedRanges> ranges_;
  std::shared_ptr<PinnedCache> cache_;
  std::unique_ptr<Numa> numa_;
  Log log_;
  mutable std::atomic<bool> has_warned_{false};
};

}  // namespace hoist::memory
