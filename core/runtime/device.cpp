#include "hoist/device.hpp"

#include "base/access.hpp"
#include "runtime/device_state.hpp"

namespace hoist {

const DeviceInfo& Device::info() const noexcept { return state_->info(); }

Capabilities Device::capabilities() const { return state_->open().device->capabilities(); }

MemoryStats Device::memory() const { return state_->open().venue.pool->stats(); }

void Device::set_budget(std::uint64_t bytes) const { state_->open().venue.pool->set_budget(bytes); }

Buffer Device::allocate(std::uint64_t bytes) const {
  return state_->open().venue.pool->allocate(bytes);
}

void Device::empty_cache() const { state_->open().device->empty_cache(); }

Stream Device::stream() const { return Access::make<Stream>(state_->open().compute); }

Stream Device::create_stream() const {
  return Access::make<Stream>(state_->adopt(
      std::make_shared<backend::Stream>(state_->open().device, backend::Stream::Purpose::compute)));
}

}  // namespace hoist
