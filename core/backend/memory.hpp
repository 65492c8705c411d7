#pragma once

#include <cstdint>
#include <memory>

#include "backend/device.hpp"
#include "hoist/device_info.hpp"

namespace hoist::backend {

/// One block from a plugin.
class Memory : public std::enable_shared_from_this<Memory> {
 public:
  enum class Kind : std::uint8_t { device, unified };

  /// `receipt` is kept until after the block has been freed.
  Memory(std::shared_ptr<const Device> device, std::uint64_t bytes, Kind kind,
         std::shared_ptr<const void> receipt);
  /// Wraps the application's own block, which stays the application's.
  Memory(std::shared_ptr<const Device> device, std::uint64_t bytes, hoist_native native);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  [[nodiscard]] const Device& device() const noexcept { return *device_; }
  [[nodiscard]] hoist_place at(std::uint64_t offset) const noexcept { return {handle_, offset}; }
  [[nodiscard]] Native native(std::uint64_t offset) const noexcept;

 private:
  std::shared_ptr<const Device> device_;
  std::shared_ptr<const void> receipt_;
  hoist_memory* handle_ = nullptr;
  hoist_native native_{};
};

}  // namespace hoist::backend
