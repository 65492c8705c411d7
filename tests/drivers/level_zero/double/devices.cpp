// Drivers, devices, contexts and Sysman.
#include <array>
#include <cstdio>
#include <cstdlib>

#include "level_zero/double/objects.hpp"

using namespace hoist::drivers;

namespace hoist::drivers {

Profile profile() {
  return {"LEVEL_ZERO_DOUBLE",
          {{"api", "1.14|1.4"},
           {"sysman", "on|off"},
           {"copy_engine", "on|off"},
           {"loss", "silent|reported"},
           {"clock", "real|stepped"}}};
}

ze_context_handle_t default_context() {
  static _ze_context_handle_t context;
  return &context;
}

}  // namespace hoist::drivers

namespace {

using Handles = std::array<_ze_device_handle_t, 8>;

/// The driver also lists a device that is no GPU, and lists it first.
_ze_device_handle_t neural_processor{-1};
Handles core_handles{{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}}};
Handles sysman_handles = core_handles;
char the_driver;
std::atomic<bool> sysman_by_variable = false;

std::uint32_t gpu_count() { return std::min<std::uint32_t>(device_count(), core_handles.size()); }

bool variable_is_set() {
  const char* value = std::getenv("ZES_ENABLE_SYSMAN");
  return value != nullptr && std::string_view(value) == "1";
}

void describe(int index, ze_device_properties_t& properties) {
  properties.type = index < 0 ? ZE_DEVICE_TYPE_VPU : ZE_DEVICE_TYPE_GPU;
  properties.vendorId = 0x8086;
  properties.flags = is_on("integrated") ? ZE_DEVICE_PROPERTY_FLAG_INTEGRATED : 0;
  properties.maxMemAllocSize = max_allocation_bytes();
  const bool in_hertz = properties.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
  properties.timerResolution = in_hertz ? clock_hertz : 1'000'000'000 / clock_hertz;
  properties.timestampValidBits = timestamp_bits;
  std::ranges::fill(properties.uuid.id, static_cast<std::uint8_t>(0xe0 + index));
  std::snprintf(properties.name, sizeof properties.name, "Level Zero double %d", index);
}

int sysman_index(const Call& call, zes_device_handle_t device) {
  Call::fail_if(!is_on("sysman"), ZE_RESULT_ERROR_UNINITIALIZED);
  call.expect(device == &(sysman_by_variable ? core_handles : sysman_handles).at(device->index),
              "a core handle is a Sysman handle only under ZES_ENABLE_SYSMAN=1");
  return device->index;
}

}  // namespace

ze_device_handle_t hoist::drivers::gpu(int index) { return &core_handles.at(index); }

ze_result_t zeInit(ze_init_flags_t /*flags*/) {
  return serve(__func__, [](const Call&) {
    Call::fail_if(gpu_count() == 0, ZE_RESULT_ERROR_UNINITIALIZED);
    sysman_by_variable = variable_is_set();
  });
}

ze_result_t zeDriverGet(uint32_t* count, ze_driver_handle_t* drivers) {
  return serve(__func__, [&](const Call&) {
    enumerate(1, count, drivers,
              [&](auto) { *drivers = reinterpret_cast<ze_driver_handle_t>(&the_driver); });
  });
}

ze_result_t zeDriverGetApiVersion(ze_driver_handle_t /*driver*/, ze_api_version_t* version) {
  return serve(__func__, [&](const Call&) {
    *version = static_cast<ze_api_version_t>(ZE_MAKE_VERSION(1, (is_current_api() ? 14 : 4)));
  });
}

ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t /*driver*/, uint32_t* count,
                                           ze_driver_extension_properties_t* extensions) {
  return serve(__func__, [&](const Call&) {
    constexpr std::array names{ZE_PCI_PROPERTIES_EXT_NAME, "ZE_extension_device_ip_version",
                               "ZE_extension_bfloat16_conversions"};
    enumerate(is_current_api() ? 3 : 1, count, extensions, [&](auto index) {
      std::snprintf(extensions[index].name, ZE_MAX_EXTENSION_NAME, "%s", names.at(index));
      extensions[index].version = ZE_MAKE_VERSION(1, 0);
    });
  });
}

ze_result_t zeDeviceGet(ze_driver_handle_t /*driver*/, uint32_t* count,
                        ze_device_handle_t* devices) {
  return serve(__func__, [&](const Call&) {
    enumerate(gpu_count() + 1, count, devices, [&](auto index) {
      devices[index] = index == 0 ? &neural_processor : &core_handles.at(index - 1);
    });
  });
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t* properties) {
  return serve(__func__, [&](const Call& call) {
    if (properties->stype != ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2) {
      call.expect_type(properties, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    }
    describe(device->index, *properties);
    struct IpVersion {
      std::uint32_t type;
      void* next;
      std::uint32_t version;
    };
    if (auto* ip = static_cast<IpVersion*>(properties->pNext)) {
      call.expect(is_current_api() && ip->type == 0x1000f, "the driver lists no such extension");
      ip->version = 0x030dc008;  // an Arc A770
    }
  });
}

ze_result_t zeDeviceGetComputeProperties(ze_device_handle_t /*device*/,
                                         ze_device_compute_properties_t* limits) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(limits, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
    limits->maxTotalGroupSize = limits->maxGroupSizeX = most_group_items;
    limits->maxGroupSizeY = limits->maxGroupSizeZ = most_group_items;
    limits->maxGroupCountX = limits->maxGroupCountY = limits->maxGroupCountZ = 65535;
    limits->maxSharedLocalMemory = 65536;
  });
}

ze_result_t zeDeviceGetModuleProperties(ze_device_handle_t /*device*/,
                                        ze_device_module_properties_t* properties) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(properties, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
    properties->spirvVersionSupported = ZE_MAKE_VERSION(1, 0);
    properties->flags = ZE_DEVICE_MODULE_FLAG_FP16;
    properties->fp32flags =
        ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST;
  });
}

// Two halves, as on a card of two tiles.
ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t /*device*/, uint32_t* count,
                                        ze_device_memory_properties_t* memories) {
  return serve(__func__, [&](const Call& call) {
    enumerate(2, count, memories, [&](auto index) {
      call.expect_type(&memories[index], ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
      memories[index].totalSize = (number("memory") + index) / 2;
    });
  });
}

ze_result_t zeDeviceGetMemoryAccessProperties(ze_device_handle_t /*device*/,
                                              ze_device_memory_access_properties_t* access) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(access, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
    access->hostAllocCapabilities = access->deviceAllocCapabilities =
        access->sharedSingleDeviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
  });
}

ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t /*device*/, uint32_t* count,
                                                   ze_command_queue_group_properties_t* groups) {
  return serve(__func__, [&](const Call& call) {
    enumerate(compute_group() + 1, count, groups, [&](auto index) {
      call.expect_type(&groups[index], ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
      groups[index].numQueues = 1;
      groups[index].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
      if (index == compute_group())
        groups[index].flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    });
  });
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t device, ze_pci_ext_properties_t* pci) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(pci, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
    pci->address = {0, static_cast<std::uint32_t>(0xe0 + device->index), 0, 0};
  });
}

ze_result_t zeDeviceGetStatus(ze_device_handle_t device) {
  return serve(__func__, [&](const Call&) {
    Call::fail_if(lost_code(device->index) != 0, ZE_RESULT_ERROR_DEVICE_LOST);
  });
}

ze_result_t zeDeviceCanAccessPeer(ze_device_handle_t device, ze_device_handle_t peer,
                                  ze_bool_t* possible) {
  return serve(__func__, [&](const Call&) { *possible = device == peer || is_on("peer") ? 1 : 0; });
}

ze_result_t zeContextCreate(ze_driver_handle_t /*driver*/, const ze_context_desc_t* description,
                            ze_context_handle_t* context) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(description, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    *context = Call::hand_out(new _ze_context_handle_t);
  });
}

ze_result_t zeContextDestroy(ze_context_handle_t context) {
  return serve(__func__, [&](const Call& call) {
    call.expect(context != default_context(), "the default context is the driver's");
    call.destroy(context);
  });
}

ze_result_t zesDeviceGetProperties(zes_device_handle_t device,
                                   zes_device_properties_t* properties) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(properties, ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    describe(sysman_index(call, device), properties->core);
  });
}

ze_result_t zesDeviceEnumMemoryModules(zes_device_handle_t device, uint32_t* count,
                                       zes_mem_handle_t* modules) {
  return serve(__func__, [&](const Call& call) {
    auto* module = &sysman_handles.at(sysman_index(call, device));
    enumerate(1, count, modules,
              [&](auto) { *modules = reinterpret_cast<zes_mem_handle_t>(module); });
  });
}

ze_result_t zesMemoryGetState(zes_mem_handle_t module, zes_mem_state_t* state) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(state, ZES_STRUCTURE_TYPE_MEM_STATE);
    const auto bytes = free_bytes(reinterpret_cast<ze_device_handle_t>(module)->index);
    Call::fail_if(!bytes, ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS);
    state->size = number("memory");
    state->free = *bytes;
  });
}

// NOLINTBEGIN(readability-identifier-naming)
LEVEL_ZERO_EXPORT ze_context_handle_t zeDriverGetDefaultContext(ze_driver_handle_t /*driver*/) {
  return enter(__func__) == 0 && is_current_api() ? default_context() : nullptr;
}

LEVEL_ZERO_EXPORT ze_result_t zesInit(uint32_t /*flags*/) {
  return serve(__func__, [](const Call& call) {
    Call::fail_if(!is_current_api(), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    Call::fail_if(!is_on("sysman"), ZE_RESULT_ERROR_UNINITIALIZED);
    call.expect(!variable_is_set(), "Sysman is started by ZES_ENABLE_SYSMAN=1 as well");
  });
}

LEVEL_ZERO_EXPORT ze_result_t zesDriverGet(uint32_t* count, zes_driver_handle_t* drivers) {
  return zeDriverGet(count, drivers);
}

// Nothing promises the order of zeDeviceGet here.
LEVEL_ZERO_EXPORT ze_result_t zesDeviceGet(zes_driver_handle_t /*driver*/, uint32_t* count,
                                           zes_device_handle_t* devices) {
  return serve(__func__, [&](const Call&) {
    enumerate(gpu_count(), count, devices,
              [&](auto index) { devices[index] = &sysman_handles.at(gpu_count() - 1 - index); });
  });
}
// NOLINTEND(readability-identifier-naming)
