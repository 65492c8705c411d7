#include "webgpu/vulkan.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string_view>

#define HOIST_VK(function) loader_.require<PFN_##function>(#function)

namespace hoist::webgpu {
namespace {

std::mutex environment_mutex;  // guards our turn with `environ`, and its lasting copies

plugin::Library open_loader() {
  try {
    return plugin::Library({"libvulkan.so.1"});
  } catch (const plugin::Error& failure) {
    throw plugin::Error(HOIST_UNAVAILABLE, std::string("no Vulkan loader: ") + failure.what());
  }
}

/// For functions that end in a count and an array. Empty if the function fails.
template <class Item, class Function, class... Values>
std::vector<Item> list(Function function, Values... values) {
  std::uint32_t count = 0;
  if (function(values..., &count, nullptr) < VK_SUCCESS) return {};
  std::vector<Item> items(count);
  if (count == 0 || function(values..., &count, items.data()) < VK_SUCCESS) return {};
  items.resize(count);
  return items;
}

template <class Struct>
Struct blank(VkStructureType type, void* next = nullptr) {
  Struct made{};
  made.sType = type;
  made.pNext = next;
  return made;
}

}  // namespace

// The layer has no switch but a variable. setenv may free an array that another thread is
// reading, so the whole environment is exchanged for a copy, which is never freed.
WithoutSelectionLayer::WithoutSelectionLayer() : lock_(environment_mutex) {
  for (const char* name : {"NODEVICE_SELECT", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"}) {
    if (std::getenv(name) != nullptr) return;
  }
  static char setting[] = "NODEVICE_SELECT=1";
  static auto& copies = *new std::set<std::vector<char*>>;
  std::vector<char*> copy;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    copy.push_back(*entry);
  }
  copy.insert(copy.end(), {setting, nullptr});
  theirs_ = environ;
  environ = ours_ = const_cast<char**>(copies.insert(std::move(copy)).first->data());
}

WithoutSelectionLayer::~WithoutSelectionLayer() {
  if (ours_ != nullptr && environ == ours_) environ = theirs_;
}

Vulkan::Vulkan() : loader_(open_loader()) {
  // The loader unloads the drivers with its last instance, which they do not take cleanly. This
  // one lists no devices, so it starts no threads.
  [[maybe_unused]] static const volatile VkInstance lasting = create_instance();
  instance_ = create_instance();
}

Vulkan::~Vulkan() { loader_.find<PFN_vkDestroyInstance>("vkDestroyInstance")(instance_, nullptr); }

VkInstance Vulkan::create_instance() const {
  auto application = blank<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.apiVersion = VK_API_VERSION_1_1;
  auto wanted = blank<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  wanted.pApplicationInfo = &application;
  VkInstance instance = nullptr;
  if (const VkResult result = HOIST_VK(vkCreateInstance)(&wanted, nullptr, &instance)) {
    throw plugin::Error(HOIST_UNAVAILABLE,
                        "no Vulkan driver: vkCreateInstance gave " + std::to_string(result));
  }
  return instance;
}

std::vector<PhysicalDevice> Vulkan::devices() const {
  std::vector<PhysicalDevice> found;
  for (auto* handle : list<VkPhysicalDevice>(HOIST_VK(vkEnumeratePhysicalDevices), instance_)) {
    if (auto device = describe(handle)) found.push_back(std::move(*device));
  }
  return found;
}

std::optional<PhysicalDevice> Vulkan::describe(VkPhysicalDevice handle) const {
  VkPhysicalDeviceProperties basics{};
  HOIST_VK(vkGetPhysicalDeviceProperties)(handle, &basics);
  if (basics.apiVersion < VK_API_VERSION_1_1) return std::nullopt;
  const auto extensions =
      list<VkExtensionProperties>(HOIST_VK(vkEnumerateDeviceExtensionProperties), handle, nullptr);
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(extensions, [&](auto& one) { return one.extensionName == name; });
  };

  auto bus = blank<VkPhysicalDevicePCIBusInfoPropertiesEXT>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT);
  auto identity =
      blank<VkPhysicalDeviceIDProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES,
                                          has(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME) ? &bus : nullptr);
  auto properties =
      blank<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &identity);
  HOIST_VK(vkGetPhysicalDeviceProperties2)(handle, &properties);

  PhysicalDevice device;
  device.handle = handle;
  device.name = basics.deviceName;
  device.vendor_id = basics.vendorID;
  device.device_id = basics.deviceID;
  device.has_budget = has(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  std::ranges::copy(identity.deviceUUID, device.uuid.begin());
  if (identity.pNext != nullptr) {
    std::array<char, 40> address{};
    std::snprintf(address.data(), address.size(), "%04x:%02x:%02x.%x", bus.pciDomain, bus.pciBus,
                  bus.pciDevice, bus.pciFunction);
    device.pci_address = address.data();
  }

  VkPhysicalDeviceMemoryProperties memory{};
  HOIST_VK(vkGetPhysicalDeviceMemoryProperties)(handle, &memory);
  for (std::uint32_t index = 0; index < memory.memoryHeapCount; ++index) {
    const VkMemoryHeap& heap = memory.memoryHeaps[index];
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0 && heap.size > device.heap_bytes) {
      device.heap = index;
      device.heap_bytes = heap.size;
    }
  }
  return device;
}

std::optional<std::uint64_t> Vulkan::free_bytes(const PhysicalDevice& device) const {
  if (!device.has_budget) return std::nullopt;
  auto budget = blank<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);
  auto memory = blank<VkPhysicalDeviceMemoryProperties2>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, &budget);
  HOIST_VK(vkGetPhysicalDeviceMemoryProperties2)(device.handle, &memory);
  const std::uint64_t allowed = budget.heapBudget[device.heap];
  return allowed - std::min(allowed, budget.heapUsage[device.heap]);
}

}  // namespace hoist::webgpu
