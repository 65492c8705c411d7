// Which blocks share a slab, and how the slabs grow. Pure decisions.
#pragma once

#include <cstdint>

#include "hoist/units.hpp"

namespace hoist::memory {

/// While there is room, blocks of different tiers do not share a slab, so that a small one which
/// lives long cannot keep a large slab from the driver.
enum class Tier : std::uint8_t {
  small,
  medium,
  large,
  single,  ///< of slabs only: holds one block at a time, and so can soon be given back
  kept,    ///< of slabs only: holds any block, and is not given back
};

inline constexpr std::uint64_t least_alignment = 256;
inline constexpr std::uint64_t smallest_slab = 2 * mib;
inline constexpr std::uint64_t largest_shared_slab = 256 * mib;

constexpr Tier tier_of(std::uint64_t bytes) {
  if (bytes <= smallest_slab / 2) return Tier::small;
  return bytes <= largest_shared_slab ? Tier::medium : Tier::large;
}

constexpr bool fills_single(std::uint64_t slab, std::uint64_t block) {
  return block >= slab - slab / 4;
}

/// Whether an idle slab had better stay whole: its size may be wanted again, and once a smaller
/// block has split it, the room might not hold another.
constexpr bool is_worth_keeping_whole(std::uint64_t slab, std::uint64_t block, std::uint64_t room) {
  return block < slab - slab / 16 && room / 2 < slab;
}

/// Whether, with no room for a new slab, an idle one had better be given back than split.
constexpr bool is_worth_giving_back(std::uint64_t slab, std::uint64_t block) {
  return block <= slab / 8 && slab > smallest_slab;
}

/// The bytes of a heap's slabs, when a block has found no place in them.
struct Holdings {
  std::uint64_t small = 0;
  std::uint64_t shared = 0;  ///< medium and large
  std::uint64_t single = 0;
  std::uint64_t idle_single = 0;  ///< of those, what could be given back now
  std::uint64_t peak = 0;         ///< the most in use at once, counting that block
  std::uint64_t shed = 0;         ///< what has been given back as Growth::surplus
};

struct Growth {
  std::uint64_t bytes = 0;
  Tier tier = Tier::small;
  std::uint64_t surplus = 0;  ///< how much of the idle singles to give back first
};

/// The slab to add for a block, which takes `padded` bytes when aligned.
///
/// A shared slab is seldom idle again, so those grow only to the peak in use, in large steps. What
/// fragmentation needs beyond that goes to singles, which are exchanged for others to keep the
/// whole within a sixth above the peak. Each exchange widens that margin a little, so work that
/// repeats stops calling the driver.
Growth plan_growth(std::uint64_t bytes, std::uint64_t padded, const Holdings& held,
                   std::uint64_t room, std::uint64_t max_allocation);

}  // namespace hoist::memory
