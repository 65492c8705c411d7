#include "rocm/device.hpp"

namespace hoist::rocm {
namespace {

hipStream_t as_stream(void* handle) { return static_cast<hipStream_t>(handle); }
hipEvent_t as_event(void* handle) { return static_cast<hipEvent_t>(handle); }

hipMemcpyKind kind_of(Context::Direction direction) {
  if (direction == Context::Direction::on_device) return hipMemcpyDeviceToDevice;
  return direction == Context::Direction::to_host ? hipMemcpyDeviceToHost : hipMemcpyHostToDevice;
}

}  // namespace

void* Context::create_stream() {
  hipStream_t stream = nullptr;
  call(api_.stream_create, &stream, unsigned{hipStreamNonBlocking});
  return stream;
}

void* Context::accept_stream(void* stream) {
  if (stream == hipStreamPerThread) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT,
                        "cannot import the per-thread default stream: it differs on each thread");
  }
  // 1 is hipStreamLegacy, a name for the null stream that many functions do not know.
  if (reinterpret_cast<std::uintptr_t>(stream) <= 1) return nullptr;
  if (Driver::gone() || api_.stream_device.call(as_stream(stream)) != device_) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "cannot import a stream that is not this device's");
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
  call(api_.copy, to, from, bytes, kind_of(direction), as_stream(stream));
}

void Context::copy_rectangle(void* stream, Direction direction, void* to, const void* from,
                             hoist_rows rows) {
  call(api_.copy_rectangle, to, rows.to_pitch, from, rows.from_pitch, rows.bytes, rows.count,
       kind_of(direction), as_stream(stream));
}

void Context::copy_from_peer(void* stream, void* to, cudalike::Context& source, const void* from,
                             std::uint64_t bytes) {
  call(api_.copy_from_peer, to, device_, from, static_cast<Context&>(source).device_, bytes,
       as_stream(stream));
}

void* Context::create_event(bool timed) {
  hipEvent_t event = nullptr;
  call(api_.event_create, &event, timed ? unsigned{hipEventDefault} : hipEventDisableTiming);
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
  return call_unless(hipErrorNotReady, api_.event_query, as_event(event));
}

float Context::milliseconds_between(void* first_event, void* last_event) {
  float milliseconds = 0;
  call(api_.event_elapsed, &milliseconds, as_event(first_event), as_event(last_event));
  return milliseconds;
}

}  // namespace hoist::rocm
