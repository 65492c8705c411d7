// Streams for backends that have none. Needs nothing of libhoist, so that the conformance suite can
// test such a backend through the very code that the core runs it with.
#pragma once

#include <cstdint>

#include "hoist/plugin.h"

namespace hoist::backend {

constexpr bool is_blocking(const hoist_plugin& table) noexcept {
  return (table.flags & (HOIST_PLUGIN_BLOCKING | HOIST_PLUGIN_SINGLE_THREADED)) != 0;
}

/// Starts an instance of any plugin. On success, `hooks` is the table to use it through: the
/// plugin's own, or for a blocking one a table that runs its calls on worker threads.
hoist_status start_backend(const hoist_plugin& table, const hoist_host* host, hoist_plugin* hooks,
                           hoist_backend** backend, std::uint32_t* device_count,
                           hoist_message* message) noexcept;

}  // namespace hoist::backend
