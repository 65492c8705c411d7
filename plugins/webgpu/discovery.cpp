#include "webgpu/discovery.hpp"

#include <algorithm>
#include <utility>

namespace hoist::webgpu {
namespace {

/// Through Vulkan alone: OpenGL would show the same GPUs again, and starts slowly.
std::vector<Card> list_adapters(const Api& api) {
  WGPUInstanceExtras extras{};
  extras.chain.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras);
  extras.backends = WGPUInstanceBackend_Vulkan;
  extras.flags = WGPUInstanceFlag_DiscardHalLabels;  // with no flag at all, wgpu picks its own
  WGPUInstanceDescriptor wanted{};
  wanted.nextInChain = &extras.chain;
  const std::unique_ptr<WGPUInstanceImpl, decltype(api.instance_release)> instance(
      api.instance_create(&wanted), api.instance_release);

  // The second call takes no size, so there is room for a GPU that is plugged in meanwhile.
  std::vector<WGPUAdapter> adapters(api.instance_adapters(instance.get(), nullptr, nullptr) + 16);
  adapters.resize(api.instance_adapters(instance.get(), nullptr, adapters.data()));
  std::vector<Card> cards(adapters.size());
  for (std::size_t index = 0; index < cards.size(); ++index) {
    cards[index].adapter.reset(adapters[index], api.adapter_release);
  }
  return cards;
}

/// Takes the adapter's own device out of `unclaimed`. Twins come in the same order in both lists.
bool identify(const Api& api, Card& card, std::vector<PhysicalDevice>& unclaimed) {
  WGPUAdapterInfo info{};
  api.adapter_info(card.adapter.get(), &info);
  const std::string name = text_of(info.device);
  api.adapter_info_free(info);
  const auto found = std::ranges::find_if(unclaimed, [&](const PhysicalDevice& device) {
    return device.vendor_id == info.vendorID && device.device_id == info.deviceID &&
           device.name == name;
  });
  if (found == unclaimed.end()) return false;
  card.type = info.adapterType;
  card.physical = std::move(*found);
  unclaimed.erase(found);
  return true;
}

void describe(const Api& api, Card& card) {
  api.adapter_limits(card.adapter.get(), &card.limits);
  hoist_device_info& info = card.info;
  plugin::set_text(info.name, card.physical.name);
  if (card.type == WGPUAdapterType_CPU) {
    info.flags = HOIST_DEVICE_SOFTWARE | HOIST_DEVICE_SHARES_HOST_MEMORY;
  } else {
    if (card.type == WGPUAdapterType_IntegratedGPU) info.flags = HOIST_DEVICE_SHARES_HOST_MEMORY;
    plugin::set_text(info.pci_address, card.physical.pci_address);
    std::ranges::copy(card.physical.uuid, info.uuid);
  }
  info.total_bytes = card.physical.heap_bytes;
  info.alignment = std::max(card.limits.minStorageBufferOffsetAlignment, 4U);
  const auto aligned = [&](std::uint64_t bytes) { return bytes - bytes % info.alignment; };
  info.max_allocation_bytes = aligned(std::min(card.limits.maxBufferSize, info.total_bytes));
  info.max_binding_bytes =
      aligned(std::min(card.limits.maxStorageBufferBindingSize, info.max_allocation_bytes));
  info.dtypes = 1U << HOIST_DTYPE_F32;
  if (api.adapter_has(card.adapter.get(), WGPUFeatureName_ShaderF16) != 0) {
    info.dtypes |= 1U << HOIST_DTYPE_F16;
  }
}

int rank_of(const Card& card) {
  if (card.type == WGPUAdapterType_DiscreteGPU) return 0;
  return card.type == WGPUAdapterType_CPU ? 2 : 1;
}

bool is_same_gpu(const Card& one, const Card& other) {
  const PhysicalDevice& a = one.physical;
  const PhysicalDevice& b = other.physical;
  if (one.type == WGPUAdapterType_CPU) return a.name == b.name;
  if (!a.pci_address.empty() && !b.pci_address.empty()) return a.pci_address == b.pci_address;
  return a.uuid == b.uuid && a.uuid != decltype(a.uuid){};
}

}  // namespace

std::vector<Card> find_cards(const Api& api, const Vulkan& vulkan) {
  std::vector<PhysicalDevice> unclaimed = vulkan.devices();
  std::vector<Card> cards;
  for (Card& card : list_adapters(api)) {
    if (!identify(api, card, unclaimed)) continue;
    if (std::ranges::any_of(cards, [&](auto& seen) { return is_same_gpu(card, seen); })) continue;
    describe(api, card);
    const auto place = std::ranges::upper_bound(cards, rank_of(card), {}, rank_of);
    cards.insert(place, std::move(card));
  }
  if (cards.empty()) throw plugin::Error(HOIST_UNAVAILABLE, "wgpu-native finds no Vulkan device");

  for (std::uint32_t index = 0; index < cards.size(); ++index) {
    cards[index].info.pin_domain = cards[index].info.stream_domain = index;
  }
  return cards;
}

}  // namespace hoist::webgpu
