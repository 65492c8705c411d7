#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "hoist/plugin/groups.hpp"
#include "webgpu/builtin.hpp"
#include "webgpu/memory.hpp"

namespace hoist::webgpu {

class Device final : public plugin::Device,
                     public plugin::Cache,
                     public plugin::Kernels,
                     public plugin::Convert {
 public:
  Device(const Api& api, const Vulkan& vulkan, const Card& card, const plugin::Host& host)
      : vulkan_(vulkan), gpu_(api, card, host) {}

  std::uint64_t free_bytes() override;
  std::unique_ptr<plugin::Memory> allocate(std::uint64_t bytes) override;
  std::unique_ptr<plugin::Stream> create_stream(std::uint32_t purpose) override;
  void empty_cache() override;
  std::unique_ptr<plugin::Module> load_module(std::uint32_t format,
                                              std::span<const std::byte> image) override;
  void prepare_conversion(hoist_dtype to, hoist_dtype from) override;
  void convert(plugin::Stream& stream, const hoist_conversion& conversion) override;

 private:
  const Vulkan& vulkan_;
  Gpu gpu_;
  Staging staging_{gpu_};
  Builtins builtins_{gpu_};
};

}  // namespace hoist::webgpu
