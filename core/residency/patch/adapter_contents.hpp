#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hoist/checkpoint.hpp"

namespace hoist::residency {

/// One change: a pair or a delta. The tensors are those of the adapter's checkpoint.
struct AdapterEntry {
  /// How the product of a pair, which is [out, in], lies in the weight.
  enum class Orientation : std::uint8_t {
    upright,
    transposed,
    // PEFT decides for each layer, but saves only its last decision.
    likely_upright,
    likely_transposed,
  };

  std::string key;
  const TensorInfo* down = nullptr;  ///< [rank, in...]
  const TensorInfo* up = nullptr;    ///< [out, rank, 1...]
  const TensorInfo* delta = nullptr;
  float scale = 1.0F;
  Orientation orientation = Orientation::upright;

  [[nodiscard]] bool is_pair() const noexcept { return down != nullptr; }
  /// False for a tensor that means nothing as a change, and so can only be reported.
  [[nodiscard]] bool is_change() const noexcept { return is_pair() || delta != nullptr; }
};

struct AdapterContents {
  Checkpoint checkpoint;
  std::vector<AdapterEntry> entries;  ///< in natural order of their keys
};

}  // namespace hoist::residency
