#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "hoist/buffer.hpp"
#include "hoist/operation.hpp"

namespace hoist::residency {

/// One stay of a group on the device. Guarded by its model's mutex, except that `parts` and `load`
/// do not change while it is held.
struct Placement {
  std::size_t group = 0;
  bool in_ring = false;
  std::vector<Buffer> parts;
  std::optional<Operation> load;  ///< empty until that is started

  /// In the ring: the work that must finish before it is overwritten, recorded as each hold ends.
  std::vector<Operation> readers;

  unsigned holds = 0;
  /// One past the step that it was prefetched for.
  std::uint64_t wanted_before = 0;
  /// What its load moves, until that has been counted.
  std::uint64_t uncounted_bytes = 0;
};

using PlacementPtr = std::shared_ptr<Placement>;

}  // namespace hoist::residency
