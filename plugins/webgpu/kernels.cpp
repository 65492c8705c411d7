#include "webgpu/kernels.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "webgpu/memory.hpp"

namespace hoist::webgpu {
namespace {

constexpr std::uint64_t most_value_bytes = 16 << 10;
constexpr std::uint64_t value_padding = 16;

/// wgpu takes text to be UTF-8 without looking.
bool is_utf8(std::string_view text) {
  constexpr std::array<std::uint32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  for (std::size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at++]);
    const int length = std::countl_one(lead);
    if (length == 0) continue;
    if (length == 1 || length > 4) return false;
    std::uint32_t code = lead & (0x7fU >> length);
    for (int count = 1; count < length; ++count) {
      if (at == text.size() || (text[at] & 0xc0) != 0x80) return false;
      code = code << 6 | (text[at++] & 0x3f);
    }
    if (code < least.at(length) || code > 0x10ffff || code >> 11 == 0x1b) return false;
  }
  return true;
}

}  // namespace

Kernel::Kernel(Gpu& gpu, WGPUShaderModule shader, WGPUBuffer values, std::string name)
    : gpu_(gpu), shader_(shader), values_(values), name_(std::move(name)) {
  // Only a pipeline shows whether there is such an entry point.
  compile({{1, 1, 1}, 256, {}}, nullptr);
}

void Kernel::refuse(const std::string& reason) const {
  throw plugin::Error(HOIST_INVALID_ARGUMENT, "kernel \"" + name_ + "\": " + reason);
}

// wgpu checks a group's size and memory before it applies overrides, and so misses these.
Kernel::Shape Kernel::shape_of(const hoist_launch& launch) const {
  const WGPULimits& limits = gpu_.card.limits;
  const auto check = [&](const char* what, std::uint64_t value, std::uint64_t most) {
    if (value == 0 || value > most) {
      refuse(what + (" is " + std::to_string(value)) + ", but must be from 1 to " +
             std::to_string(most));
    }
  };
  const auto [x, y, z] = launch.group_size;
  check("the group's width", x, limits.maxComputeWorkgroupSizeX);
  check("the group's height", y, limits.maxComputeWorkgroupSizeY);
  check("the group's depth", z, limits.maxComputeWorkgroupSizeZ);
  check("the group's size", std::uint64_t{x} * y * z, limits.maxComputeInvocationsPerWorkgroup);
  if (launch.shared_bytes > 0) {
    check("shared_bytes", launch.shared_bytes, limits.maxComputeWorkgroupStorageSize);
  }
  Shape shape{{x, y, z}, launch.shared_bytes, {}};
  for (const hoist_argument& argument : std::span(launch.arguments, launch.argument_count)) {
    shape.bindings.push_back(argument.place.memory != nullptr ? WGPUBufferBindingType_Storage
                                                              : WGPUBufferBindingType_Uniform);
  }
  return shape;
}

Owned<WGPUComputePipeline> Kernel::compile(const Shape& shape, WGPUPipelineLayout layout) {
  const auto constant = [](std::string_view key, std::uint32_t value) {
    return WGPUConstantEntry{nullptr, view_of(key), static_cast<double>(value)};
  };
  const std::array constants{
      constant("group_size_x", shape.group_size[0]), constant("group_size_y", shape.group_size[1]),
      constant("group_size_z", shape.group_size[2]), constant("shared_bytes", shape.shared_bytes)};
  const std::size_t count = constants.size() - (shape.shared_bytes == 0 ? 1 : 0);
  const WGPUComputePipelineDescriptor wanted{
      nullptr, view_of(name_), layout, {nullptr, shader_, view_of(name_), count, constants.data()}};
  return gpu_.make(gpu_.api.pipeline_release, gpu_.api.pipeline_create, gpu_.device(), &wanted);
}

// A layout that wgpu derived would lack the arguments that the entry point does not use.
const Kernel::Pipeline& Kernel::pipeline_for(const Shape& shape) {
  if (const auto found = pipelines_.find(shape); found != pipelines_.end()) return found->second;
  const Api& api = gpu_.api;
  std::vector<WGPUBindGroupLayoutEntry> entries(shape.bindings.size());
  for (std::uint32_t index = 0; index < entries.size(); ++index) {
    entries[index].binding = index;
    entries[index].visibility = WGPUShaderStage_Compute;
    entries[index].buffer.type = shape.bindings[index];
  }
  const WGPUBindGroupLayoutDescriptor group{nullptr, {}, entries.size(), entries.data()};
  Pipeline made;
  made.layout = gpu_.make(api.group_layout_release, api.group_layout_create, gpu_.device(), &group);
  WGPUBindGroupLayout only = made.layout.get();
  const WGPUPipelineLayoutDescriptor groups{nullptr, {}, 1, &only};
  const auto layout =
      gpu_.make(api.pipeline_layout_release, api.pipeline_layout_create, gpu_.device(), &groups);
  made.handle = compile(shape, layout.get());
  return pipelines_.emplace(shape, std::move(made)).first->second;
}

// The values are written in the queue's order, so every launch can use the same buffer.
Owned<WGPUBindGroup> Kernel::bind(const hoist_launch& launch, WGPUBindGroupLayout layout) {
  const hoist_device_info& info = gpu_.card.info;
  std::vector<WGPUBindGroupEntry> entries(launch.argument_count);
  std::vector<std::byte> values;
  for (std::uint32_t index = 0; index < entries.size(); ++index) {
    const auto& [place, value, value_bytes] = launch.arguments[index];
    WGPUBindGroupEntry& entry = entries[index];
    entry.binding = index;
    if (place.memory != nullptr) {
      const Memory& memory = Memory::of(place);
      if (place.offset % info.alignment != 0 || place.offset >= memory.bytes()) {
        refuse("argument " + std::to_string(index) + " is at offset " +
               std::to_string(place.offset) + ", but must be inside its block at a multiple of " +
               std::to_string(info.alignment));
      }
      entry.buffer = memory.buffer();
      entry.offset = place.offset;
      entry.size = std::min(memory.bytes() - place.offset, info.max_binding_bytes);
    } else {
      entry.buffer = values_;
      entry.offset = round_up(values.size(), gpu_.card.limits.minUniformBufferOffsetAlignment);
      if (value_bytes == 0 || value_bytes > most_value_bytes - entry.offset) {
        refuse("argument " + std::to_string(index) + " has " + std::to_string(value_bytes) +
               " bytes, but values must have from 1 to " + std::to_string(most_value_bytes) +
               " in all");
      }
      entry.size = round_up(value_bytes, value_padding);
      values.resize(entry.offset + entry.size);
      std::memcpy(&values[entry.offset], value, value_bytes);
    }
  }
  if (!values.empty()) {
    gpu_.call(gpu_.api.queue_write, gpu_.queue(), values_, 0U, values.data(), values.size());
  }
  const WGPUBindGroupDescriptor wanted{nullptr, view_of(name_), layout, entries.size(),
                                       entries.data()};
  return gpu_.make(gpu_.api.group_release, gpu_.api.group_create, gpu_.device(), &wanted);
}

void Kernel::launch(const hoist_launch& launch) {
  const Api& api = gpu_.api;
  const auto held = gpu_.lock();
  const Pipeline& pipeline = pipeline_for(shape_of(launch));
  const auto group = bind(launch, pipeline.layout.get());
  gpu_.submit([&](WGPUCommandEncoder encoder) {
    const auto pass = gpu_.make(api.pass_release, api.pass_begin, encoder, nullptr);
    gpu_.call(api.pass_set_pipeline, pass.get(), pipeline.handle.get());
    gpu_.call(api.pass_set_group, pass.get(), 0U, group.get(), 0U, nullptr);
    gpu_.call(api.pass_dispatch, pass.get(), launch.groups[0], launch.groups[1], launch.groups[2]);
    gpu_.call(api.pass_end, pass.get());
  });
}

void Kernel::launch(plugin::Stream& /*stream*/, const hoist_launch& launch) {
  this->launch(launch);
}

Module::Module(Gpu& gpu, std::string_view source) : gpu_(gpu) {
  if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
  if (source.ends_with('\0')) source.remove_suffix(1);
  if (source.empty() || !is_utf8(source)) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "the WGSL source is empty, or is not UTF-8");
  }
  const WGPUShaderSourceWGSL text{{nullptr, WGPUSType_ShaderSourceWGSL}, view_of(source)};
  const WGPUShaderModuleDescriptor wanted{&text.chain, {}};
  shader_ = gpu.make(gpu.api.shader_release, gpu.api.shader_create, gpu.device(), &wanted);
  values_ = gpu.make_buffer(most_value_bytes, WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst);
}

Kernel& Module::find(const char* name) {
  if (*name == '\0' || !is_utf8(name)) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "the kernel's name is empty, or is not UTF-8");
  }
  const auto held = gpu_.lock();
  return kernels_.try_emplace(name, gpu_, shader_.get(), values_.get(), name).first->second;
}

}  // namespace hoist::webgpu
