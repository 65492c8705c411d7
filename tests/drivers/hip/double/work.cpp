// Memory, streams and events.
#include "api.hpp"

using namespace hoist::drivers;
using namespace hoist::drivers::hip;
using model::Side;

namespace {

hipError_t allocate_in(const char* call, Traits traits, std::size_t bytes, void** pointer) {
  return on_device(call, [&](int device) {
    *pointer = nullptr;
    if (bytes == 0) return model::refuse(call, "0 bytes succeeds, but gives null", 0);
    traits.device = device;
    return model::allocate_block(call, traits, bytes, pointer);
  });
}

/// Freeing waits for the whole device.
hipError_t after_all_work(const char* call, const std::function<int()>& body) {
  return always(call, [&](int device) {
    drain_device(device);
    return body();
  });
}

hipError_t queue_copy(const char* call, hipStream_t stream, model::Copy copy) {
  copy.pageable_blocks = true;
  return on_device(call, [&](int device) { return model::copy(call, stream, device, copy); });
}

hipError_t find_pool(const char* call, hipMemPool_t* pool, int device) {
  return always(call, [&](int) {
    return model::find_pool(call, device, reinterpret_cast<model::Pool**>(pool));
  });
}

model::Pool* as_pool(hipMemPool_t pool) { return reinterpret_cast<model::Pool*>(pool); }

/// hipMemoryType, whose numbers HIP 6 moved up by one to make room for "unregistered".
int memory_type(const Block* block) {
  if (block == nullptr) return 0;
  const bool on_host = block->space == Space::pinned || block->space == Space::registered;
  return (on_host ? 0 : 1) + (major_version() >= 6 ? 1 : 0);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
hipError_t hipMemGetInfo(size_t* unused, size_t* total) {
  return on_device(__func__, [&](int device) { return model::memory_info(device, unused, total); });
}

hipError_t hipMalloc(void** pointer, size_t bytes) {
  return allocate_in(__func__, {.space = Space::device}, bytes, pointer);
}

hipError_t hipMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  if (flags != hipMemAttachGlobal) violation(__func__, "not every stream could use the block");
  return allocate_in(__func__, {.space = Space::unified}, bytes, pointer);
}

hipError_t hipHostMalloc(void** pointer, size_t bytes, unsigned flags) {
  const unsigned reach = (flags & hipHostMallocPortable) != 0 ? model::portable : 0;
  return allocate_in(__func__, {.space = Space::pinned, .flags = reach}, bytes, pointer);
}

hipError_t hipFree(void* pointer) {
  return after_all_work(__func__, [&] { return model::free_block("hipFree", pointer); });
}

hipError_t hipHostFree(void* pointer) {
  return after_all_work(__func__, [&] { return model::free_pinned("hipHostFree", pointer); });
}

hipError_t hipHostRegister(void* pointer, size_t bytes, unsigned /*flags*/) {
  return on_device(__func__, [&](int device) {
    const bool read_only = !model::is_writable(pointer);
    if (bytes == 0 || (read_only && !is_on("read_only"))) return model::invalid_value;
    if (find_block(pointer, bytes)) {
      return model::refuse("hipHostRegister", "the range is registered twice, unnoticed", 0);
    }
    register_range({.device = device, .read_only = read_only, .flags = model::portable}, pointer,
                   bytes);
    return 0;
  });
}

hipError_t hipHostUnregister(void* pointer) {
  return after_all_work(__func__, [&] {
    const bool known = release("hipHostUnregister", Space::registered, pointer);
    return known ? hipSuccess : hipErrorHostMemoryNotRegistered;
  });
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
  return always(__func__, [&](int) {
    const auto block = find_block(pointer);
    if (!block && major_version() == 5) return model::invalid_value;
    *attributes = {};
    const int type = memory_type(block.get());
    std::memcpy(attributes, &type, sizeof type);  // the first field, which was renamed too
    attributes->device = block ? block->device : -2;
    attributes->devicePointer = block ? const_cast<void*>(pointer) : nullptr;
    return 0;
  });
}

hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t* pool, int device) {
  return find_pool(__func__, pool, device);
}

hipError_t hipDeviceGetMemPool(hipMemPool_t* pool, int device) {
  return find_pool(__func__, pool, device);
}

hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr attribute, void* value) {
  return always(__func__, [&](int) {
    if (attribute != hipMemPoolAttrReservedMemCurrent) {
      return model::refuse("hipMemPoolGetAttribute", "the double lacks that attribute");
    }
    return *static_cast<std::uint64_t*>(value) = model::pool_reserved(as_pool(pool)), 0;
  });
}

hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t keep) {
  return always(__func__, [&](int) {
    if (keep == 0) model::pool_trim("hipMemPoolTrimTo", as_pool(pool));
    return 0;
  });
}

hipError_t hipMallocAsync(void** pointer, size_t bytes, hipStream_t stream) {
  return on_device(__func__, [&](int device) {
    return model::pool_allocate("hipMallocAsync", stream, device, bytes, pointer);
  });
}

hipError_t hipFreeAsync(void* pointer, hipStream_t stream) {
  return on_device(__func__, [&](int device) {
    return model::pool_free("hipFreeAsync", stream, device, pointer);
  });
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  return queue_copy(__func__, stream,
                    {to, kind == hipMemcpyDeviceToHost ? Side::host : Side::device, from,
                     kind == hipMemcpyHostToDevice ? Side::host : Side::device, bytes});
}

hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t bytes, size_t count, hipMemcpyKind kind, hipStream_t stream) {
  return queue_copy(__func__, stream,
                    {to, kind == hipMemcpyDeviceToHost ? Side::host : Side::device, from,
                     kind == hipMemcpyHostToDevice ? Side::host : Side::device, bytes,
                     hoist_rows{count, bytes, to_pitch, from_pitch}});
}

hipError_t hipMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                              size_t bytes, hipStream_t stream) {
  for (const auto& [pointer, device] : {std::pair{from, from_device}, {to, to_device}}) {
    const auto block = find_block(pointer);
    if (block && block->device != device) {
      violation(__func__, "a pointer is not of the device given with it");
    }
  }
  return queue_copy(__func__, stream, {to, Side::device, from, Side::device, bytes});
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  const char* call = __func__;
  return on_device(call, [&](int device) {
    auto* made = model::create_stream(call, device, flags == hipStreamNonBlocking);
    return *stream = reinterpret_cast<hipStream_t>(made), 0;
  });
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  const char* call = __func__;
  return always(call, [&](int) {
    if (!alive(call, "stream", stream)) return model::invalid_handle;
    if (reinterpret_cast<model::Stream*>(stream)->queue.busy()) {
      violation(call, "the stream was not drained");
    }
    return model::destroy_stream(call, stream);
  });
}

int hipGetStreamDeviceId(hipStream_t stream) {
  if (!alive(__func__, "stream", stream)) return -1;
  return reinterpret_cast<model::Stream*>(stream)->queue.device();
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return on_device(__func__, [&](int device) {
    return model::synchronize_stream("hipStreamSynchronize", stream, device);
  });
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  if (flags != 0) violation(__func__, "the flags must be 0");
  return on_device(__func__, [&](int device) {
    return model::await_event("hipStreamWaitEvent", stream, event, device);
  });
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* argument,
                                unsigned /*flags*/) {
  return on_device(__func__, [&](int device) {
    return model::call_host("hipStreamAddCallback", stream, device,
                            [=] { callback(stream, hipSuccess, argument); });
  });
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return on_device(__func__, [&](int device) {
    auto* made = model::create_event(device, (flags & hipEventDisableTiming) == 0,
                                     (flags & hipEventBlockingSync) != 0);
    return *event = reinterpret_cast<hipEvent_t>(made), 0;
  });
}

hipError_t hipEventDestroy(hipEvent_t event) {
  return always(__func__, [&](int) { return model::destroy_event("hipEventDestroy", event); });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  const char* call = __func__;
  return on_device(call, [&](int device) {
    const model::Event* found = model::find_event(call, event);
    if (found == nullptr) return model::invalid_handle;
    if (const auto last = found->recording(); last && last->setters() + last->waiters() > 0) {
      violation(call, "the event is still pending, so the result is undefined");
    }
    return model::record_event(call, event, stream, device);
  });
}

hipError_t hipEventQuery(hipEvent_t event) {
  return on_device(__func__, [&](int) { return model::query_event("hipEventQuery", event); });
}

hipError_t hipEventElapsedTime(float* time, hipEvent_t first, hipEvent_t last) {
  return on_device(
      __func__, [&](int) { return model::elapsed_time("hipEventElapsedTime", time, first, last); });
}
// NOLINTEND(readability-identifier-naming)
