// Finding the adapters, and describing them without opening any.
#pragma once

#include <memory>
#include <type_traits>
#include <vector>

#include "hoist/plugin.h"
#include "webgpu/driver.hpp"
#include "webgpu/vulkan.hpp"

namespace hoist::webgpu {

struct Card {
  /// Keeps its wgpu instance alive.
  std::shared_ptr<std::remove_pointer_t<WGPUAdapter>> adapter;
  WGPUAdapterType type = WGPUAdapterType_Unknown;
  WGPULimits limits{};
  PhysicalDevice physical;
  hoist_device_info info{};
};

/// Each GPU once, however many drivers serve it: discrete ones first, and software last. Throws
/// HOIST_UNAVAILABLE if there is none.
std::vector<Card> find_cards(const Api& api, const Vulkan& vulkan);

}  // namespace hoist::webgpu
