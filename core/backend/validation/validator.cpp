#include "backend/validation/validator.hpp"

#include "backend/validation/scope.hpp"
#include "base/fail.hpp"

namespace hoist::backend::validation {
namespace {

std::uint64_t number_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

std::string_view backend_of(Call call) { return call.device.substr(0, call.device.find(':')); }

/// `copy_to_device on sim:0 stream "transfer 1" (operation 12)`
std::string name_call(std::string_view hook, std::string_view where) {
  const std::string_view label = Scope::label();
  return label.empty() ? fmt::format("{} on {}", hook, where)
                       : fmt::format("{} on {} ({})", hook, where, label);
}

std::string name_call(Call call) { return name_call(call.hook, call.device); }

Use host_range(const void* pointer, std::uint64_t bytes) {
  return {the_host, {number_of(pointer), bytes}, true};
}

}  // namespace

void Validator::report(const std::string& fault) {
  log_(LogLevel::error, "validation: {}", fault);
  if (first_fault_.empty()) first_fault_ = fault;
}

void Validator::refuse(const std::string& fault) {
  report(fault);
  fail(ErrorCode::failed, "validation: {}", fault);
}

// Memory.

hoist_memory* Validator::add_block(Call call, hoist_memory* inner, std::uint64_t bytes,
                                   const void* address) {
  const std::lock_guard lock(mutex_);
  const Id id = ++last_block_;
  blocks_.add(id, {inner, {id, {0, bytes}, true, number_of(address)}, name_call(call)});
  return reinterpret_cast<hoist_memory*>(id);
}

void Validator::add_pinned(Call call, const void* pointer, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  pinned_.add(number_of(pointer), {nullptr, host_range(pointer, bytes), name_call(call)});
}

void Validator::add_registered(Call call, const void* pointer, std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  registered_.add({std::string(call.device), number_of(pointer)},
                  {nullptr, host_range(pointer, bytes), name_call(call)});
}

/// Only the work of `backend` counts, if one is given.
template <class Key>
Validator::State Validator::release(Ledger<Key, Block>& ledger, const Key& key, Call call,
                                    const std::string& what, std::string_view backend) {
  const std::string name = name_call(call);
  const std::optional<Block> block = ledger.release(key, name);
  if (!block) {
    report(fmt::format("double free: {} releases {}, but {}", name, what, ledger.fate_of(key)));
    return State::not_live;
  }
  const Use& whole = block->whole;
  const auto user = order_.find_concurrent(the_host, [&](const Work& work, const Use& use) {
    if (!backend.empty() && work.backend != backend) return false;
    return (use.block != the_host && use.block == whole.block) || clash(use, whole);
  });
  if (!user) return State::idle;
  report(fmt::format("use after free: {} releases {} without waiting for {}, which {}", name, what,
                     user->work.name, text_of(user->use)));
  return State::in_use;
}

Validator::State Validator::release_block(Call call, hoist_memory*& block) {
  const std::lock_guard lock(mutex_);
  const Id id = number_of(block);
  if (const Block* live = blocks_.find(id)) block = live->inner;
  return release(blocks_, id, call, fmt::format("block {}", id));
}

Validator::State Validator::release_pinned(Call call, const void* pointer) {
  const std::lock_guard lock(mutex_);
  return release(pinned_, number_of(pointer), call, fmt::format("host memory at {}", pointer));
}

// To other backends the range was pageable all along.
Validator::State Validator::release_registered(Call call, const void* pointer) {
  const std::lock_guard lock(mutex_);
  return release(registered_, {std::string(call.device), number_of(pointer)}, call,
                 fmt::format("host memory at {}", pointer), backend_of(call));
}

// Streams.

hoist_stream* Validator::add_stream(Call call, hoist_stream* inner, std::string_view name) {
  const std::lock_guard lock(mutex_);
  const Id id = ++last_stream_;
  streams_.add(id,
               {inner, std::string(backend_of(call)), fmt::format("{} \"{}\"", call.device, name)});
  order_.open(id);
  return reinterpret_cast<hoist_stream*>(id);
}

hoist_stream* Validator::release_stream(Call call, hoist_stream* stream) {
  const std::lock_guard lock(mutex_);
  const Id id = number_of(stream);
  if (const Stream* live = streams_.find(id)) {
    return streams_.release(id, name_call(call.hook, live->name))->inner;
  }
  report(fmt::format("double free: {} releases a stream, but {}", name_call(call),
                     streams_.fate_of(id)));
  return nullptr;
}

void Validator::closed(hoist_stream* stream) {
  const std::lock_guard lock(mutex_);
  order_.close(number_of(stream));
}

const Validator::Stream& Validator::live_stream(std::string_view hook, hoist_stream* stream) {
  if (const Stream* live = streams_.find(number_of(stream))) return *live;
  refuse(fmt::format("use after free: {} needs that stream, but {}", name_call(hook, "a stream"),
                     streams_.fate_of(number_of(stream))));
}

hoist_stream* Validator::unwrap(std::string_view hook, hoist_stream* stream) {
  const std::lock_guard lock(mutex_);
  return live_stream(hook, stream).inner;
}

void Validator::marked(hoist_stream* stream, std::uint64_t tick) {
  const std::lock_guard lock(mutex_);
  order_.mark(number_of(stream), tick);
}

void Validator::followed(hoist_stream* stream, hoist_stream* leader, std::uint64_t tick) {
  const std::lock_guard lock(mutex_);
  order_.follow(number_of(stream), number_of(leader), tick);
}

void Validator::reached(hoist_stream* stream, std::uint64_t tick) {
  const std::lock_guard lock(mutex_);
  order_.reach(number_of(stream), tick);
}

Clock Validator::clock_of(hoist_stream* stream) {
  const std::lock_guard lock(mutex_);
  return order_.clock_of(number_of(stream));
}

void Validator::finished(const Clock& clock) {
  const std::lock_guard lock(mutex_);
  order_.finish(clock);
}

// Work.

void Validator::require_inside(const std::string& name, const Use& use, const Block& block) {
  if (use.span.end() <= block.whole.span.end()) return;
  refuse(fmt::format("out of range: {} {}, which is {} past the end of the {} bytes from {}", name,
                     text_of(use), use.span.end() - block.whole.span.end(), block.whole.span.bytes,
                     block.origin));
}

void Validator::require_order(Id stream, const std::string& name, const Use& use) {
  const auto earlier = order_.find_concurrent(
      stream, [&](const Work& /*work*/, const Use& other) { return clash(use, other); });
  if (!earlier) return;
  refuse(fmt::format("missing wait: {} {} without waiting for {}, which {}", name, text_of(use),
                     earlier->work.name, text_of(earlier->use)));
}

Use Validator::resolve(const std::string& name, const Operand& operand) {
  Use use{the_host, operand.span, operand.writes};
  if (operand.place == nullptr) {
    const Block* pinned = pinned_.find_up_to(use.span.first);
    if (pinned != nullptr && use.span.first < pinned->whole.span.end()) {
      require_inside(name, use, *pinned);
    }
    return use;
  }
  use.block = number_of(operand.place->memory);
  use.span.first = operand.place->offset;
  if (use.block == the_host && use.span.empty()) return use;  // absent, and not needed
  const Block* block = blocks_.find(use.block);
  if (block == nullptr) {
    refuse(fmt::format("use after free: {} {}, but {}", name, text_of(use),
                       blocks_.fate_of(use.block)));
  }
  require_inside(name, use, *block);
  use.address = block->whole.address;
  operand.place->memory = block->inner;
  return use;
}

Validator::Ticket Validator::admit(std::string_view hook, hoist_stream* stream,
                                   std::span<const Operand> operands) {
  const std::lock_guard lock(mutex_);
  if (!first_fault_.empty()) fail(ErrorCode::failed, "validation: earlier, {}", first_fault_);
  const Stream& live = live_stream(hook, stream);
  if (operands.empty()) return {live.inner, 0};
  Work work{name_call(hook, live.name), live.backend, {}};
  for (const Operand& operand : operands) work.uses.push_back(resolve(work.name, operand));
  for (const Use& use : work.uses) require_order(number_of(stream), work.name, use);
  return {live.inner, order_.queue(number_of(stream), std::move(work))};
}

void Validator::withdraw(hoist_stream* stream, const Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  order_.withdraw(number_of(stream), ticket.position);
}

void Validator::admit_on_host(std::string_view action, const Use& use) {
  const std::lock_guard lock(mutex_);
  require_order(the_host, name_call(action, "the host"), use);
}

}  // namespace hoist::backend::validation
