#include "cuda/device.hpp"

namespace hoist::cuda {
namespace {

CUstream as_stream(void* handle) { return static_cast<CUstream>(handle); }
CUevent as_event(void* handle) { return static_cast<CUevent>(handle); }

}  // namespace

void* Context::create_stream() {
  CUstream stream = nullptr;
  call(api_.stream_create, &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

void* Context::accept_stream(void* stream) {
  if (stream == CU_STREAM_PER_THREAD) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT,
                        "cannot import the per-thread default stream: it differs on each thread");
  }
  CUcontext owner = nullptr;
  call(api_.stream_context, as_stream(stream), &owner);
  if (owner != handle_) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT,
                        "cannot import a stream that is not of this device's primary context");
  }
  return stream;
}

void Context::synchronize_stream(void* stream) noexcept {
  release(api_.stream_synchronize, as_stream(stream));
}

void Context::destroy_stream(void* stream) noexcept {
  release(api_.stream_destroy, as_stream(stream));
}

void Context::copy(void* stream, Direction direction, void* to, const void* from,
                   std::uint64_t bytes) {
  switch (direction) {
    case Direction::to_device:
      return call(api_.copy_to_device, device_pointer(to), from, bytes, as_stream(stream));
    case Direction::to_host:
      return call(api_.copy_to_host, to, device_pointer(from), bytes, as_stream(stream));
    case Direction::on_device:
      return call(api_.copy_on_device, device_pointer(to), device_pointer(from), bytes,
                  as_stream(stream));
  }
}

// Within the device, the driver may refuse a pitch that cuMemAllocPitch would not have chosen.
void Context::copy_rectangle(void* stream, Direction direction, void* to, const void* from,
                             hoist_rows rows) {
  CUDA_MEMCPY2D copy{};  // of each side's two addresses, the driver reads the one of its type
  copy.srcMemoryType =
      direction == Direction::to_device ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  copy.srcHost = from;
  copy.srcDevice = device_pointer(from);
  copy.srcPitch = rows.from_pitch;
  copy.dstMemoryType = direction == Direction::to_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  copy.dstHost = to;
  copy.dstDevice = device_pointer(to);
  copy.dstPitch = rows.to_pitch;
  copy.WidthInBytes = rows.bytes;
  copy.Height = rows.count;
  call(api_.copy_rectangle, &copy, as_stream(stream));
}

void Context::copy_from_peer(void* stream, void* to, cudalike::Context& source, const void* from,
                             std::uint64_t bytes) {
  call(api_.copy_from_peer, device_pointer(to), handle_, device_pointer(from),
       static_cast<Context&>(source).handle_, bytes, as_stream(stream));
}

void* Context::create_event(bool timed) {
  CUevent event = nullptr;
  call(api_.event_create, &event, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
  return event;
}

void Context::destroy_event(void* event) noexcept { release(api_.event_destroy, as_event(event)); }

void Context::record_event(void* stream, void* event) {
  call(api_.event_record, as_event(event), as_stream(stream));
}

void Context::await_event(void* stream, void* event) {
  call(api_.stream_await, as_stream(stream), as_event(event), 0U);
}

bool Context::event_passed(void* event) {
  return call_unless(CUDA_ERROR_NOT_READY, api_.event_query, as_event(event));
}

float Context::milliseconds_between(void* first_event, void* last_event) {
  float milliseconds = 0;
  call(api_.event_elapsed, &milliseconds, as_event(first_event), as_event(last_event));
  return milliseconds;
}

}  // namespace hoist::cuda
