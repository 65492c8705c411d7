#include "hoist/device.hpp"

#include <algorithm>
#include <utility>

#include "backend/module.hpp"
#include "base/access.hpp"
#include "base/fail.hpp"
#include "runtime/device_state.hpp"

namespace hoist {
namespace {

hoist_native raw(Native native) { return {static_cast<std::uint32_t>(native.kind), native.value}; }

}  // namespace

const DeviceInfo& Device::info() const noexcept { return state_->info(); }

Capabilities Device::capabilities() const { return state_->open().device->capabilities(); }

DeviceProfile Device::profile() const {
  const MemoryStats now = memory();
  if (state_->open().pool->has_default_budget()) return state_->profile(now.free_bytes);
  const std::uint64_t unused = now.budget_bytes - std::min(now.active_bytes, now.budget_bytes);
  return state_->profile(std::min(now.free_bytes, unused));
}

bool Device::is_lost() const noexcept { return state_->is_lost(); }

MemoryStats Device::memory() const { return state_->open().pool->stats(); }

void Device::set_budget(std::uint64_t bytes) const {
  state_->warn_if_oversized(bytes);
  state_->open().pool->set_budget(bytes);
  state_->open().venue->note_new_budget();
}

Buffer Device::allocate(std::uint64_t bytes) const {
  return state_->open().pool->allocate_block(bytes, nullptr);
}

Buffer Device::allocate(std::uint64_t bytes, const Stream& stream) const {
  return state_->open().pool->allocate_block(bytes, Access::stream(stream));
}

Buffer Device::allocate_unified(std::uint64_t bytes) const {
  return state_->open().pool->allocate(bytes, backend::Memory::Kind::unified);
}

void Device::empty_cache() const {
  state_->host_pool().empty_cache();
  state_->open().pool->empty_cache();
}

std::uint64_t Device::reclaim(std::uint64_t bytes) const {
  return state_->open().pool->reclaim(bytes);
}

Subscription Device::on_pressure(std::function<void(std::uint64_t)> give_up) const {
  if (!give_up) fail(ErrorCode::invalid_argument, "{}: the pressure callback is empty", info().id);
  return state_->open().pool->pressure_callbacks().add(std::move(give_up));
}

HostBuffer Device::allocate_host(std::uint64_t bytes) const {
  return state_->host_pool().allocate_buffer(*state_->open().device, bytes);
}

Pin Device::pin(std::span<std::byte> range) const {
  return Access::make<Pin>(state_->host_pool().pin(*state_->open().device, range));
}

Stream Device::stream() const { return Access::make<Stream>(state_->open().compute); }

Stream Device::create_stream() const {
  return Access::make<Stream>(state_->adopt(
      std::make_shared<backend::Stream>(state_->open().device, backend::Stream::Purpose::compute)));
}

Buffer Device::import_buffer(Native memory, std::uint64_t bytes) const {
  if (bytes == 0) return {};
  return Access::make<Buffer>(
      std::make_shared<backend::Memory>(state_->open().device, memory.offset + bytes, raw(memory)),
      memory.offset, bytes);
}

Stream Device::import_stream(Native stream) const {
  return Access::make<Stream>(
      state_->adopt(std::make_shared<backend::Stream>(state_->open().device, raw(stream))));
}

Module Device::load_module(ImageFormat format, std::span<const std::byte> image) const {
  return Access::make<Module>(
      std::make_shared<const backend::Module>(state_->open().device, format, image));
}

}  // namespace hoist
