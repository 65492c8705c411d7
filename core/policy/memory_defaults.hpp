// How much memory Hoist takes when nobody has said.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "hoist/units.hpp"

namespace hoist::policy {

inline constexpr std::uint64_t driver_reserve = 400 * mib;  ///< for the driver and the desktop
inline constexpr std::uint64_t working_memory = 1 * gib;    ///< for the application's activations
inline constexpr unsigned transfer_streams = 2;
/// How long a driver's figure for free memory is used, since asking can take milliseconds.
inline constexpr std::chrono::milliseconds free_figure_lifetime{100};

/// What is free, less the reserves. On a small device those take half of it at most.
constexpr std::uint64_t device_budget(std::uint64_t free_bytes) {
  return free_bytes - std::min(driver_reserve + working_memory, free_bytes / 2);
}

/// For copies of streamed weights. The rest is for the application and the page cache.
constexpr std::uint64_t weights_budget(std::uint64_t host_bytes) { return host_bytes / 2; }

constexpr std::uint64_t pinned_budget(std::uint64_t ram_bytes) {
  return std::min(ram_bytes / 4, 8 * gib);
}

/// How much of it may lie idle, waiting to be reused.
constexpr std::uint64_t pinned_cache(std::uint64_t pinned_budget) { return pinned_budget / 8; }

}  // namespace hoist::policy
