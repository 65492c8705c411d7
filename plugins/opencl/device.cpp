#include "opencl/device.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <utility>

#include "opencl/stream.hpp"

namespace hoist::opencl {
namespace {

struct Timestamp final : plugin::Timestamp {
  explicit Timestamp(Queue::Command queued) : marker(std::move(queued)) {}

  Queue::Command marker;
};

}  // namespace

bool Device::offers(std::uint32_t group) const noexcept {
  const bool compiles = group == HOIST_GROUP_KERNELS || group == HOIST_GROUP_CONVERT;
  return !compiles || context_.card.has_compiler;
}

std::uint64_t Device::free_bytes() {
  context_.throw_if_lost();
  const Card& card = context_.card;
  if (card.reports_free_memory) {
    // In KiB: all that is free, and the largest block.
    const auto free = context_.api.device_info.find<std::array<std::size_t, 2>>(
        card.handle, CL_DEVICE_GLOBAL_FREE_MEMORY_AMD);
    if (free) return std::min<std::uint64_t>(free->front() * 1024, card.info.total_bytes);
  }
  throw plugin::Error(HOIST_UNSUPPORTED, "this OpenCL driver does not report free memory");
}

std::unique_ptr<plugin::Memory> Device::allocate(std::uint64_t bytes) {
  return allocator_.allocate(bytes);
}

std::unique_ptr<plugin::Memory> Device::import_memory(hoist_native native, std::uint64_t bytes) {
  return allocator_.wrap(native, bytes);
}

void* Device::allocate_pinned(std::uint64_t bytes) { return allocator_.pin(bytes); }

void Device::free_pinned(void* pointer) noexcept { allocator_.unpin(pointer); }

// The driver chooses an engine for each command.
std::unique_ptr<plugin::Stream> Device::create_stream(std::uint32_t /*purpose*/) {
  return std::make_unique<Stream>(context_);
}

std::unique_ptr<plugin::Stream> Device::import_stream(hoist_native native) {
  return std::make_unique<Stream>(context_, native);
}

std::unique_ptr<plugin::Timestamp> Device::record_timestamp(plugin::Stream& stream) {
  const Api& api = context_.api;
  Queue& queue = Stream::ready(stream);
  const auto properties =
      api.queue_info.get<cl_command_queue_properties>(queue.handle(), CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_PROFILING_ENABLE) == 0) {
    throw plugin::Error(HOIST_UNSUPPORTED,
                        "the imported queue was created without CL_QUEUE_PROFILING_ENABLE");
  }
  return std::make_unique<Timestamp>(queue.submit(api.enqueue_marker, 0, nullptr));
}

std::chrono::nanoseconds Device::elapsed(plugin::Timestamp& from, plugin::Timestamp& to) {
  const auto time_of = [&](plugin::Timestamp& timestamp) {
    return context_.api.event_time.get<cl_ulong>(
        static_cast<Timestamp&>(timestamp).marker.event.get(), CL_PROFILING_COMMAND_END);
  };
  return std::chrono::nanoseconds(static_cast<std::int64_t>(time_of(to) - time_of(from)));
}

std::unique_ptr<plugin::Module> Device::load_module(std::uint32_t format,
                                                    std::span<const std::byte> image) {
  if (format != HOIST_IMAGE_OPENCL_C) {
    throw plugin::Error(HOIST_UNSUPPORTED, "the opencl backend loads only OpenCL C");
  }
  return std::make_unique<Module>(
      context_, std::string_view(reinterpret_cast<const char*>(image.data()), image.size()));
}

void Device::prepare_conversion(hoist_dtype to, hoist_dtype from) { converter_.prepare(to, from); }

void Device::convert(plugin::Stream& stream, const hoist_conversion& conversion) {
  converter_.run(stream, conversion);
}

}  // namespace hoist::opencl
