#include "common/cudalike/stream.hpp"

#include <utility>

namespace hoist::cudalike {
namespace {

struct Event final : plugin::Event {
  explicit Event(OwnedEvent made) : handle(std::move(made)) {}
  bool passed() override {
    Context& context = handle.context();
    return context.call_unless(vendor::not_ready, context.api().event_query, handle.get());
  }

  OwnedEvent handle;
};

}  // namespace

OwnedEvent make_event(const std::shared_ptr<Context>& context, unsigned flags) {
  const vendor::Api& api = context->api();
  return {context, api.event_destroy, context->ask(api.event_create, flags)};
}

Stream::Stream(std::shared_ptr<Context> context, const HostRanges& pinned)
    : context_(std::move(context)),
      pinned_(pinned),
      owned_(std::in_place, context_, api_.stream_destroy,
             context_->ask(api_.stream_create, vendor::non_blocking_stream)),
      handle_(owned_->get()) {}

Stream::Stream(std::shared_ptr<Context> context, const HostRanges& pinned, vendor::Stream handle)
    : context_(std::move(context)), pinned_(pinned), handle_(context_->accept_stream(handle)) {}

Stream::~Stream() {
  // The timeline can fail while the vendor's stream runs on, which must be idle before it goes.
  if (!drain()) context_->release(api_.stream_synchronize, handle_);
}

vendor::Stream Stream::ready(plugin::Stream& stream) {
  const auto& ours = static_cast<const Stream&>(stream);
  ours.throw_if_failed();
  return ours.handle_;
}

hoist_native Stream::native() const noexcept { return {vendor::stream_kind, handle_}; }

void Stream::follow(plugin::Stream& leader, std::uint64_t tick) {
  context_->throw_if_lost();  // a tick that was reached needs no call that would tell
  EventTimeline::follow(leader, tick);
}

void Stream::copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) {
  copy_with_host(Direction::to_device, plugin::address_of(to), static_cast<const std::byte*>(from),
                 bytes);
}

void Stream::copy_to_host(void* to, hoist_place from, std::uint64_t bytes) {
  copy_with_host(Direction::to_host, static_cast<std::byte*>(to), plugin::address_of(from), bytes);
}

void Stream::copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) {
  context_->copy(ready(*this), Direction::on_device, plugin::address_of(to),
                 plugin::address_of(from), bytes);
}

void Stream::copy_with_host(Direction direction, std::byte* to, const std::byte* from,
                            std::uint64_t bytes) {
  const std::byte* host = direction == Direction::to_host ? to : from;
  for (std::uint64_t done = 0; done < bytes;) {
    const std::uint64_t piece = pinned_.until_edge(host + done, bytes - done);
    context_->copy(ready(*this), direction, to + done, from + done, piece);
    done += piece;
  }
}

void Stream::rectangle_to_device(hoist_place to, const void* from, hoist_rows rows) {
  require_one_kind(from, rows.count * rows.from_pitch);
  context_->copy_rectangle(ready(*this), Direction::to_device, plugin::address_of(to), from, rows);
}

void Stream::rectangle_to_host(void* to, hoist_place from, hoist_rows rows) {
  require_one_kind(to, rows.count * rows.to_pitch);
  context_->copy_rectangle(ready(*this), Direction::to_host, to, plugin::address_of(from), rows);
}

void Stream::rectangle_on_device(hoist_place to, hoist_place from, hoist_rows rows) {
  context_->copy_rectangle(ready(*this), Direction::on_device, plugin::address_of(to),
                           plugin::address_of(from), rows);
}

void Stream::require_one_kind(const void* host, std::uint64_t bytes) const {
  if (pinned_.until_edge(host, bytes) < bytes) {
    throw plugin::Error(HOIST_UNSUPPORTED, "the rows cross the edge of a pinned range");
  }
}

std::unique_ptr<plugin::Event> Stream::create_event() {
  return std::make_unique<Event>(make_event(context_, vendor::untimed_event));
}

void Stream::record(plugin::Event& event) {
  context_->call(api_.event_record, static_cast<Event&>(event).handle.get(), handle_);
  // A driver that gathers work into batches, as under WSL, submits it when asked about an event.
  event.passed();
}

void Stream::await(plugin::Event& event) {
  context_->call(api_.stream_await, handle_, static_cast<Event&>(event).handle.get(), 0U);
}

}  // namespace hoist::cudalike
