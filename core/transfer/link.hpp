#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.hpp"
#include "hoist/units.hpp"

namespace hoist::transfer {

inline constexpr std::uint64_t chunk_step = 4 * kib;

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
    const double bytes = std::max(bandwidth, rated) * std::max(slice, 20 * latency).count();
    const auto whole = static_cast<std::uint64_t>(std::clamp<double>(bytes, chunk_step, 1e15));
    return whole / chunk_step * chunk_step;
  }
};

/// The chunk that `bytes` are cut by: `usual`, or up to an eighth more, within `most`, if that
/// spares a short last one. That would cost a call to the driver like any other.
constexpr std::uint64_t even_chunk(std::uint64_t bytes, std::uint64_t usual,
                                   std::uint64_t most) noexcept {
  usual = std::min(usual, most);
  const std::uint64_t whole = bytes / usual;
  if (whole == 0) return usual;
  const std::uint64_t even = round_up((bytes + whole - 1) / whole, chunk_step);
  return even <= std::min(most, usual + usual / 8) ? even : usual;
}

}  // namespace hoist::transfer
