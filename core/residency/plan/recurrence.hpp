// Finds the pass in a log of leases. No group follows itself in a log.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "residency/plan/pass.hpp"

namespace hoist::residency {

using LeaseLog = std::span<const std::uint32_t>;

struct Recurrence {
  std::vector<Pass::Step> steps;  ///< without times
  std::size_t begin = 0;          ///< where in the log the first pass begins
  double passes = 0;              ///< that the log shows
};

/// The pass that repeats exactly over most of the log's end, twice at least. A round of all
/// `groups`, each once, is believed as soon as it begins again.
std::optional<Recurrence> find_exact_pass(LeaseLog log, std::size_t groups);

/// For passes that differ: the steps that all of them take, and between those the others, each
/// with its probability. If the log is long and shows no such frame, no step is sure.
std::optional<Recurrence> find_varying_pass(LeaseLog log, std::size_t groups);

}  // namespace hoist::residency
