#pragma once

#include <cstdint>

#include "hoist/units.hpp"

namespace hoist::transfer {

/// What it costs to move bytes from one memory space to a neighbouring one.
struct Link {
  Seconds latency{};     ///< of each copy
  double bandwidth = 0;  ///< bytes a second

  [[nodiscard]] Seconds time(std::uint64_t bytes) const noexcept {
    return latency + Seconds(static_cast<double>(bytes) / bandwidth);
  }
};

}  // namespace hoist::transfer
