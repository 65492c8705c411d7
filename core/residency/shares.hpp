// Who gets memory when there is not enough for all. These are pure functions.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

namespace hoist::residency {

/// The device memory that a model could use, in rising order.
struct Demand {
  std::uint64_t least = 0;    ///< to run at all
  std::uint64_t comfort = 0;  ///< to load one group while another runs
  std::uint64_t wanted = 0;   ///< beyond which more is of no use
};

/// Victims are taken in this order: by priority, by where they rest, and by least recent use.
struct Standing {
  std::uint8_t priority = 0;
  bool rests_on_device = false;
  std::uint64_t last_use = 0;

  auto operator<=>(const Standing&) const = default;
};

/// Gives every model its least, whatever `bytes` is. What is left goes to comfort, and then to
/// wants, earlier models first.
std::vector<std::uint64_t> divide(std::span<const Demand> demands, std::uint64_t bytes);

/// Chooses items that sum to at most `bytes`, evenly from first to last.
std::vector<bool> spread(std::span<const std::uint64_t> sizes, std::uint64_t bytes);

}  // namespace hoist::residency
