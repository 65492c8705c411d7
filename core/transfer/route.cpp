#include "transfer/route.hpp"

namespace hoist::transfer {

Route choose_route(Space from, Space to, bool peers) {
  if (from.device != nullptr && from.device == to.device) {
    return {Strategy::direct, false, "both ends are on one device"};
  }
  if (from.on_host() && to.on_host()) {
    return {Strategy::direct, false, "the host can address both ends"};
  }
  if (from.on_host() || to.on_host()) {
    return {Strategy::staged, false, "the device copies asynchronously only with pinned memory"};
  }
  if (peers) return {Strategy::peer, false, "the target can read the source's memory"};
  if (from.device->pin_domain == to.device->pin_domain) {
    return {Strategy::staged, false, "the devices have no peer link, but share pinned memory"};
  }
  return {Strategy::staged, true, "the devices share neither a link nor pinned memory"};
}

}  // namespace hoist::transfer
