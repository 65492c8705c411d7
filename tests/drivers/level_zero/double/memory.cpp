#include <bit>

#include "level_zero/double/objects.hpp"

using namespace hoist::drivers;

namespace {

void* allocate_in(const Call& call, ze_context_handle_t context, Space space,
                  ze_device_handle_t device, std::size_t bytes, std::size_t alignment) {
  call.use(context);
  call.expect(bytes > 0, "the size is 0");
  call.expect(alignment == 0 || std::has_single_bit(alignment),
              "the alignment is not a power of 2");
  Call::fail_if(alignment > 4096, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT);
  Call::fail_if(bytes > max_allocation_bytes(), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
  const int index = device != nullptr ? device->index : 0;
  if (device != nullptr) Call::fail_if_lost(index);
  void* pointer = allocate({.space = space, .device = index, .owner = context}, bytes);
  Call::fail_if(pointer == nullptr, space == Space::pinned ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
                                                           : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
  ++context->children;
  return pointer;
}

std::shared_ptr<Block> block_in(const Call& call, ze_context_handle_t context,
                                const void* pointer) {
  call.use(context);
  auto block = find_block(pointer);
  call.expect(block && block->owner == context, "the memory is not of this context");
  return block;
}

}  // namespace

ze_result_t zeMemAllocDevice(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* there,
                             size_t bytes, size_t alignment, ze_device_handle_t device,
                             void** pointer) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(there, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    *pointer = allocate_in(call, context, Space::device, device, bytes, alignment);
  });
}

ze_result_t zeMemAllocShared(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* there,
                             const ze_host_mem_alloc_desc_t* here, size_t bytes, size_t alignment,
                             ze_device_handle_t device, void** pointer) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(there, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
    call.expect_type(here, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
    call.expect(device != nullptr, "these devices share memory only with the host");
    *pointer = allocate_in(call, context, Space::unified, device, bytes, alignment);
  });
}

ze_result_t zeMemAllocHost(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* here,
                           size_t bytes, size_t alignment, void** pointer) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(here, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
    *pointer = allocate_in(call, context, Space::pinned, nullptr, bytes, alignment);
  });
}

ze_result_t zeContextMakeMemoryResident(ze_context_handle_t context, ze_device_handle_t device,
                                        void* pointer, size_t bytes) {
  return serve(__func__, [&](const Call& call) {
    call.expect(block_in(call, context, pointer)->device == device->index,
                "the memory is on another device");
    Call::fail_if(!resolve(call.name, pointer, bytes, false), ZE_RESULT_ERROR_INVALID_ARGUMENT);
  });
}

ze_result_t zeMemFree(ze_context_handle_t context, void* pointer) {
  return serve(__func__, [&](const Call& call) {
    const Space space = block_in(call, context, pointer)->space;
    Call::fail_if(!release(call.name, space, pointer), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    --context->children;
  });
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t context, const void* pointer,
                                    ze_memory_allocation_properties_t* properties,
                                    ze_device_handle_t* device) {
  return serve(__func__, [&](const Call& call) {
    call.use(context);
    call.expect_type(properties, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
    const auto block = find_block(pointer);
    properties->type = ZE_MEMORY_TYPE_UNKNOWN;
    if (!block || block->owner != context) return;
    constexpr std::array types{ZE_MEMORY_TYPE_DEVICE, ZE_MEMORY_TYPE_SHARED, ZE_MEMORY_TYPE_HOST};
    properties->type = types.at(static_cast<std::size_t>(block->space));
    if (device != nullptr) *device = block->space == Space::pinned ? nullptr : gpu(block->device);
  });
}

ze_result_t zeMemGetAddressRange(ze_context_handle_t context, const void* pointer, void** base,
                                 size_t* bytes) {
  return serve(__func__, [&](const Call& call) {
    const auto block = block_in(call, context, pointer);
    if (base != nullptr) *base = block->base;
    if (bytes != nullptr) *bytes = block->bytes;
  });
}
