#include "webgpu/device.hpp"

#include "webgpu/stream.hpp"

namespace hoist::webgpu {

std::uint64_t Device::free_bytes() {
  if (const auto bytes = vulkan_.free_bytes(gpu_.card.physical)) return *bytes;
  throw plugin::Error(HOIST_UNSUPPORTED, "the driver lacks VK_EXT_memory_budget");
}

std::unique_ptr<plugin::Memory> Device::allocate(std::uint64_t bytes) {
  return std::make_unique<Memory>(gpu_, bytes);
}

std::unique_ptr<plugin::Stream> Device::create_stream(std::uint32_t /*purpose*/) {
  return std::make_unique<Stream>(gpu_, staging_, builtins_);
}

void Device::empty_cache() {
  staging_.clear();
  // wgpu lets go of released buffers when it learns that their work has finished.
  const auto held = gpu_.lock();
  gpu_.poll();
}

std::unique_ptr<plugin::Module> Device::load_module(std::uint32_t format,
                                                    std::span<const std::byte> image) {
  if (format != HOIST_IMAGE_WGSL) throw plugin::Error(HOIST_UNSUPPORTED, "webgpu takes WGSL only");
  return std::make_unique<Module>(
      gpu_, std::string_view(reinterpret_cast<const char*>(image.data()), image.size()));
}

void Device::prepare_conversion(hoist_dtype to, hoist_dtype from) {
  builtins_.prepare_conversion(to, from);
}

void Device::convert(plugin::Stream& /*stream*/, const hoist_conversion& conversion) {
  builtins_.convert(conversion);
}

}  // namespace hoist::webgpu
