// Which GPUs there are, and what never changes about them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "xpu/driver.hpp"

namespace hoist::xpu {

struct Card {
  ze_driver_handle_t driver = nullptr;
  ze_device_handle_t handle = nullptr;
  hoist_device_info info{};
  ze_device_properties_t properties{};  ///< timerResolution is in cycles a second
  ze_device_compute_properties_t limits{};

  std::vector<ze_command_queue_group_properties_t> queue_groups;
  std::uint32_t compute_group = 0;
  std::optional<std::uint32_t> copy_group;  ///< the engine that only copies
  bool has_ordered_lists = false;
  bool has_shared_memory = false;
  bool takes_spirv = false;
  bool has_exact_floats = false;  ///< f32 keeps subnormals, infinities and NaN

  [[nodiscard]] bool computes_on(std::uint32_t group) const noexcept {
    return group < queue_groups.size() &&
           (queue_groups[group].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) != 0;
  }
};

/// Discrete cards come first. Throws HOIST_UNAVAILABLE if there is no GPU.
std::vector<Card> find_cards(const Api& api, bool use_copy_engine);

/// Sysman's memory modules of a card. Throws if Sysman cannot be had.
std::vector<zes_mem_handle_t> find_memory_modules(const Api& api, const Card& card);

}  // namespace hoist::xpu
