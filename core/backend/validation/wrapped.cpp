#include "backend/validation/wrapped.hpp"

#include "backend/stream_name.hpp"

namespace hoist::backend::validation {

Wrapped::~Wrapped() {
  for (const auto& release : withheld_) release();
  table.device_close(inner);
}

hoist_status Wrapped::add_block(std::string_view hook,
                                decltype(hoist_plugin::memory_allocate) allocate,
                                std::uint64_t bytes, hoist_memory** memory, hoist_native* native,
                                hoist_message* message) {
  const hoist_status status = allocate(inner, bytes, memory, native, message);
  if (status != HOIST_OK) return status;
  const void* address = native->kind == HOIST_NATIVE_HOST_POINTER ? native->value : nullptr;
  return plugin::guard(message,
                       [&] { *memory = validator.add_block(call(hook), *memory, bytes, address); });
}

hoist_stream* Wrapped::add_stream(hoist_stream* stream, std::uint32_t purpose) {
  return validator.add_stream(call("stream_create"), stream,
                              stream_name(purpose, ++streams_made_.at(purpose)));
}

void Wrapped::free(Validator::State state, std::function<void()> release) {
  if (state == Validator::State::idle) release();
  if (state != Validator::State::in_use) return;
  const std::lock_guard lock(mutex_);
  withheld_.push_back(std::move(release));
}

hoist_status Wrapped::queue(std::string_view hook, hoist_stream* stream,
                            std::span<const Operand> operands, hoist_message* message,
                            const std::function<hoist_status(hoist_stream*)>& issue) {
  return relay(message, [&] {
    const Validator::Ticket ticket = validator.admit(hook, stream, operands);
    const hoist_status status = issue(ticket.inner);
    if (status != HOIST_OK) validator.withdraw(stream, ticket);
    return status;
  });
}

}  // namespace hoist::backend::validation
