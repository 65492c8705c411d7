// The layer's required hooks.
#include "backend/validation/layer.hpp"

#include <fmt/core.h>

#include <utility>

#include "backend/validation/wrapped.hpp"

namespace hoist::backend::validation {
namespace {

struct Instance {
  static Instance& of(hoist_backend* handle) { return *reinterpret_cast<Instance*>(handle); }

  hoist_plugin table;
  hoist_backend* inner;
  std::shared_ptr<Validator> validator;
};

void wrap_device_hooks(hoist_plugin& hooks) {
  hooks.backend_shutdown = [](hoist_backend* backend) {
    const std::unique_ptr<Instance> instance(&Instance::of(backend));
    instance->table.backend_shutdown(instance->inner);
  };
  hooks.device_describe = [](hoist_backend* backend, auto... rest) {
    const Instance& instance = Instance::of(backend);
    return instance.table.device_describe(instance.inner, rest...);
  };
  hooks.device_open = [](hoist_backend* backend, std::uint32_t index, hoist_device** device,
                         hoist_message* message) {
    const Instance& instance = Instance::of(backend);
    const hoist_plugin& table = instance.table;
    const hoist_status status = table.device_open(instance.inner, index, device, message);
    if (status != HOIST_OK) return status;
    return plugin::guard(message, [&] {
      *device = reinterpret_cast<hoist_device*>(new Wrapped(
          table, *device, fmt::format("{}:{}", table.name, index), *instance.validator));
    });
  };
  hooks.device_close = [](hoist_device* device) { delete &Wrapped::of(device); };
  hooks.device_group = find_group;
}

void wrap_memory_hooks(hoist_plugin& hooks) {
  hooks.memory_query = [](hoist_device* handle, auto... rest) {
    const Wrapped& device = Wrapped::of(handle);
    return device.table.memory_query(device.inner, rest...);
  };
  hooks.memory_allocate = [](hoist_device* handle, auto... rest) {
    Wrapped& device = Wrapped::of(handle);
    return device.add_block("memory_allocate", device.table.memory_allocate, rest...);
  };
  hooks.memory_free = [](hoist_device* handle, hoist_memory* memory) {
    Wrapped& device = Wrapped::of(handle);
    const auto state = device.validator.release_block(device.call("memory_free"), memory);
    device.free(state, [&device, memory] { device.table.memory_free(device.inner, memory); });
  };
}

/// A stream that cannot be marked or waited for has failed, and touches no memory any more.
hoist_status give_up(Validator& validator, hoist_stream* stream, hoist_status status) {
  validator.finished(validator.clock_of(stream));
  return status;
}

// A fault does not stop marks, waits or follows: the core needs them to let queued work finish.
void wrap_stream_hooks(hoist_plugin& hooks) {
  hooks.stream_create = [](hoist_device* handle, std::uint32_t purpose, hoist_stream** stream,
                           hoist_native* native, hoist_message* message) {
    Wrapped& device = Wrapped::of(handle);
    const hoist_status status =
        device.table.stream_create(device.inner, purpose, stream, native, message);
    if (status != HOIST_OK) return status;
    return plugin::guard(message, [&] { *stream = device.add_stream(*stream, purpose); });
  };
  hooks.stream_destroy = [](hoist_device* handle, hoist_stream* stream) {
    const Wrapped& device = Wrapped::of(handle);
    hoist_stream* own = device.validator.release_stream(device.call("stream_destroy"), stream);
    if (own == nullptr) return;
    device.table.stream_destroy(device.inner, own);
    device.validator.closed(stream);
  };
  hooks.stream_mark = [](hoist_device* handle, hoist_stream* stream, std::uint64_t* tick,
                         hoist_message* message) {
    const Wrapped& device = Wrapped::of(handle);
    return relay(message, [&] {
      hoist_stream* own = device.validator.unwrap("stream_mark", stream);
      const hoist_status status = device.table.stream_mark(device.inner, own, tick, message);
      if (status != HOIST_OK) return give_up(device.validator, stream, status);
      device.validator.marked(stream, *tick);
      return status;
    });
  };
  hooks.stream_wait = [](hoist_device* handle, hoist_stream* stream, std::uint64_t tick,
                         std::uint64_t timeout_ns, std::uint64_t* reached, hoist_message* message) {
    const Wrapped& device = Wrapped::of(handle);
    return relay(message, [&] {
      hoist_stream* own = device.validator.unwrap("stream_wait", stream);
      const hoist_status status =
          device.table.stream_wait(device.inner, own, tick, timeout_ns, reached, message);
      if (status != HOIST_OK) return give_up(device.validator, stream, status);
      device.validator.reached(stream, *reached);
      return status;
    });
  };
  hooks.stream_follow = [](hoist_device* handle, hoist_stream* stream, hoist_stream* leader,
                           std::uint64_t tick, hoist_message* message) {
    const Wrapped& device = Wrapped::of(handle);
    return relay(message, [&] {
      hoist_stream* behind = device.validator.unwrap("stream_follow", stream);
      hoist_stream* ahead = device.validator.unwrap("stream_follow", leader);
      const hoist_status status =
          device.table.stream_follow(device.inner, behind, ahead, tick, message);
      if (status == HOIST_OK) device.validator.followed(stream, leader, tick);
      return status;
    });
  };
}

void wrap_copy_hooks(hoist_plugin& hooks) {
  hooks.copy_to_device = [](hoist_device* handle, auto... rest) {
    Wrapped& device = Wrapped::of(handle);
    return device.copy("copy_to_device", device.table.copy_to_device, rest...);
  };
  hooks.copy_to_host = [](hoist_device* handle, auto... rest) {
    Wrapped& device = Wrapped::of(handle);
    return device.copy("copy_to_host", device.table.copy_to_host, rest...);
  };
  hooks.copy_on_device = [](hoist_device* handle, auto... rest) {
    Wrapped& device = Wrapped::of(handle);
    return device.copy("copy_on_device", device.table.copy_on_device, rest...);
  };
}

}  // namespace

void wrap(hoist_plugin& hooks, hoist_backend*& backend, std::shared_ptr<Validator> validator) {
  backend = reinterpret_cast<hoist_backend*>(new Instance{hooks, backend, std::move(validator)});
  wrap_device_hooks(hooks);
  wrap_memory_hooks(hooks);
  wrap_stream_hooks(hooks);
  wrap_copy_hooks(hooks);
}

}  // namespace hoist::backend::validation
