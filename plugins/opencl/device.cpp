#include "opencl/device.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "opencl/stream.hpp"

namespace hoist::embedded {
extern const std::string_view own_source;
}

namespace hoist::opencl {
namespace {

struct Timestamp final : plugin::Timestamp {
  explicit Timestamp(Queue::Command queued) : marker(std::move(queued)) {}

  Queue::Command marker;
};

}  // namespace

Device::Device(const plugin::Host& host, const Api& api, const Card& card)
    : common::Device(host, card.info),
      context_(api, card),
      own_module_([this] { return std::make_unique<Module>(context_, embedded::own_source); }) {}

bool Device::offers(std::uint32_t group) const noexcept {
  const Card& card = context_.card;
  switch (group) {
    case HOIST_GROUP_KERNELS:
    case HOIST_GROUP_CONVERT:
    case HOIST_GROUP_DECODE: return card.has_compiler;
    case HOIST_GROUP_LOW_RANK: return card.has_compiler && card.has_exact_floats;
    default: return true;
  }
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

}  // namespace hoist::opencl
