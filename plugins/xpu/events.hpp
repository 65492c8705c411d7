// Events that both the host and the device's other streams can wait for.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "hoist/plugin/event_timeline.hpp"
#include "xpu/context.hpp"

namespace hoist::xpu {

using EventPool = Owned<ze_event_pool_handle_t>;

/// Only streams of its own device follow it, so it never outlives the Gpu.
class Event final : public plugin::Event {
 public:
  Event(Gpu& gpu, std::shared_ptr<EventPool> pool, std::uint32_t index)
      : gpu_(gpu), pool_(std::move(pool)), handle_(gpu.api.event_destroy) {
    auto description = tagged<ze_event_desc_t>(ZE_STRUCTURE_TYPE_EVENT_DESC);
    description.index = index;
    // Signalling flushes the device's caches, so that the host sees what was copied before.
    description.signal = description.wait = ZE_EVENT_SCOPE_FLAG_HOST;
    gpu.call(gpu.api.event_create, pool_->get(), &description, handle_.out());
  }

  [[nodiscard]] ze_event_handle_t handle() const noexcept { return handle_.get(); }

  bool passed() override {
    const ze_result_t result = gpu_.api.event_query.attempt(handle());
    if (result == ZE_RESULT_NOT_READY) {
      gpu_.watch_for_loss();
      return false;
    }
    gpu_.check(gpu_.api.event_query.name, result);
    return true;
  }

  void reset() override { gpu_.call(gpu_.api.event_reset, handle()); }

 private:
  Gpu& gpu_;
  std::shared_ptr<EventPool> pool_;
  Owned<ze_event_handle_t> handle_;
};

/// Makes events, for one thread at a time. Each place in a pool is used once, and the pool goes
/// with its last event.
class EventSource {
 public:
  explicit EventSource(Gpu& gpu) : gpu_(gpu) {}

  std::unique_ptr<Event> create() {
    if (used_ == pool_size) {
      auto description = tagged<ze_event_pool_desc_t>(ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
      description.flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
      description.count = pool_size;
      ze_device_handle_t device = gpu_.card.handle;
      auto pool = std::make_shared<EventPool>(gpu_.api.pool_destroy);
      gpu_.call(gpu_.api.pool_create, gpu_.context, &description, 1U, &device, pool->out());
      pool_ = std::move(pool);
      used_ = 0;
    }
    return std::make_unique<Event>(gpu_, pool_, used_++);
  }

 private:
  static constexpr std::uint32_t pool_size = 128;

  Gpu& gpu_;
  std::shared_ptr<EventPool> pool_;
  std::uint32_t used_ = pool_size;
};

}  // namespace hoist::xpu
