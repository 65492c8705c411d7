#include "hoist/device.hpp"

#include "backend/module.hpp"
#include "base/access.hpp"
#include "runtime/device_state.hpp"

namespace hoist {
namespace {

hoist_native raw(Native native) { return {static_cast<std::uint32_t>(native.kind), native.value}; }

}  // namespace

const DeviceInfo& Device::info() const noexcept { return state_->info(); }

Capabilities Device::capabilities() const { return state_->open().device->capabilities(); }

MemoryStats Device::memory() const { return state_->open().venue.pool->stats(); }

void Device::set_budget(std::uint64_t bytes) const { state_->open().venue.pool->set_budget(bytes); }

Buffer Device::allocate(std::uint64_t bytes) const {
  return state_->open().venue.pool->allocate(bytes);
}

Buffer Device::allocate_unified(std::uint64_t bytes) const {
  return state_->open().venue.pool->allocate(bytes, backend::Memory::Kind::unified);
}

void Device::empty_cache() const { state_->open().device->empty_cache(); }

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
