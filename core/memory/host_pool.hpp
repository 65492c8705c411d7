#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "backend/device.hpp"
#include "base/log.hpp"
#include "hoist/error.hpp"
#include "hoist/host_memory.hpp"
#include "memory/budget.hpp"

namespace hoist::memory {

/// Host memory that devices copy from and to, close to the device where the machine has NUMA nodes.
/// Blocks count in host.memory, and pinned ones in host.pinned too, in whole pages. They may
/// outlive the pool.
class HostPool {
 public:
  using Block = std::shared_ptr<std::byte>;
  /// Keeps a range pinned until the last copy is destroyed.
  using Pin = std::shared_ptr<const void>;

  HostPool(std::shared_ptr<Budget> host, std::uint64_t pinned_limit, Log log);

  /// For staging: pinned if possible and otherwise pageable. No transfer can go on without it, so
  /// it may overdraw host.memory.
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

  /// What is left of host.memory, and how much of that may be pinned.
  [[nodiscard]] std::uint64_t room() const { return host_->figures().room(); }
  [[nodiscard]] std::uint64_t pinned_room() const;
  [[nodiscard]] HostMemoryStats stats() const;

 private:
  class PinnedRanges;
  struct Pinned;

  [[nodiscard]] Budget::Receipt take_pinned(const backend::Device& device, std::uint64_t bytes);
  void warn_of_refusal(const Error& error) const;

  std::shared_ptr<Budget> host_;
  std::shared_ptr<Budget> pinned_;
  std::shared_ptr<PinnedRanges> ranges_;
  Log log_;
};

}  // namespace hoist::memory
