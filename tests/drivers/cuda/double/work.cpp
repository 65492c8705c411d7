// Memory, streams and events.
#include "api.hpp"

using namespace hoist::drivers;
using namespace hoist::drivers::cuda;
using model::Side;

namespace {

CUresult allocate_in(const char* call, Traits traits, std::size_t bytes, void* result) {
  return in_context(call, [&](int device) {
    if (bytes == 0) return model::refuse(call, "0 bytes is an error");
    traits.device = device;
    void* pointer = nullptr;
    const int code = model::allocate_block(call, traits, bytes, &pointer);
    if (code == 0) std::memcpy(result, &pointer, sizeof pointer);
    return code;
  });
}

CUresult queue_copy(const char* call, CUstream stream, model::Copy copy) {
  copy.pageable_blocks = setting("pageable") == "block";
  return in_context(call, [&](int device) { return model::copy(call, stream, device, copy); });
}

CUresult find_pool(const char* call, CUmemoryPool* pool, CUdevice device) {
  return with_driver(
      call, [&] { return model::find_pool(call, device, reinterpret_cast<model::Pool**>(pool)); });
}

model::Pool* as_pool(CUmemoryPool pool) { return reinterpret_cast<model::Pool*>(pool); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
CUresult cuMemGetInfo(size_t* unused, size_t* total) {
  return in_context(__func__,
                    [&](int device) { return model::memory_info(device, unused, total); });
}

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t bytes) {
  return allocate_in(__func__, {.space = Space::device}, bytes, pointer);
}

CUresult cuMemAllocManaged(CUdeviceptr* pointer, size_t bytes, unsigned flags) {
  if (flags != CU_MEM_ATTACH_GLOBAL) violation(__func__, "not every stream could use the block");
  return allocate_in(__func__, {.space = Space::unified}, bytes, pointer);
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  const unsigned reach = (flags & CU_MEMHOSTALLOC_PORTABLE) != 0 ? model::portable : 0;
  return allocate_in(__func__, {.space = Space::pinned, .flags = reach}, bytes, pointer);
}

// Neither waits, since a real driver need not.
CUresult cuMemFree(CUdeviceptr pointer) {
  return releasing(__func__,
                   [&](int) { return model::free_block("cuMemFree", host_view(pointer)); });
}

CUresult cuMemFreeHost(void* pointer) {
  return releasing(__func__, [&](int) { return model::free_pinned("cuMemFreeHost", pointer); });
}

CUresult cuMemHostRegister(void* pointer, size_t bytes, unsigned flags) {
  const char* call = __func__;
  return in_context(call, [&](int device) -> int {
    const bool read_only = (flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0;
    if (bytes == 0) return model::refuse(call, "0 bytes is an error");
    if (read_only && !is_on("read_only")) {
      return model::refuse(call, "READ_ONLY is not supported", CUDA_ERROR_NOT_SUPPORTED);
    }
    if (find_block(pointer, bytes)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    if (!read_only && !model::is_writable(pointer)) return CUDA_ERROR_INVALID_VALUE;
    const unsigned reach = (flags & CU_MEMHOSTREGISTER_PORTABLE) != 0 ? model::portable : 0;
    register_range({.device = device, .read_only = read_only, .flags = reach}, pointer, bytes);
    return 0;
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return releasing(__func__, [&](int) {
    const bool known = release("cuMemHostUnregister", Space::registered, pointer);
    return known ? CUDA_SUCCESS : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr pointer) {
  return with_driver(__func__, [&] {
    if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
      return model::refuse("cuPointerGetAttribute", "the double lacks that attribute");
    }
    const auto block = find_block(host_view(pointer));
    if (block) *static_cast<int*>(value) = block->device;
    return block ? 0 : model::invalid_value;
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return find_pool(__func__, pool, device);
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return find_pool(__func__, pool, device);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return with_driver(__func__, [&] {
    if (attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) {
      return model::refuse("cuMemPoolGetAttribute", "the double lacks that attribute");
    }
    return *static_cast<cuuint64_t*>(value) = model::pool_reserved(as_pool(pool)), 0;
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  return with_driver(__func__, [&] {
    if (keep == 0) model::pool_trim("cuMemPoolTrimTo", as_pool(pool));
    return 0;
  });
}

// The double has no graphs, so they hold nothing.
CUresult cuDeviceGraphMemTrim(CUdevice /*device*/) {
  return with_driver(__func__, [] { return 0; });
}

CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t bytes, CUstream stream) {
  return in_context(__func__, [&](int device) {
    void* made = nullptr;
    const int code = model::pool_allocate("cuMemAllocAsync", stream, device, bytes, &made);
    *pointer = reinterpret_cast<CUdeviceptr>(made);
    return code;
  });
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  return in_context(__func__, [&](int device) {
    return model::pool_free("cuMemFreeAsync", stream, device, host_view(pointer));
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return queue_copy(__func__, stream, {host_view(to), Side::device, from, Side::host, bytes});
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return queue_copy(__func__, stream, {to, Side::host, host_view(from), Side::device, bytes});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return queue_copy(__func__, stream,
                    {host_view(to), Side::device, host_view(from), Side::device, bytes});
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  if ((copy->srcXInBytes | copy->srcY | copy->dstXInBytes | copy->dstY) != 0) {
    violation(__func__, "the double takes only rows at the origin");
  }
  const bool to_host = copy->dstMemoryType == CU_MEMORYTYPE_HOST;
  const bool from_host = copy->srcMemoryType == CU_MEMORYTYPE_HOST;
  // Within a device, only the pitches that cuMemAllocPitch gives are sure to work.
  if (!to_host && !from_host && (copy->dstPitch | copy->srcPitch) % 512 != 0) {
    return in_context(__func__, [](int) { return model::invalid_value; });
  }
  return queue_copy(
      __func__, stream,
      {to_host ? copy->dstHost : host_view(copy->dstDevice), to_host ? Side::host : Side::device,
       from_host ? copy->srcHost : host_view(copy->srcDevice),
       from_host ? Side::host : Side::device, copy->WidthInBytes,
       hoist_rows{copy->Height, copy->WidthInBytes, copy->dstPitch, copy->srcPitch}});
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream) {
  for (const auto& [pointer, context] : {std::pair{to, to_context}, {from, from_context}}) {
    const auto block = find_block(host_view(pointer));
    if (block && block->device != device_of(__func__, context)) {
      violation(__func__, "a pointer is not of the context given with it");
    }
  }
  return queue_copy(__func__, stream,
                    {host_view(to), Side::device, host_view(from), Side::device, bytes});
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return in_context(__func__, [&](int device) {
    auto* made = model::create_stream("cuStreamCreate", device, flags == CU_STREAM_NON_BLOCKING);
    return *stream = reinterpret_cast<CUstream>(made), 0;
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return releasing(__func__, [&](int) { return model::destroy_stream("cuStreamDestroy", stream); });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return in_context(__func__, [&](int device) {
    if (reinterpret_cast<std::uintptr_t>(stream) <= 2) return *context = context_of(device), 0;
    if (!alive("cuStreamGetCtx", "stream", stream)) return model::invalid_handle;
    return *context = context_of(reinterpret_cast<model::Stream*>(stream)->queue.device()), 0;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return in_context(__func__, [&](int device) {
    return model::synchronize_stream("cuStreamSynchronize", stream, device);
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  if (flags != CU_EVENT_WAIT_DEFAULT) violation(__func__, "the flags are only for captures");
  return in_context(__func__, [&](int device) {
    return model::await_event("cuStreamWaitEvent", stream, event, device);
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  return in_context(__func__, [&](int device) {
    return model::call_host("cuLaunchHostFunc", stream, device, [=] { function(argument); });
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return in_context(__func__, [&](int device) {
    auto* made = model::create_event(device, (flags & CU_EVENT_DISABLE_TIMING) == 0,
                                     (flags & CU_EVENT_BLOCKING_SYNC) != 0);
    return *event = reinterpret_cast<CUevent>(made), 0;
  });
}

CUresult cuEventDestroy(CUevent event) {
  return releasing(__func__, [&](int) { return model::destroy_event("cuEventDestroy", event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return in_context(__func__, [&](int device) {
    return model::record_event("cuEventRecord", event, stream, device);
  });
}

CUresult cuEventQuery(CUevent event) {
  return in_context(__func__, [&](int) { return model::query_event("cuEventQuery", event); });
}

CUresult cuEventSynchronize(CUevent event) {
  const char* call = __func__;
  return in_context(call, [&](int) {
    const model::Event* found = model::find_event(call, event);
    if (found == nullptr) return model::invalid_handle;
    if (!found->blocking) violation(call, "it spins, since the event lacks BLOCKING_SYNC");
    return model::query_event(call, event, forever);
  });
}
// NOLINTEND(readability-identifier-naming)

extern "C" CUresult elapsed_time(float* time, CUevent first, CUevent last)
    EXPORT_AS("cuEventElapsedTime");
CUresult elapsed_time(float* time, CUevent first, CUevent last) {
  const char* call = "cuEventElapsedTime";
  return in_context(call, [&](int) { return model::elapsed_time(call, time, first, last); });
}
