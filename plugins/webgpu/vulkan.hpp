// What WebGPU does not tell about an adapter, asked of the Vulkan driver beneath it.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "hoist/plugin/library.hpp"

namespace hoist::webgpu {

struct PhysicalDevice {
  VkPhysicalDevice handle = nullptr;
  std::string name;
  std::uint32_t vendor_id = 0;
  std::uint32_t device_id = 0;
  std::string pci_address;
  std::array<std::uint8_t, VK_UUID_SIZE> uuid{};
  std::uint32_t heap = 0;  ///< the largest that is local to the device
  std::uint64_t heap_bytes = 0;
  bool has_budget = false;
};

/// Keeps Mesa's device selection layer out of the Vulkan instances made while it lives, unless the
/// user has chosen a device through it. The layer connects to the display server, complains on
/// standard error where there is none, and orders devices differently for different instances.
class WithoutSelectionLayer {
 public:
  WithoutSelectionLayer();
  WithoutSelectionLayer(const WithoutSelectionLayer&) = delete;
  WithoutSelectionLayer& operator=(const WithoutSelectionLayer&) = delete;
  ~WithoutSelectionLayer();

 private:
  std::lock_guard<std::mutex> lock_;
  char** theirs_ = nullptr;
  char** ours_ = nullptr;
};

class Vulkan {
 public:
  /// Throws HOIST_UNAVAILABLE without a loader or a driver.
  Vulkan();
  Vulkan(const Vulkan&) = delete;
  Vulkan& operator=(const Vulkan&) = delete;
  ~Vulkan();

  [[nodiscard]] std::vector<PhysicalDevice> devices() const;
  [[nodiscard]] std::optional<std::uint64_t> free_bytes(const PhysicalDevice& device) const;

 private:
  [[nodiscard]] VkInstance create_instance() const;
  [[nodiscard]] std::optional<PhysicalDevice> describe(VkPhysicalDevice handle) const;

  const plugin::Library loader_;
  VkInstance instance_ = nullptr;
};

}  // namespace hoist::webgpu
