// What a device's mode means for models.
#pragma once

#include <algorithm>
#include <cstdint>

#include "config/settings.hpp"
#include "hoist/device_info.hpp"
#include "hoist/model_options.hpp"
#include "hoist/units.hpp"

namespace hoist::policy {

using config::Mode;

/// Of one model, besides its ring.
constexpr std::uint64_t most_resident(Mode mode) {
  return mode == Mode::none ? 64 * mib : UINT64_MAX;
}

/// Otherwise it runs on the CPU.
inline bool runs_on(const DeviceInfo& device, Mode mode, Role role) {
  if (mode == Mode::disabled) return false;
  if (role != Role::text_encoder) return true;
  return mode != Mode::low && mode != Mode::none &&
         std::ranges::count(device.dtypes, DType::f16) > 0;
}

}  // namespace hoist::policy
