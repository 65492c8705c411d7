// What the scheduler is given to run.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "backend/stream.hpp"
#include "hoist/units.hpp"

namespace hoist::schedule {

/// Where a device operation is being issued.
struct Site {
  const std::shared_ptr<backend::Stream>& stream;
  unsigned index;  ///< among its device's streams of that purpose
};

// What these capture outlives what they queue, and is gone when their operation has ended.
using HostWork = std::function<void()>;
using DeviceWork = std::function<void(const Site&)>;

/// How long bytes take to reach a device from another, or from the host if `from` is null.
using MoveCost = std::function<Seconds(const backend::Device* from, const backend::Device& to,
                                       std::uint64_t bytes)>;

}  // namespace hoist::schedule
