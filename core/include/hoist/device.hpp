#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "hoist/buffer.hpp"
#include "hoist/device_info.hpp"
#include "hoist/export.hpp"
#include "hoist/host_memory.hpp"
#include "hoist/kernel.hpp"
#include "hoist/policy.hpp"
#include "hoist/stream.hpp"

namespace hoist {

namespace runtime {
class DeviceState;
}

/// Keeps a callback registered until the last copy is destroyed. That waits for a call which is
/// under way on another thread.
using Subscription = std::shared_ptr<const void>;

/// One device of a runtime. Copies name the same device, and any thread may use it. The driver is
/// asked for a context only when something other than `info` is first needed.
class HOIST_API Device {
 public:
  [[nodiscard]] const DeviceInfo& info() const noexcept;
  [[nodiscard]] Capabilities capabilities() const;
  /// Whether its driver has reported it lost, or it has stopped answering. That is for good.
  /// ErrorCode::device_lost alone does not tell, since work that depends on it gets that too.
  [[nodiscard]] bool is_lost() const noexcept;
  /// For a question to the Policy. Its free bytes are no more than an explicit budget leaves.
  [[nodiscard]] DeviceProfile profile() const;

  [[nodiscard]] MemoryStats memory() const;
  /// Limits what Hoist reserves on this device, to the device's size at most: more is cut, with a
  /// warning. Releases the cache and evicts weights to get below it; if that is not enough, throws
  /// ErrorCode::budget_too_small and keeps the old budget.
  void set_budget(std::uint64_t bytes) const;
  /// Memory that any stream may use at once, and that is free as soon as it is dropped. Throws
  /// ErrorCode::out_of_memory, with the figures, if the budget or the driver has no room.
  [[nodiscard]] Buffer allocate(std::uint64_t bytes) const;
  /// The same in a stream's order: it is ready for work queued there from now on, and may be
  /// dropped as soon as its last work has been queued. Copies, launches and operations that
  /// declare it start behind what that stream holds; other work must depend on Runtime::record.
  [[nodiscard]] Buffer allocate(std::uint64_t bytes, const Stream& stream) const;
  /// Memory whose address the host too may use while no queued work does
  /// (Capabilities::unified_memory). It is not cached.
  [[nodiscard]] Buffer allocate_unified(std::uint64_t bytes) const;
  /// Waits for pending frees, and returns to the system the freed memory that Hoist, the plugin and
  /// its driver hold back.
  void empty_cache() const;
  /// Gives at least that much back to the driver if it can, first from the cache and then by
  /// evicting weights, and returns how much it was.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is called for its effect
  std::uint64_t reclaim(std::uint64_t bytes) const;
  /// When memory is short, and before weights are evicted, `give_up` is told how many bytes are
  /// missing, on the thread that needs them. It may free buffers, or the application's own memory.
  /// Several threads may be in it at once.
  [[nodiscard]] Subscription on_pressure(std::function<void(std::uint64_t bytes)> give_up) const;

  /// Host memory near this device: pinned for it where host.pinned and the driver allow, and
  /// otherwise pageable. Throws ErrorCode::out_of_memory if host.memory has no room.
  [[nodiscard]] HostBuffer allocate_host(std::uint64_t bytes) const;
  /// Pins the application's own memory for this device, where host.pinned and the driver allow.
  /// Copies work either way.
  [[nodiscard]] Pin pin(std::span<std::byte> range) const;

  /// The device's compute stream.
  [[nodiscard]] Stream stream() const;
  [[nodiscard]] Stream create_stream() const;

  /// These wrap the application's own objects, which stay its own (Capabilities::import). A buffer
  /// counts in no budget. A stream must outlive the runtime and its handles; a null one is the
  /// vendor's default stream.
  [[nodiscard]] Buffer import_buffer(Native memory, std::uint64_t bytes) const;
  [[nodiscard]] Stream import_stream(Native stream) const;

  /// Throws ErrorCode::invalid_argument, in the compiler's words, if the image does not build.
  [[nodiscard]] Module load_module(ImageFormat format, std::span<const std::byte> image) const;

 private:
  friend struct Access;
  explicit Device(std::shared_ptr<runtime::DeviceState> state) noexcept
      : state_(std::move(state)) {}
  std::shared_ptr<runtime::DeviceState> state_;
};

}  // namespace hoist
