// The Level Zero loader, opened at run time.
#pragma once

#include <level_zero/ze_api.h>
#include <level_zero/zes_api.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "hoist/plugin/error.hpp"
#include "hoist/plugin/library.hpp"

namespace hoist::xpu {

/// `detail` is a compiler's log, or advice.
plugin::Error error(const char* call, ze_result_t result, const std::string& detail = {});

template <class Function>
class Symbol {
 public:
  Symbol(const plugin::Library& library, const char* symbol)
      : name(symbol), function_(library.require<Function*>(symbol)) {}
  /// Newer than some loaders. Where it is missing, it answers as a driver without it would.
  static Symbol if_present(const plugin::Library& library, const char* symbol) {
    return {symbol, library.find<Function*>(symbol)};
  }

  template <class... Values>
  // NOLINTNEXTLINE(modernize-use-nodiscard): a failure to release can only be ignored
  ze_result_t attempt(Values... values) const noexcept {
    return function_ != nullptr ? function_(values...) : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  }
  template <class... Values>
  void operator()(Values... values) const {
    if (const ze_result_t result = attempt(values...)) throw error(name, result);
  }

  /// For functions that end in a count and an array, each of whose items starts as `blank`.
  template <class Item, class... Values>
  [[nodiscard]] std::vector<Item> list(const Item& blank, Values... values) const {
    std::uint32_t count = 0;
    (*this)(values..., &count, nullptr);
    std::vector<Item> items(count, blank);
    if (count > 0) (*this)(values..., &count, items.data());
    items.resize(std::min<std::size_t>(count, items.size()));
    return items;
  }

  const char* name;

 private:
  Symbol(const char* symbol, Function* function) : name(symbol), function_(function) {}

  Function* function_;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names being declared
#define HOIST_ZE(member, function) \
  Symbol<decltype(function)> member { library, #function }
#define HOIST_ZE_NEWER(member, function, ...) \
  Symbol<ze_result_t(__VA_ARGS__)> member =   \
      Symbol<ze_result_t(__VA_ARGS__)>::if_present(library, #function)
// NOLINTEND(bugprone-macro-parentheses)

struct Api {
  plugin::Library library;

  HOIST_ZE(init, zeInit);
  HOIST_ZE(drivers, zeDriverGet);
  HOIST_ZE(driver_version, zeDriverGetApiVersion);
  HOIST_ZE(driver_extensions, zeDriverGetExtensionProperties);
  HOIST_ZE(devices, zeDeviceGet);
  HOIST_ZE(device_properties, zeDeviceGetProperties);
  HOIST_ZE(device_compute, zeDeviceGetComputeProperties);
  HOIST_ZE(device_modules, zeDeviceGetModuleProperties);
  HOIST_ZE(device_memories, zeDeviceGetMemoryProperties);
  HOIST_ZE(device_access, zeDeviceGetMemoryAccessProperties);
  HOIST_ZE(device_queue_groups, zeDeviceGetCommandQueueGroupProperties);
  HOIST_ZE(device_status, zeDeviceGetStatus);
  HOIST_ZE(peer_possible, zeDeviceCanAccessPeer);
  HOIST_ZE(context_create, zeContextCreate);
  HOIST_ZE(context_destroy, zeContextDestroy);

  HOIST_ZE(device_allocate, zeMemAllocDevice);
  HOIST_ZE(shared_allocate, zeMemAllocShared);
  HOIST_ZE(host_allocate, zeMemAllocHost);
  HOIST_ZE(make_resident, zeContextMakeMemoryResident);
  HOIST_ZE(memory_free, zeMemFree);
  HOIST_ZE(memory_properties, zeMemGetAllocProperties);
  HOIST_ZE(memory_range, zeMemGetAddressRange);

  HOIST_ZE(list_create, zeCommandListCreateImmediate);
  HOIST_ZE(list_destroy, zeCommandListDestroy);
  HOIST_ZE(append_barrier, zeCommandListAppendBarrier);
  HOIST_ZE(append_wait, zeCommandListAppendWaitOnEvents);
  HOIST_ZE(append_copy, zeCommandListAppendMemoryCopy);
  HOIST_ZE(append_rows, zeCommandListAppendMemoryCopyRegion);
  HOIST_ZE(append_launch, zeCommandListAppendLaunchKernel);
  HOIST_ZE(append_timestamp, zeCommandListAppendWriteGlobalTimestamp);
  HOIST_ZE(pool_create, zeEventPoolCreate);
  HOIST_ZE(pool_destroy, zeEventPoolDestroy);
  HOIST_ZE(event_create, zeEventCreate);
  HOIST_ZE(event_destroy, zeEventDestroy);
  HOIST_ZE(event_query, zeEventQueryStatus);
  HOIST_ZE(event_signal, zeEventHostSignal);
  HOIST_ZE(event_reset, zeEventHostReset);

  HOIST_ZE(module_create, zeModuleCreate);
  HOIST_ZE(module_destroy, zeModuleDestroy);
  HOIST_ZE(log_text, zeModuleBuildLogGetString);
  HOIST_ZE(log_destroy, zeModuleBuildLogDestroy);
  HOIST_ZE(kernel_create, zeKernelCreate);
  HOIST_ZE(kernel_destroy, zeKernelDestroy);
  HOIST_ZE(kernel_properties, zeKernelGetProperties);
  HOIST_ZE(kernel_group_size, zeKernelSetGroupSize);
  HOIST_ZE(kernel_argument, zeKernelSetArgumentValue);

  HOIST_ZE(sysman_properties, zesDeviceGetProperties);
  HOIST_ZE(sysman_memories, zesDeviceEnumMemoryModules);
  HOIST_ZE(sysman_memory_state, zesMemoryGetState);

  // API 1.3
  HOIST_ZE_NEWER(device_pci, zeDevicePciGetPropertiesExt, ze_device_handle_t,
                 ze_pci_ext_properties_t*);
  // API 1.5
  HOIST_ZE_NEWER(sysman_init, zesInit, std::uint32_t);
  HOIST_ZE_NEWER(sysman_drivers, zesDriverGet, std::uint32_t*, zes_driver_handle_t*);
  HOIST_ZE_NEWER(sysman_devices, zesDeviceGet, zes_driver_handle_t, std::uint32_t*,
                 zes_device_handle_t*);
  // API 1.9
  HOIST_ZE_NEWER(list_context, zeCommandListGetContextHandle, ze_command_list_handle_t,
                 ze_context_handle_t*);
  HOIST_ZE_NEWER(list_device, zeCommandListGetDeviceHandle, ze_command_list_handle_t,
                 ze_device_handle_t*);
  HOIST_ZE_NEWER(list_group, zeCommandListGetOrdinal, ze_command_list_handle_t, std::uint32_t*);
  HOIST_ZE_NEWER(list_is_immediate, zeCommandListIsImmediate, ze_command_list_handle_t, ze_bool_t*);
  // API 1.14; may be null, and may return null.
  using DefaultContext = ze_context_handle_t (*)(ze_driver_handle_t);
  DefaultContext default_context = library.find<DefaultContext>("zeDriverGetDefaultContext");
};

#undef HOIST_ZE
#undef HOIST_ZE_NEWER

/// A zeroed struct of the API with its type set.
template <class Struct>
Struct tagged(decltype(Struct::stype) type) {
  Struct made{};
  made.stype = type;
  return made;
}

/// A handle that its destroy function releases. The Api outlives it.
template <class Handle>
class Owned {
 public:
  explicit Owned(const Symbol<ze_result_t(Handle)>& destroy) : destroy_(destroy) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != nullptr) destroy_.attempt(handle_);
  }

  [[nodiscard]] Handle get() const noexcept { return handle_; }
  /// For the function that creates it.
  Handle* out() noexcept { return &handle_; }

 private:
  const Symbol<ze_result_t(Handle)>& destroy_;
  Handle handle_ = nullptr;
};

}  // namespace hoist::xpu
