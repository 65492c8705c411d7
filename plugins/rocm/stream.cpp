#include "common/cudalike/context.hpp"

namespace hoist::cudalike {
namespace {

hipMemcpyKind kind_of(Direction direction) {
  if (direction == Direction::on_device) return hipMemcpyDeviceToDevice;
  return direction == Direction::to_host ? hipMemcpyDeviceToHost : hipMemcpyHostToDevice;
}

}  // namespace

hipStream_t Context::accept_stream(hipStream_t stream) {
  // 1 is hipStreamLegacy, a name for the null stream that many functions do not know.
  if (reinterpret_cast<std::uintptr_t>(stream) <= 1) return nullptr;
  if (rocm::exiting || api_.stream_device.call(stream) != device_) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "cannot import a stream that is not this device's");
  }
  return stream;
}

void Context::copy(hipStream_t stream, Direction direction, void* to, const void* from,
                   std::uint64_t bytes) {
  call(api_.copy, to, from, bytes, kind_of(direction), stream);
}

void Context::copy_rectangle(hipStream_t stream, Direction direction, void* to, const void* from,
                             hoist_rows rows) {
  call(api_.copy_rectangle, to, rows.to_pitch, from, rows.from_pitch, rows.bytes, rows.count,
       kind_of(direction), stream);
}

void Context::copy_from_peer(hipStream_t stream, void* to, const Context& source, const void* from,
                             std::uint64_t bytes) {
  call(api_.copy_from_peer, to, device_, from, source.device_, bytes, stream);
}

}  // namespace hoist::cudalike
