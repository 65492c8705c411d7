#pragma once

#include <cstdint>
#include <string>

#include "hoist/plugin.h"

namespace hoist::backend {

/// `number` counts a device's streams of one purpose, from 1.
inline std::string stream_name(std::uint32_t purpose, unsigned number) {
  if (purpose == HOIST_STREAM_TRANSFER) return "transfer " + std::to_string(number);
  return number == 1 ? "compute" : "stream " + std::to_string(number);
}

}  // namespace hoist::backend
