// The C table of required hooks, forwarding to the classes of backend.hpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>

#include "hoist/plugin.h"
#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/error.hpp"
#include "hoist/plugin/group_tables.hpp"
#include "hoist/plugin/host.hpp"

namespace hoist::plugin {
namespace detail {

inline Backend& backend_having(hoist_backend* handle, std::uint32_t index) {
  auto& backend = *static_cast<Backend*>(handle);
  if (index >= backend.device_count()) {
    throw Error(HOIST_INVALID_ARGUMENT, "there is no device " + std::to_string(index));
  }
  return backend;
}

inline void add_device_hooks(hoist_plugin& table) {
  table.device_describe = [](hoist_backend* backend, std::uint32_t index, hoist_device_info* info,
                             hoist_message* message) {
    return guard(message, [&] {
      hoist_device_info ours{};
      backend_having(backend, index).describe(index, ours);
      ours.struct_size = info->struct_size;
      std::memcpy(info, &ours, std::min<std::size_t>(info->struct_size, sizeof ours));
    });
  };
  table.device_open = [](hoist_backend* backend, std::uint32_t index, hoist_device** device,
                         hoist_message* message) {
    return guard(message, [&] { *device = backend_having(backend, index).open(index).release(); });
  };
  table.device_close = [](hoist_device* device) { delete &unwrap(device); };
  table.device_group = find_group;
}

inline void add_memory_hooks(hoist_plugin& table) {
  table.memory_query = [](hoist_device* device, std::uint64_t* free_bytes, hoist_message* message) {
    return guard(message, [&] { *free_bytes = unwrap(device).free_bytes(); });
  };
  table.memory_allocate = [](hoist_device* device, std::uint64_t bytes, hoist_memory** memory,
                             hoist_native* native, hoist_message* message) {
    return guard(message, [&] { hand_over(unwrap(device).allocate(bytes), memory, native); });
  };
  table.memory_free = [](hoist_device*, hoist_memory* memory) {
    delete static_cast<Memory*>(memory);
  };
}

inline void add_stream_hooks(hoist_plugin& table) {
  table.stream_create = [](hoist_device* device, std::uint32_t purpose, hoist_stream** stream,
                           hoist_native* native, hoist_message* message) {
    return guard(message,
                 [&] { hand_over(unwrap(device).create_stream(purpose), stream, native); });
  };
  table.stream_destroy = [](hoist_device*, hoist_stream* stream) { delete &unwrap(stream); };
  table.stream_mark = [](hoist_device*, hoist_stream* stream, std::uint64_t* tick,
                         hoist_message* message) {
    return guard(message, [&] { *tick = unwrap(stream).mark(); });
  };
  table.stream_wait = [](hoist_device*, hoist_stream* stream, std::uint64_t tick,
                         std::uint64_t timeout_ns, std::uint64_t* reached, hoist_message* message) {
    return guard(message, [&] { *reached = unwrap(stream).wait(tick, to_duration(timeout_ns)); });
  };
  table.stream_follow = [](hoist_device*, hoist_stream* stream, hoist_stream* leader,
                           std::uint64_t tick, hoist_message* message) {
    return guard(message, [&] { unwrap(stream).follow(unwrap(leader), tick); });
  };
}

inline void add_copy_hooks(hoist_plugin& table) {
  table.copy_to_device = [](hoist_device*, hoist_stream* stream, hoist_place to, const void* from,
                            std::uint64_t bytes, hoist_message* message) {
    return guard(message, [&] {
      if (bytes > 0) unwrap(stream).copy_to_device(to, from, bytes);
    });
  };
  table.copy_to_host = [](hoist_device*, hoist_stream* stream, void* to, hoist_place from,
                          std::uint64_t bytes, hoist_message* message) {
    return guard(message, [&] {
      if (bytes > 0) unwrap(stream).copy_to_host(to, from, bytes);
    });
  };
  table.copy_on_device = [](hoist_device*, hoist_stream* stream, hoist_place to, hoist_place from,
                            std::uint64_t bytes, hoist_message* message) {
    return guard(message, [&] {
      if (bytes > 0) unwrap(stream).copy_on_device(to, from, bytes);
    });
  };
}

/// All but backend_start.
inline void add_instance_hooks(hoist_plugin& table) {
  table.backend_shutdown = [](hoist_backend* backend) { delete static_cast<Backend*>(backend); };
  add_device_hooks(table);
  add_memory_hooks(table);
  add_stream_hooks(table);
  add_copy_hooks(table);
}

}  // namespace detail

/// What hoist_plugin_entry returns for a backend. `name` must live for ever.
template <class YourBackend>
const hoist_plugin* table(const char* name) noexcept {
  static const hoist_plugin made = [name] {
    hoist_plugin hooks{};
    hooks.struct_size = sizeof hooks;
    hooks.abi_major = HOIST_ABI_MAJOR;
    hooks.abi_minor = HOIST_ABI_MINOR;
    hooks.name = name;
    hooks.backend_start = [](const hoist_host* host, hoist_backend** backend,
                             std::uint32_t* device_count, hoist_message* message) {
      return guard(message, [&] {
        auto started = std::make_unique<YourBackend>(Host(*host));
        *device_count = started->device_count();
        *backend = started.release();
      });
    };
    detail::add_instance_hooks(hooks);
    return hooks;
  }();
  return &made;
}

}  // namespace hoist::plugin
