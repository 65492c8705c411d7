#include "memory/slab_rules.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace hoist::memory {

Growth plan_growth(std::uint64_t bytes, std::uint64_t padded, const Holdings& held,
                   std::uint64_t room, std::uint64_t max_allocation) {
  // Slabs shrink with the room and hold a whole number of such blocks, so that equal blocks can
  // fill a budget to its end.
  const std::uint64_t largest = std::min({largest_shared_slab, room / 4, max_allocation});
  if (tier_of(bytes) == Tier::small) {
    const std::uint64_t blocks =
        std::min(std::max(held.small / 8, smallest_slab), largest) / padded;
    return {blocks > 1 ? blocks * padded : bytes, Tier::small};
  }

  const std::uint64_t total = held.small + held.shared + held.single;
  const std::uint64_t ceiling = held.peak + held.peak / 6 + held.shed / 128;
  const std::uint64_t step = std::min(
      {excess(held.peak, held.shared), excess(ceiling, total - held.idle_single), largest});

  Growth growth{bytes, tier_of(bytes)};
  if (step / padded >= 3 && step >= std::min(held.shared / 8, largest)) {
    growth.bytes = step / padded * padded;
  } else if (bytes < held.peak / 4) {
    growth.tier = Tier::single;
  }
  growth.surplus = std::min(excess(total + growth.bytes, ceiling), held.idle_single);
  return growth;
}

}  // namespace hoist::memory
