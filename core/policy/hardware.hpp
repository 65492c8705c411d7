// Which devices are worth using, as pure functions.
#pragma once

#include "hoist/device_info.hpp"
#include "hoist/policy.hpp"

namespace hoist::policy {

/// All but its free bytes, for which the driver must be asked.
inline DeviceProfile profile_of(const DeviceInfo& device, Mode mode) {
  return {device.backend,
          device.name,
          device.architecture,
          0,
          device.dtypes,
          device.shares_host_memory,
          mode};
}

/// Whether two backends see one piece of hardware. Devices of a single backend never are one, even
/// as slices of a card that share its address.
inline bool is_same_hardware(const DeviceInfo& one, const DeviceInfo& other) {
  return one.backend != other.backend &&
         ((!one.uuid.empty() && one.uuid == other.uuid) ||
          (!one.pci_address.empty() && one.pci_address == other.pci_address));
}

/// Lower is better. This comes before the order of backends.
inline int standing(const DeviceInfo& device) {
  return device.simulated ? 2 : device.software ? 1 : 0;
}

}  // namespace hoist::policy
