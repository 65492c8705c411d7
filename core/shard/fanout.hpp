// Who sends to whom, so that every device soon has a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "hoist/units.hpp"

namespace hoist::shard {

/// Places are numbered: first the devices, then the source, then a relay in host memory.
struct Fanout {
  enum class Source : std::uint8_t {
    file,    ///< is read once
    host,    ///< feeds any number of devices at a time, as the relay does
    device,  ///< feeds one at a time
  };

  std::size_t devices = 0;
  Source kind = Source::host;
  bool has_relay = true;
  std::function<Seconds(std::size_t from, std::size_t to)> cost;

  [[nodiscard]] std::size_t source() const noexcept { return devices; }
  [[nodiscard]] std::size_t relay() const noexcept { return devices + 1; }
};

struct Delivery {
  std::size_t from = 0;
  std::size_t to = 0;

  bool operator==(const Delivery&) const = default;
};

/// Each is the one that can arrive soonest, from a place that an earlier one has reached. The relay
/// is used only if the last copy then arrives sooner.
std::vector<Delivery> plan_deliveries(const Fanout& fanout);

}  // namespace hoist::shard
