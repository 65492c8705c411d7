#include "common/cudalike/context.hpp"

namespace hoist::cudalike {

using cuda::device_pointer;

CUstream Context::accept_stream(CUstream stream) {
  CUcontext owner = nullptr;
  call(api_.stream_context, stream, &owner);
  if (owner != handle_) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT,
                        "cannot import a stream that is not of this device's primary context");
  }
  return stream;
}

void Context::copy(CUstream stream, Direction direction, void* to, const void* from,
                   std::uint64_t bytes) {
  switch (direction) {
    case Direction::to_device:
      return call(api_.copy_to_device, device_pointer(to), from, bytes, stream);
    case Direction::to_host:
      return call(api_.copy_to_host, to, device_pointer(from), bytes, stream);
    case Direction::on_device:
      return call(api_.copy_on_device, device_pointer(to), device_pointer(from), bytes, stream);
  }
}

// Within the device, the driver may refuse a pitch that cuMemAllocPitch would not have chosen.
void Context::copy_rectangle(CUstream stream, Direction direction, void* to, const void* from,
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
  call(api_.copy_rectangle, &copy, stream);
}

void Context::copy_from_peer(CUstream stream, void* to, const Context& source, const void* from,
                             std::uint64_t bytes) {
  call(api_.copy_from_peer, device_pointer(to), handle_, device_pointer(from), source.handle_,
       bytes, stream);
}

}  // namespace hoist::cudalike
