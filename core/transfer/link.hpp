#pragma once

#include <algorithm>
#include <cstdint>

#include "hoist/units.hpp"

namespace hoist::transfer {

/// What it costs to move bytes from one memory space to a neighbouring one.
struct Link {
  Seconds latency{};     ///< of each copy
  double bandwidth = 0;  ///< bytes a second
  /// What it is known to reach. Chunks are sized by this at least: on a busy host smaller ones
  /// would make the link look slower still.
  double rated = 0;

  [[nodiscard]] Seconds time(std::uint64_t bytes) const noexcept {
    return latency + Seconds(static_cast<double>(bytes) / bandwidth);
  }

  /// The whole pages that cross in `slice`, or as many as make latency a twentieth of their time.
  [[nodiscard]] std::uint64_t chunk_for(Seconds slice) const noexcept {
    constexpr std::uint64_t page = 4 * kib;
    const double bytes = std::max(bandwidth, rated) * std::max(slice, 20 * latency).count();
    return static_cast<std::uint64_t>(std::clamp<double>(bytes, page, 1e15)) / page * page;
  }
};

}  // namespace hoist::transfer
