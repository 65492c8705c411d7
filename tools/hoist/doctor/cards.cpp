// Why a card that is on the bus is not among the devices.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "checkup.hpp"

namespace hoist::cli {
namespace {

struct Vendor {
  std::uint16_t id;
  std::string_view name;
  std::string_view backend;
  std::array<std::string_view, 2> kernel_drivers;
  bool needs_render_node;
  std::string_view kernel_advice;
  std::string_view library_advice;
  std::string_view hiding_variables;
};

constexpr std::array vendors{Vendor{0x10de,
                                    "NVIDIA",
                                    "cuda",
                                    {"nvidia"},
                                    false,
                                    "Install NVIDIA's driver, 525 or later, and restart.",
                                    "Install the libcuda.so.1 that matches the kernel's driver. A "
                                    "container needs the NVIDIA Container Toolkit and --gpus.",
                                    "CUDA_VISIBLE_DEVICES and NVIDIA_VISIBLE_DEVICES"},
                             Vendor{0x1002,
                                    "AMD",
                                    "rocm",
                                    {"amdgpu"},
                                    true,
                                    "Load the kernel's amdgpu module, with the card's firmware.",
                                    "Install HIP 5.2 or later, in a release that supports this "
                                    "card, and check that this user may open /dev/kfd.",
                                    "HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES"},
                             Vendor{0x8086,
                                    "Intel",
                                    "xpu",
                                    {"i915", "xe"},
                                    true,
                                    "Use a kernel whose i915 or xe module knows this card.",
                                    "Install the Level Zero loader and Intel's compute runtime.",
                                    "ZE_AFFINITY_MASK"}};

const Vendor* vendor_of(const BusCard& card) {
  const auto* vendor = std::ranges::find(vendors, card.vendor, &Vendor::id);
  return vendor != vendors.end() ? vendor : nullptr;
}

/// A device that does not tell its address is given the benefit of the doubt.
bool is_served(const BusCard& card, const Vendor& vendor, const Checkup& checkup) {
  return std::ranges::any_of(checkup.devices, [&](const DeviceCheck& device) {
    const DeviceInfo& info = device.info;
    return info.backend == vendor.backend &&
           (info.pci_address.empty() || info.pci_address == card.pci_address);
  });
}

/// The first thing that is missing, from the kernel up, and what to do about it.
std::pair<std::string, std::string> obstacle_of(const BusCard& card, const Vendor& vendor,
                                                const Checkup& checkup) {
  if (card.driver.empty())
    return {"no kernel driver has taken it", std::string(vendor.kernel_advice)};
  if (card.driver == "vfio-pci") {
    return {"vfio-pci keeps it for a virtual machine",
            "Run Hoist in that machine, or unbind the card."};
  }
  if (std::ranges::count(vendor.kernel_drivers, card.driver) == 0) {
    return {fmt::format("its kernel driver is {}", card.driver), std::string(vendor.kernel_advice)};
  }
  if (vendor.needs_render_node && !card.render_node.empty() && !card.may_open_render_node) {
    return {fmt::format("this user cannot open {}", card.render_node.native()),
            "Add the user to that file's group, usually render, and log in again. A container "
            "needs --device /dev/dri."};
  }
  const auto plugin = std::ranges::find(checkup.plugins, vendor.backend, &PluginInfo::name);
  if (plugin == checkup.plugins.end()) {
    return {
        "that plugin is not installed",
        "Build Hoist where the vendor's headers are, or add the plugin's folder to plugins.paths."};
  }
  switch (plugin->status) {
    case PluginStatus::unavailable: return {plugin->reason, std::string(vendor.library_advice)};
    case PluginStatus::rejected: return {"that plugin is rejected: " + plugin->reason, ""};
    case PluginStatus::loaded: break;
  }
  return {"the driver does not list it", fmt::format("Check {}.", vendor.hiding_variables)};
}

}  // namespace

std::string model_of(const BusCard& card) {
  const Vendor* vendor = vendor_of(card);
  return vendor != nullptr ? fmt::format("{} {:04x}", vendor->name, card.product)
                           : fmt::format("{:04x}:{:04x}", card.vendor, card.product);
}

std::vector<std::string> devices_of(const BusCard& card, const Checkup& checkup) {
  std::vector<std::string> ids;
  for (const DeviceCheck& device : checkup.devices) {
    if (device.info.pci_address == card.pci_address) ids.push_back(device.info.id);
  }
  return ids;
}

std::vector<Finding> diagnose_cards(const Checkup& checkup) {
  std::vector<Finding> findings;
  for (const BusCard& card : checkup.machine.cards) {
    const Vendor* vendor = vendor_of(card);
    if (vendor == nullptr) continue;
    const std::string name = fmt::format("The {} card at {}", vendor->name, card.pci_address);
    if (!is_served(card, *vendor, checkup)) {
      const auto [obstacle, advice] = obstacle_of(card, *vendor, checkup);
      const bool has_other_way = !devices_of(card, checkup).empty();
      findings.push_back(
          {has_other_way ? Severity::note : Severity::warning, "card",
           fmt::format("{} is not a {} device: {}.", name, vendor->backend, obstacle), advice});
    }
    if (card.lanes < card.most_lanes) {
      findings.push_back(
          {Severity::note, "card",
           fmt::format("{} uses {} of its {} PCIe lanes, which slows streaming in proportion.",
                       name, card.lanes, card.most_lanes),
           "If that is so under load too, move it to a slot with all its lanes."});
    }
  }
  const bool has_known_card = std::ranges::any_of(checkup.machine.cards, vendor_of);
  if (!has_known_card && checkup.chosen &&
      (checkup.chosen->backend == "cpu" || checkup.chosen->software)) {
    findings.push_back(
        {Severity::note, "card",
         "No GPU of NVIDIA, AMD or Intel is on the PCI bus, so the processors do the work.",
         "If this is a virtual machine, pass the card through to it."});
  }
  return findings;
}

}  // namespace hoist::cli
