// wgpu-native, opened at run time.
#pragma once

#include <wgpu.h>

#include <cstring>
#include <string>
#include <string_view>

#include "hoist/plugin/library.hpp"

namespace hoist::webgpu {

/// Opens `file`, or else libwgpu_native.so beside the plugin or on the loader's path. Throws
/// HOIST_UNAVAILABLE unless it is of the major version whose structs the headers describe.
plugin::Library open_library(const std::string& file);

inline WGPUStringView view_of(std::string_view text) { return {text.data(), text.size()}; }

inline std::string text_of(WGPUStringView view) {
  if (view.data == nullptr) return {};
  return {view.data, view.length == WGPU_STRLEN ? std::strlen(view.data) : view.length};
}

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared.
#define HOIST_WGPU(member, function) \
  decltype(&function) member = library.require<decltype(&function)>(#function)
// NOLINTEND(bugprone-macro-parentheses)

struct Api {
  plugin::Library library;

  HOIST_WGPU(instance_create, wgpuCreateInstance);
  HOIST_WGPU(instance_adapters, wgpuInstanceEnumerateAdapters);
  HOIST_WGPU(instance_release, wgpuInstanceRelease);
  HOIST_WGPU(adapter_info, wgpuAdapterGetInfo);
  HOIST_WGPU(adapter_info_free, wgpuAdapterInfoFreeMembers);
  HOIST_WGPU(adapter_limits, wgpuAdapterGetLimits);
  HOIST_WGPU(adapter_has, wgpuAdapterHasFeature);
  HOIST_WGPU(adapter_release, wgpuAdapterRelease);

  HOIST_WGPU(device_request, wgpuAdapterRequestDevice);
  HOIST_WGPU(device_poll, wgpuDevicePoll);
  HOIST_WGPU(device_queue, wgpuDeviceGetQueue);
  HOIST_WGPU(device_release, wgpuDeviceRelease);
  HOIST_WGPU(queue_write, wgpuQueueWriteBuffer);
  HOIST_WGPU(queue_submit, wgpuQueueSubmit);
  HOIST_WGPU(queue_on_done, wgpuQueueOnSubmittedWorkDone);
  HOIST_WGPU(queue_release, wgpuQueueRelease);

  HOIST_WGPU(buffer_create, wgpuDeviceCreateBuffer);
  HOIST_WGPU(buffer_map, wgpuBufferMapAsync);
  HOIST_WGPU(buffer_range, wgpuBufferGetMappedRange);
  HOIST_WGPU(buffer_const_range, wgpuBufferGetConstMappedRange);
  HOIST_WGPU(buffer_unmap, wgpuBufferUnmap);
  HOIST_WGPU(buffer_release, wgpuBufferRelease);

  HOIST_WGPU(encoder_create, wgpuDeviceCreateCommandEncoder);
  HOIST_WGPU(encoder_copy, wgpuCommandEncoderCopyBufferToBuffer);
  HOIST_WGPU(encoder_finish, wgpuCommandEncoderFinish);
  HOIST_WGPU(encoder_release, wgpuCommandEncoderRelease);
  HOIST_WGPU(commands_release, wgpuCommandBufferRelease);
  HOIST_WGPU(pass_begin, wgpuCommandEncoderBeginComputePass);
  HOIST_WGPU(pass_set_pipeline, wgpuComputePassEncoderSetPipeline);
  HOIST_WGPU(pass_set_group, wgpuComputePassEncoderSetBindGroup);
  HOIST_WGPU(pass_dispatch, wgpuComputePassEncoderDispatchWorkgroups);
  HOIST_WGPU(pass_end, wgpuComputePassEncoderEnd);
  HOIST_WGPU(pass_release, wgpuComputePassEncoderRelease);

  HOIST_WGPU(shader_create, wgpuDeviceCreateShaderModule);
  HOIST_WGPU(shader_release, wgpuShaderModuleRelease);
  HOIST_WGPU(group_layout_create, wgpuDeviceCreateBindGroupLayout);
  HOIST_WGPU(group_layout_release, wgpuBindGroupLayoutRelease);
  HOIST_WGPU(group_create, wgpuDeviceCreateBindGroup);
  HOIST_WGPU(group_release, wgpuBindGroupRelease);
  HOIST_WGPU(pipeline_layout_create, wgpuDeviceCreatePipelineLayout);
  HOIST_WGPU(pipeline_layout_release, wgpuPipelineLayoutRelease);
  HOIST_WGPU(pipeline_create, wgpuDeviceCreateComputePipeline);
  HOIST_WGPU(pipeline_release, wgpuComputePipelineRelease);
};

#undef HOIST_WGPU

}  // namespace hoist::webgpu
