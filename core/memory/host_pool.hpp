#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "backend/device.hpp"
#include "base/log.hpp"
#include "memory/budget.hpp"

namespace hoist::memory {

/// Host memory that devices copy from and to.
class HostPool {
 public:
  HostPool(std::uint64_t pinned_limit, Log log)
      : pinned_(std::make_shared<Budget>(pinned_limit)), log_(std::move(log)) {}

  /// Pinned for the device's domain where the limit and the driver allow, and otherwise pageable.
  [[nodiscard]] std::shared_ptr<std::byte> allocate(const backend::Device& device,
                                                    std::uint64_t bytes);

 private:
  std::shared_ptr<Budget> pinned_;
  Log log_;
};

}  // namespace hoist::memory
