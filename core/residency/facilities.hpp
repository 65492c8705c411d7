#pragma once

#include <cstdint>
#include <memory>

#include "base/log.hpp"
#include "config/settings.hpp"
#include "hoist/policy.hpp"
#include "memory/device_pool.hpp"
#include "memory/host_pool.hpp"
#include "transfer/engine.hpp"

namespace hoist::residency {

/// What all models of a runtime draw on.
struct HostFacilities {
  std::shared_ptr<transfer::Engine> transfers;
  std::shared_ptr<memory::HostPool> pool;
  std::shared_ptr<memory::Budget> weights;  ///< host.weights
  std::uint64_t read_ahead_bytes;
  std::uint64_t staging_bytes;  ///< of host.pinned, which weights leave to transfers
  Simd simd;
  Log log;
  Policy policy;
};

/// A device as a model sees it: where its memory comes from, and how weights get there.
struct Facilities {
  HostFacilities host;
  std::shared_ptr<memory::DevicePool> pool;
  unsigned transfer_streams;
  config::Mode mode;
  MemoryChoice defaults;  ///< the policy's, whatever the config says of the budget

  [[nodiscard]] const backend::Device& device() const noexcept { return pool->device(); }
  [[nodiscard]] transfer::Engine& transfers() const noexcept { return *host.transfers; }
  [[nodiscard]] schedule::Scheduler& scheduler() const noexcept { return transfers().scheduler(); }
  [[nodiscard]] backend::Tracer& tracer() const noexcept { return transfers().tracer(); }

  /// Whether host threads write weights straight into the memory that kernels read.
  [[nodiscard]] bool is_written_in_place() const noexcept {
    return device().info().host_addressable || mode == config::Mode::shared;
  }
  /// A copy in host memory is of no use to a device whose own memory is that same RAM.
  [[nodiscard]] bool has_host_tier() const noexcept {
    return !is_written_in_place() && !device().info().shares_host_memory;
  }
};

}  // namespace hoist::residency
