// The devices of every installed platform.
#pragma once

#include <vector>

#include "hoist/plugin.h"
#include "hoist/plugin/host.hpp"
#include "opencl/driver.hpp"

namespace hoist::opencl {

/// All that is known of a device without opening it.
struct Card {
  cl_platform_id platform = nullptr;
  cl_device_id handle = nullptr;
  hoist_device_info info{};
  cl_ulong local_bytes = 0;
  bool has_compiler = false;
  bool has_exact_floats = false;  ///< f32 keeps subnormals, infinities and NaN
  bool reports_free_memory = false;
};

/// Cards with their own memory come first, and software last. A platform or device that is unfit
/// is logged and left out. Throws HOIST_UNAVAILABLE if none remains.
std::vector<Card> find_cards(const Api& api, const plugin::Host& host);

}  // namespace hoist::opencl
