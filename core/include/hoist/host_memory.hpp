// Host memory that devices copy from and to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

namespace hoist {

/// Host memory from Device::allocate_host. Copies share it, and it is freed after the last of them.
class HostBuffer {
 public:
  HostBuffer() = default;

  [[nodiscard]] std::span<std::byte> span() const noexcept {
    return {first_.get(), first_ ? bytes_ : 0};
  }
  [[nodiscard]] bool is_pinned() const noexcept { return first_ && is_pinned_; }

 private:
  friend struct Access;
  HostBuffer(std::shared_ptr<std::byte> first, std::size_t bytes, bool is_pinned) noexcept
      : first_(std::move(first)), bytes_(bytes), is_pinned_(is_pinned) {}

  std::shared_ptr<std::byte> first_;
  std::size_t bytes_ = 0;
  bool is_pinned_ = false;
};

/// Keeps a range of the application's memory pinned, until the last copy is destroyed or unpinned.
/// That must happen before the memory is freed.
class Pin {
 public:
  Pin() = default;

  [[nodiscard]] bool is_pinned() const noexcept { return pin_ != nullptr; }
  void unpin() noexcept { pin_.reset(); }

 private:
  friend struct Access;
  explicit Pin(std::shared_ptr<const void> pin) noexcept : pin_(std::move(pin)) {}
  std::shared_ptr<const void> pin_;
};

struct HostMemoryStats {
  std::uint64_t budget_bytes = 0;  ///< host.memory
  /// Host buffers, weights held on the host, and devices that share the host's RAM.
  std::uint64_t reserved_bytes = 0;
  std::uint64_t peak_bytes = 0;
  std::uint64_t staging_bytes = 0;        ///< for transfers, on top of host.memory
  std::uint64_t pinned_budget_bytes = 0;  ///< host.pinned
  std::uint64_t pinned_bytes = 0;         ///< staging and the application's own ranges too
  std::uint64_t peak_pinned_bytes = 0;
  std::uint64_t cached_bytes = 0;  ///< freed buffers that stay reserved and pinned, for reuse
  std::uint64_t free_bytes = 0;    ///< what the budget leaves, as far as the system has it
};

}  // namespace hoist
