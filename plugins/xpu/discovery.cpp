#include "xpu/discovery.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace hoist::xpu {
namespace {

using Extensions = std::vector<ze_driver_extension_properties_t>;

constexpr std::uint32_t intel = 0x8086;

template <std::size_t size>
std::string_view text_of(const char (&field)[size]) {
  return {field, strnlen(field, size)};
}

bool has(const Extensions& extensions, std::string_view name) {
  return std::ranges::any_of(extensions,
                             [&](const auto& one) { return text_of(one.name) == name; });
}

/// ze_device_ip_version_ext_t, from API 1.5.
struct IpVersion {
  ze_structure_type_t type = static_cast<ze_structure_type_t>(0x1000f);
  const void* next = nullptr;
  std::uint32_t version = 0;
};

void read_identity(const Api& api, const Extensions& extensions, Card& card) {
  hoist_device_info& info = card.info;
  IpVersion ip;
  card.properties = tagged<ze_device_properties_t>(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2);
  if (has(extensions, "ZE_extension_device_ip_version")) card.properties.pNext = &ip;
  api.device_properties(card.handle, &card.properties);
  card.properties.pNext = nullptr;
  plugin::set_text(info.name, text_of(card.properties.name));
  std::ranges::copy(card.properties.uuid.id, info.uuid);

  // Intel's numbers for a generation and its release: 12.55 is Alchemist, 20.1 Battlemage.
  if (card.properties.vendorId == intel && ip.version != 0) {
    std::snprintf(info.architecture, sizeof info.architecture, "%u.%u", ip.version >> 22,
                  ip.version >> 14 & 0xff);
  }
  auto pci = tagged<ze_pci_ext_properties_t>(ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
  if (api.device_pci.attempt(card.handle, &pci) == ZE_RESULT_SUCCESS && pci.address.bus <= 0xff) {
    std::snprintf(info.pci_address, sizeof info.pci_address, "%04x:%02x:%02x.%x",
                  pci.address.domain & 0xfffff, pci.address.bus, pci.address.device & 0x1f,
                  pci.address.function & 0x7);
  }
}

void read_memory(const Api& api, Card& card) {
  hoist_device_info& info = card.info;
  const auto blank =
      tagged<ze_device_memory_properties_t>(ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
  for (const auto& memory : api.device_memories.list(blank, card.handle)) {
    info.total_bytes += memory.totalSize;
  }
  if (info.total_bytes == 0) info.total_bytes = card.properties.maxMemAllocSize;
  info.max_allocation_bytes = std::min(card.properties.maxMemAllocSize, info.total_bytes);
  info.max_binding_bytes = info.max_allocation_bytes;
  info.alignment = 256;
  if ((card.properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) != 0) {
    info.flags |= HOIST_DEVICE_SHARES_HOST_MEMORY;
  }
  auto access = tagged<ze_device_memory_access_properties_t>(
      ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
  api.device_access(card.handle, &access);
  card.has_shared_memory =
      (access.sharedSingleDeviceAllocCapabilities & ZE_MEMORY_ACCESS_CAP_FLAG_RW) != 0;
}

void read_compute(const Api& api, const Extensions& extensions, Card& card) {
  card.limits = tagged<ze_device_compute_properties_t>(ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
  api.device_compute(card.handle, &card.limits);
  auto modules = tagged<ze_device_module_properties_t>(ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
  api.device_modules(card.handle, &modules);
  card.takes_spirv = modules.spirvVersionSupported != 0;
  constexpr ze_device_fp_flags_t exact =
      ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST;
  card.has_exact_floats = (modules.fp32flags & exact) == exact;
  const auto add = [&](hoist_dtype dtype, bool present) {
    if (present) card.info.dtypes |= std::uint64_t{1} << dtype;
  };
  add(HOIST_DTYPE_F32, true);
  add(HOIST_DTYPE_F16, (modules.flags & ZE_DEVICE_MODULE_FLAG_FP16) != 0);
  add(HOIST_DTYPE_F64, (modules.flags & ZE_DEVICE_MODULE_FLAG_FP64) != 0);
  add(HOIST_DTYPE_BF16, has(extensions, "ZE_extension_bfloat16_conversions"));
}

void read_queues(const Api& api, bool use_copy_engine, Card& card) {
  card.queue_groups = api.device_queue_groups.list(
      tagged<ze_command_queue_group_properties_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES),
      card.handle);
  // Backwards, so that the first of each kind wins: the main copy engine precedes the link engines.
  for (auto group = static_cast<std::uint32_t>(card.queue_groups.size()); group-- > 0;) {
    const bool copies =
        (card.queue_groups[group].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY) != 0;
    if (card.computes_on(group)) {
      card.compute_group = group;
    } else if (copies && use_copy_engine) {
      card.copy_group = group;
    }
  }
  if (!card.computes_on(card.compute_group)) {
    throw plugin::Error(HOIST_UNAVAILABLE, std::string(card.info.name) + " has no compute engine");
  }
  if (card.copy_group) card.info.flags |= HOIST_DEVICE_OVERLAPS_COPIES;
}

void add_cards(const Api& api, ze_driver_handle_t driver, bool use_copy_engine,
               std::vector<Card>& cards) {
  const auto pin_domain = static_cast<std::uint32_t>(cards.size());
  const auto extensions = api.driver_extensions.list(ze_driver_extension_properties_t{}, driver);
  ze_api_version_t version{};
  api.driver_version(driver, &version);
  for (ze_device_handle_t handle : api.devices.list(ze_device_handle_t{}, driver)) {
    Card card;
    card.driver = driver;
    card.handle = handle;
    read_identity(api, extensions, card);
    if (card.properties.type != ZE_DEVICE_TYPE_GPU) continue;
    read_memory(api, card);
    read_compute(api, extensions, card);
    read_queues(api, use_copy_engine, card);
    card.has_ordered_lists = version >= ZE_MAKE_VERSION(1, 7);
    card.info.pin_domain = pin_domain;
    card.info.stream_domain = static_cast<std::uint32_t>(cards.size());
    cards.push_back(std::move(card));
  }
}

zes_device_handle_t find_sysman_device(const Api& api, const Card& card) {
  // The two ways to start Sysman exclude each other, and the environment is the application's.
  const char* variable = std::getenv("ZES_ENABLE_SYSMAN");
  if (variable != nullptr && std::string_view(variable) == "1") return card.handle;
  if (const ze_result_t result = api.sysman_init.attempt(0U)) {
    throw error(api.sysman_init.name, result,
                "update the Level Zero loader and driver, or set ZES_ENABLE_SYSMAN=1");
  }
  for (zes_driver_handle_t driver : api.sysman_drivers.list(zes_driver_handle_t{})) {
    for (zes_device_handle_t device : api.sysman_devices.list(zes_device_handle_t{}, driver)) {
      auto properties = tagged<zes_device_properties_t>(ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES);
      properties.core.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES;
      if (api.sysman_properties.attempt(device, &properties) == ZE_RESULT_SUCCESS &&
          std::ranges::equal(properties.core.uuid.id, card.properties.uuid.id)) {
        return device;
      }
    }
  }
  throw plugin::Error(HOIST_UNSUPPORTED, "Sysman has no device with this one's UUID");
}

}  // namespace

std::vector<Card> find_cards(const Api& api, bool use_copy_engine) {
  // Asking for GPUs alone can unload the drivers that the application wants for other devices.
  if (const ze_result_t result = api.init.attempt(0U)) {
    throw plugin::Error(HOIST_UNAVAILABLE,
                        error(api.init.name, result,
                              "no Level Zero driver found a device; an Intel GPU needs "
                              "libze_intel_gpu.so.1 and access to /dev/dri")
                            .what());
  }
  std::vector<Card> cards;
  std::string reason = "Level Zero lists no GPU";
  for (ze_driver_handle_t driver : api.drivers.list(ze_driver_handle_t{})) {
    try {
      add_cards(api, driver, use_copy_engine, cards);
    } catch (const plugin::Error& failure) {
      reason = failure.what();  // another driver may serve
    }
  }
  if (cards.empty()) throw plugin::Error(HOIST_UNAVAILABLE, reason);
  // A card's stream domain is its place in the drivers' own order.
  std::ranges::sort(cards, {}, [](const Card& card) {
    return std::pair(card.info.flags & HOIST_DEVICE_SHARES_HOST_MEMORY, card.info.stream_domain);
  });
  return cards;
}

std::vector<zes_mem_handle_t> find_memory_modules(const Api& api, const Card& card) {
  if ((card.properties.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE) != 0) {
    throw plugin::Error(HOIST_UNSUPPORTED, "Sysman describes whole cards, and this is one tile");
  }
  auto modules = api.sysman_memories.list(zes_mem_handle_t{}, find_sysman_device(api, card));
  if (modules.empty()) throw plugin::Error(HOIST_UNSUPPORTED, "Sysman lists no memory");
  return modules;
}

}  // namespace hoist::xpu
