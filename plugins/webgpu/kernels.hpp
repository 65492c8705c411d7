// WGSL modules, and how a launch reaches their entry points:
//
//   argument N, a place   @group(0) @binding(N) var<storage, read_write>, even if it is only read,
//                         because places may share a buffer. It spans the rest of its block, up to
//                         max_binding_bytes, and its offset is a multiple of the device's
//                         alignment.
//   argument N, a value   @group(0) @binding(N) var<uniform>, padded with zeros to 16 bytes
//   group_size            override group_size_x, group_size_y and group_size_z, for the kernel to
//                         use in @workgroup_size. One that states a fixed size keeps it.
//   shared_bytes          override shared_bytes, set unless it is 0
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/plugin/groups.hpp"
#include "webgpu/context.hpp"

namespace hoist::webgpu {

class Kernel final : public plugin::Kernel {
 public:
  /// `values` is the module's buffer for arguments that are passed by value.
  Kernel(Gpu& gpu, WGPUShaderModule shader, WGPUBuffer values, std::string name);

  /// Compiles the entry point at its first launch in each shape.
  void launch(const hoist_launch& launch);
  void launch(plugin::Stream& stream, const hoist_launch& launch) override;

 private:
  struct Shape {
    std::array<std::uint32_t, 3> group_size;
    std::uint32_t shared_bytes;
    std::vector<WGPUBufferBindingType> bindings;

    auto operator<=>(const Shape&) const = default;
  };
  struct Pipeline {
    Owned<WGPUBindGroupLayout> layout;
    Owned<WGPUComputePipeline> handle;
  };

  [[noreturn]] void refuse(const std::string& reason) const;
  [[nodiscard]] Shape shape_of(const hoist_launch& launch) const;
  Owned<WGPUComputePipeline> compile(const Shape& shape, WGPUPipelineLayout layout);
  const Pipeline& pipeline_for(const Shape& shape);
  Owned<WGPUBindGroup> bind(const hoist_launch& launch, WGPUBindGroupLayout layout);

  Gpu& gpu_;
  WGPUShaderModule shader_;
  WGPUBuffer values_;
  std::string name_;
  std::map<Shape, Pipeline> pipelines_;  // guarded by the Gpu's lock
};

class Module final : public plugin::Module {
 public:
  Module(Gpu& gpu, std::string_view source);

  Kernel& find(const char* name) override;

 private:
  Gpu& gpu_;
  Owned<WGPUShaderModule> shader_;
  Owned<WGPUBuffer> values_;
  std::map<std::string, Kernel> kernels_;  // guarded by the Gpu's lock
};

}  // namespace hoist::webgpu
