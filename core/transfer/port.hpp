#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "backend/blocking.hpp"
#include "backend/device.hpp"
#include "memory/device_pool.hpp"
#include "transfer/gauge.hpp"
#include "transfer/meter.hpp"

namespace hoist::transfer {

/// A device as transfers see it. It does not keep the device open.
struct Port {
  /// Without pinned memory, staging would only add a copy.
  [[nodiscard]] bool takes_pageable_memory() const noexcept {
    return !device.capabilities().pinning || device.info().shares_host_memory;
  }
  /// How long a chunk of weights should take. A blocking driver has no next copy waiting, so its
  /// link idles after each call until a thread wakes.
  [[nodiscard]] Seconds slice_of_weights(Seconds usual) const noexcept {
    return backend::is_blocking(device.table()) ? 2 * usual : usual;
  }

  const backend::Device& device;
  std::weak_ptr<memory::DevicePool> pool;
  unsigned streams;
  std::string name;  ///< in the cache; it changes with whatever may change the links
  Gauge& upload;
  Gauge& download;
  Gauge& within;
  Meter meter{};
  std::atomic<std::uint64_t> bytes_copied{0};  ///< counted when they are issued
};

}  // namespace hoist::transfer
