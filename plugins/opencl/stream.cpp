#include "opencl/stream.hpp"

#include <array>
#include <cstddef>
#include <utility>

#include "opencl/memory.hpp"

namespace hoist::opencl {
namespace {

struct Event final : plugin::Event {
  explicit Event(std::shared_ptr<Queue> of) : queue(std::move(of)) {}
  bool passed() override { return queue->has_finished(marker.number); }

  std::shared_ptr<Queue> queue;
  Queue::Command marker;
};

Owned<cl_command_queue> accept_queue(const Context& context, hoist_native native) {
  if (native.kind != HOIST_NATIVE_CL_QUEUE || native.value == nullptr) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT,
                        "the opencl backend imports a stream only as a cl_command_queue, and "
                        "OpenCL has no default one");
  }
  const Api& api = context.api;
  auto* queue = static_cast<cl_command_queue>(native.value);
  context.require_own(api.queue_info.get<cl_context>(queue, CL_QUEUE_CONTEXT), "cl_command_queue");
  const auto properties =
      api.queue_info.get<cl_command_queue_properties>(queue, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "an out-of-order queue cannot be a stream");
  }
  api.queue_retain(queue);
  return api.queue_release.own(queue);
}

using Triple = std::array<std::size_t, 3>;

// The specification takes an origin's x as a plain offset, which may be longer than a row.
Triple origin_of(hoist_place place) { return {place.offset, 0, 0}; }
Triple region_of(hoist_rows rows) { return {rows.bytes, rows.count, 1}; }
constexpr Triple host_origin{};

}  // namespace

Stream::Stream(Context& context)
    : context_(context),
      queue_(std::make_shared<Queue>(context, context.create_queue(CL_QUEUE_PROFILING_ENABLE))) {}

Stream::Stream(Context& context, hoist_native native)
    : context_(context), queue_(std::make_shared<Queue>(context, accept_queue(context, native))) {}

Stream::~Stream() {
  // A marker can be refused while the queue runs on, which must be idle before it goes.
  if (!drain() && !context_.is_lost()) context_.api.finish.attempt(queue_->handle());
}

Queue& Stream::ready(plugin::Stream& stream) {
  const auto& ours = static_cast<const Stream&>(stream);
  ours.throw_if_failed();
  return *ours.queue_;
}

hoist_native Stream::native() const noexcept { return {HOIST_NATIVE_CL_QUEUE, queue_->handle()}; }

void Stream::follow(plugin::Stream& leader, std::uint64_t tick) {
  context_.throw_if_lost();  // a tick that was reached needs no call that would tell
  EventTimeline::follow(leader, tick);
}

void Stream::copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) {
  ready(*this).submit(context_.api.enqueue_write, Memory::of(to).handle(), CL_FALSE, to.offset,
                      bytes, from, 0, nullptr);
}

void Stream::copy_to_host(void* to, hoist_place from, std::uint64_t bytes) {
  ready(*this).submit(context_.api.enqueue_read, Memory::of(from).handle(), CL_FALSE, from.offset,
                      bytes, to, 0, nullptr);
}

void Stream::copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) {
  ready(*this).submit(context_.api.enqueue_copy, Memory::of(from).handle(), Memory::of(to).handle(),
                      from.offset, to.offset, bytes, 0, nullptr);
}

void Stream::rectangle_to_device(hoist_place to, const void* from, hoist_rows rows) {
  ready(*this).submit(context_.api.enqueue_write_rows, Memory::of(to).handle(), CL_FALSE,
                      origin_of(to).data(), host_origin.data(), region_of(rows).data(),
                      rows.to_pitch, 0, rows.from_pitch, 0, from, 0, nullptr);
}

void Stream::rectangle_to_host(void* to, hoist_place from, hoist_rows rows) {
  ready(*this).submit(context_.api.enqueue_read_rows, Memory::of(from).handle(), CL_FALSE,
                      origin_of(from).data(), host_origin.data(), region_of(rows).data(),
                      rows.from_pitch, 0, rows.to_pitch, 0, to, 0, nullptr);
}

// Within one buffer, drivers refuse unequal pitches.
void Stream::rectangle_on_device(hoist_place to, hoist_place from, hoist_rows rows) {
  ready(*this).submit(context_.api.enqueue_copy_rows, Memory::of(from).handle(),
                      Memory::of(to).handle(), origin_of(from).data(), origin_of(to).data(),
                      region_of(rows).data(), rows.from_pitch, 0, rows.to_pitch, 0, 0, nullptr);
}

std::unique_ptr<plugin::Event> Stream::create_event() { return std::make_unique<Event>(queue_); }

void Stream::record(plugin::Event& event) {
  static_cast<Event&>(event).marker = queue_->submit(context_.api.enqueue_marker, 0, nullptr);
  // Without this the work need never start, whoever polls the marker or waits for it on a queue.
  context_.api.flush(queue_->handle());
}

void Stream::await(plugin::Event& event) {
  cl_event marker = static_cast<Event&>(event).marker.event.get();
  queue_->submit(context_.api.enqueue_barrier, 1, &marker);
}

}  // namespace hoist::opencl
