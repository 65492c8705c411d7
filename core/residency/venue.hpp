#pragma once

#include <memory>

#include "base/log.hpp"
#include "memory/device_pool.hpp"
#include "transfer/engine.hpp"

namespace hoist::residency {

/// A device as a model sees it: where its memory comes from, and how weights get there.
struct Venue {
  std::shared_ptr<memory::DevicePool> pool;
  std::shared_ptr<transfer::Engine> transfers;
  unsigned transfer_streams;
  Log log;

  [[nodiscard]] const backend::Device& device() const noexcept { return pool->device(); }
  [[nodiscard]] schedule::Scheduler& scheduler() const noexcept { return transfers->scheduler(); }
};

}  // namespace hoist::residency
