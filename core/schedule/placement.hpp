// Which device an operation aimed at a type goes to, as pure functions.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "hoist/units.hpp"

namespace hoist::schedule {

/// What is known of one device's work.
struct Outlook {
  std::size_t ahead = 0;  ///< operations that go first, the running one included
  Seconds elapsed{};      ///< since the running one began
  Seconds typical{};      ///< what an operation takes there; zero if unknown
  bool paused = false;
};

/// When the device will be free. An operation that is overdue is taken to need as long again.
Seconds time_until_free(const Outlook& device);

/// Deals operations out in order, each to the device where it can start soonest, and returns the
/// first that falls to device `mine`. An operation is given as the time to bring its data to each
/// device, and is empty if it has none.
std::optional<std::size_t> first_dealt_to(std::size_t mine, std::span<const Outlook> devices,
                                          std::span<const std::span<const Seconds>> operations);

}  // namespace hoist::schedule
