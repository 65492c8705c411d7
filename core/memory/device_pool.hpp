#pragma once

#include <cstdint>
#include <memory>

#include "backend/device.hpp"
#include "backend/memory.hpp"
#include "hoist/buffer.hpp"
#include "memory/budget.hpp"

namespace hoist::memory {

/// All that Hoist reserves on one device. Its own count is the truth; the driver's is a hint.
class DevicePool {
 public:
  /// `hardware` counts too. It is shared by all devices whose memory is physically the same.
  DevicePool(std::shared_ptr<const backend::Device> device, std::uint64_t budget,
             std::shared_ptr<Budget> hardware);

  [[nodiscard]] const backend::Device& device() const noexcept { return *device_; }

  /// A slab of its own, so that freeing it returns its memory to the driver.
  [[nodiscard]] Buffer allocate(std::uint64_t bytes,
                                backend::Memory::Kind kind = backend::Memory::Kind::device);

  void set_budget(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t room() const { return budget_->figures().room(); }
  /// Whether host.memory, and not the device's own budget, is what limits it.
  [[nodiscard]] bool is_capped_by_host() const {
    return device_->info().shares_host_memory && budget_->figures().is_lowered;
  }
  [[nodiscard]] MemoryStats stats() const;

 private:
  std::shared_ptr<const backend::Device> device_;
  std::shared_ptr<Budget> budget_;
};

}  // namespace hoist::memory
