#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "config/settings.hpp"
#include "hoist/buffer.hpp"
#include "hoist/operation.hpp"
#include "memory/host_pool.hpp"
#include "schedule/scheduler.hpp"
#include "transfer/image.hpp"
#include "transfer/staging.hpp"
#include "transfer/steps.hpp"

namespace hoist::transfer {

/// Device memory in which narrow chunks wait to be widened.
struct Scratch {
  Buffer buffer;
  std::uint64_t share = 0;  ///< bytes for each transfer stream
};

/// Carries transfers out: chooses the route, and gives its chunks to the scheduler. Each transfer
/// is one operation, which keeps its buffers alive.
class Engine {
 public:
  Engine(std::shared_ptr<schedule::Scheduler> scheduler,
         std::shared_ptr<memory::HostPool> host_pool, config::TransferSettings settings, Simd simd);

  [[nodiscard]] schedule::Scheduler& scheduler() const noexcept { return *scheduler_; }
  [[nodiscard]] std::uint64_t chunk_bytes() const noexcept { return settings_.chunk; }

  /// Fills `to` with as much of the image as it has room for.
  Operation load(const std::shared_ptr<const Image>& image, const Buffer& to,
                 const OperationOptions& options);
  /// Sends `wire`, and has the device widen it into `held`, which has the same tensors.
  Operation load_narrow(const std::shared_ptr<const Image>& wire,
                        const std::shared_ptr<const Image>& held, const Scratch& scratch,
                        const Buffer& to, const OperationOptions& options);

  Operation copy(std::span<const std::byte> from, const Buffer& to,
                 const OperationOptions& options);
  Operation copy(const Buffer& from, std::span<std::byte> to, const OperationOptions& options);
  Operation copy(const Buffer& from, const Buffer& to, const OperationOptions& options);

  /// Gives up the staging memory, and with it the devices.
  void release_staging();

 private:
  using Kept = std::vector<std::shared_ptr<const void>>;

  Operation copy(End from, End to, std::uint64_t bytes, Kept kept, const OperationOptions& options);
  Operation start(Pipeline pipeline, std::shared_ptr<Staging> staging, Kept kept,
                  const OperationOptions& options);
  /// Either device may be null, for the host.
  std::shared_ptr<Staging> staging(const backend::Device* from, const backend::Device* to);

  std::shared_ptr<schedule::Scheduler> scheduler_;
  std::shared_ptr<memory::HostPool> host_pool_;
  config::TransferSettings settings_;
  Simd simd_;

  std::mutex mutex_;  // guards stagings_
  std::map<std::pair<const backend::Device*, const backend::Device*>, std::shared_ptr<Staging>>
      stagings_;
};

}  // namespace hoist::transfer
