#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "backend/device.hpp"
#include "backend/memory.hpp"
#include "backend/stream.hpp"
#include "hoist/buffer.hpp"
#include "memory/budget.hpp"
#include "memory/free_gauge.hpp"
#include "memory/pressure.hpp"

namespace hoist::memory {

class BlockCache;

/// Why there is no slab.
struct Refusal {
  bool by_driver = false;  ///< else by the budget
  std::string words;       ///< the driver's
};

/// The size of a device's budget.
struct Limit {
  std::uint64_t bytes = 0;
  bool is_default = false;  ///< nobody has named a figure
};

/// All that Hoist reserves on one device. Its own count is the truth; the driver's is a hint.
class DevicePool {
 public:
  using Kind = backend::Memory::Kind;
  /// Frees about that many bytes of weights, and returns how many. No lock of the pool's is held.
  /// With `all_or_nothing` it frees none unless it can free enough.
  using Evictor = std::function<std::uint64_t(std::uint64_t bytes, bool all_or_nothing)>;
  /// Calls `retry` as operations that may hold buffers end, until it returns true or none is left.
  using Waiter = std::function<void(const std::function<bool()>& retry)>;

  /// `hardware` counts too. It is shared by all devices whose memory is physically the same.
  /// If it `is_unified`, so is all of its memory.
  DevicePool(std::shared_ptr<const backend::Device> device, Limit limit,
             std::shared_ptr<Budget> hardware, bool is_unified, Seconds free_figure_lifetime);
  DevicePool(const DevicePool&) = delete;
  DevicePool& operator=(const DevicePool&) = delete;
  ~DevicePool() { close(); }

  [[nodiscard]] const backend::Device& device() const noexcept { return *device_; }

  /// A slab of its own, so that freeing it returns its memory to the driver. If memory is short it
  /// waits for pending frees, releases the cache, calls the pressure callbacks, evicts, and fails.
  [[nodiscard]] Buffer allocate(std::uint64_t bytes, Kind kind = Kind::device);
  /// The same, but it only releases the cache, and so may be called under any lock.
  [[nodiscard]] std::optional<Buffer> try_allocate(std::uint64_t bytes, Kind kind = Kind::device,
                                                   Refusal* why = nullptr);

  /// A block of a slab that stays cached, in the order of a stream unless that is null. If memory
  /// is short it reuses what it can, pending blocks too, and then goes on as `allocate` does.
  [[nodiscard]] Buffer allocate_block(std::uint64_t bytes,
                                      const std::shared_ptr<backend::Stream>& stream);

  /// What the budget would let `try_allocate` have, once pending frees have finished.
  [[nodiscard]] std::uint64_t room() const { return budget_->room(); }
  /// Whether host.memory, and not the device's own budget, is what limits it.
  [[nodiscard]] bool is_capped_by_host() const {
    return device_->info().shares_host_memory && budget_->figures().is_lowered;
  }
  /// False once a budget has been configured or set.
  [[nodiscard]] bool has_default_budget() const noexcept { return has_default_budget_; }
  [[nodiscard]] Limit limit() const noexcept { return {budget_->limit(), has_default_budget_}; }
  [[nodiscard]] std::uint64_t kept_bytes() const noexcept { return kept_bytes_; }
  [[nodiscard]] MemoryStats stats() const;

  /// Gives traces its counters.
  void show(const std::shared_ptr<trace::Recorder>& recorder) {
    budget_->show(recorder, device_->id(), "reserved", "budget");
  }
  /// Notes a stream of the device, which may retain buffers.
  void watch(const std::shared_ptr<backend::Stream>& stream);
  void set_evictor(Evictor evictor);
  // These two only before the pool is shared between threads.
  /// Reserves that much now, for `allocate_block` alone.
  void keep(std::uint64_t bytes);
  void set_waiter(Waiter waiter) { waiter_ = std::move(waiter); }
  [[nodiscard]] PressureCallbacks& pressure_callbacks() noexcept { return pressure_callbacks_; }

  // These wait for streams and call other people's functions, so the caller holds no lock.

  /// Lets pending frees finish, and asks the application to give up that much.
  void relieve(std::uint64_t bytes);
  void set_budget(std::uint64_t bytes);
  /// The same, but false if too much cannot be given up, and a default budget stays one.
  [[nodiscard]] bool try_limit(std::uint64_t bytes);
  [[noreturn]] void fail_to_limit(std::uint64_t bytes) const;
  /// As Budget::impose.
  void impose(Limit limit);
  /// Gives that much back to the driver if it can, and returns how much it was.
  std::uint64_t reclaim(std::uint64_t bytes);
  void empty_cache();
  /// Ends caching, when the streams take no more work.
  void close() noexcept;

 private:
  std::shared_ptr<backend::Memory> reserve(std::uint64_t bytes, Kind kind, Refusal& why);
  std::shared_ptr<backend::Memory> reserve_over_cache(std::uint64_t bytes, Kind kind, Wait wait,
                                                      Refusal& why);
  std::optional<Buffer> find_slab(std::uint64_t bytes, Kind kind, Wait wait, Refusal& why);
  std::optional<Buffer> find_block(std::uint64_t bytes,
                                   const std::shared_ptr<backend::Stream>& stream, Refusal& why);
  Buffer insist(std::uint64_t bytes, const std::function<std::optional<Buffer>(Refusal&)>& find);
  void empty_plugins_cache();
  std::uint64_t evict(std::uint64_t bytes, bool all_or_nothing);
  bool evict_for(const std::function<std::uint64_t()>& lack);
  [[nodiscard]] std::uint64_t shortfall(std::uint64_t bytes, const Refusal& why) const;
  void require_allocatable(std::uint64_t bytes) const;
  [[noreturn]] void fail_short(std::uint64_t bytes, const Refusal& why) const;

  std::shared_ptr<const backend::Device> device_;
  std::shared_ptr<Budget> budget_;
  std::shared_ptr<BlockCache> cache_;
  std::atomic<bool> has_default_budget_;
  bool is_unified_;
  std::uint64_t kept_bytes_ = 0;
  std::atomic<std::uint64_t> driver_allocations_{0};
  mutable FreeGauge gauge_;
  PressureCallbacks pressure_callbacks_;
  Waiter waiter_;

  std::mutex mutex_;  // guards evictor_
  Evictor evictor_;
};

}  // namespace hoist::memory
