#pragma once

#include "hoist/device_info.hpp"
#include "hoist/plugin.h"

namespace hoist::backend {

/// The optional groups of one device. The hooks of a group that it lacks fail as unsupported.
struct Groups {
  Groups(const hoist_plugin& table, hoist_device* device);

  Capabilities capabilities;
  hoist_group_pinning pinning{};
  hoist_group_registration registration{};
  hoist_group_cache cache{};
  hoist_group_peer peer{};
  hoist_group_unified unified{};
  hoist_group_import import{};
  hoist_group_timing timing{};
  hoist_group_kernels kernels{};
  hoist_group_convert convert{};
  hoist_group_host_call host_call{};
  hoist_group_occupy occupy{};
  hoist_group_strided strided{};
  hoist_group_low_rank low_rank{};
  hoist_group_decode decode{};
};

}  // namespace hoist::backend
