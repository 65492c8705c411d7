#include "schedule/placement.hpp"

#include <algorithm>

namespace hoist::schedule {

Seconds time_until_free(const Outlook& device) {
  if (device.ahead == 0) return {};
  const Seconds running =
      device.elapsed < device.typical ? device.typical - device.elapsed : device.elapsed;
  return running + static_cast<double>(device.ahead - 1) * std::max(device.typical, device.elapsed);
}

std::optional<std::size_t> first_dealt_to(std::size_t mine, std::span<const Outlook> devices,
                                          std::span<const std::span<const Seconds>> operations) {
  std::vector<Seconds> free_at(devices.size());
  std::ranges::transform(devices, free_at.begin(), time_until_free);

  for (std::size_t operation = 0; operation < operations.size(); ++operation) {
    const std::span<const Seconds> moves = operations[operation];
    const auto start_on = [&](std::size_t device) {
      return free_at[device] + (device < moves.size() ? moves[device] : Seconds{});
    };
    std::size_t best = mine;
    for (std::size_t device = 0; device < devices.size(); ++device) {
      if (!devices[device].paused && start_on(device) < start_on(best)) best = device;
    }
    if (best == mine) return operation;
    free_at[best] = start_on(best) + std::max(devices[best].typical, devices[best].elapsed);
  }
  return std::nullopt;
}

}  // namespace hoist::schedule
