// The HIP runtime of version 5, 6 or 7, opened at run time.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <memory>
#include <string>

#include "common/cudalike/driver.hpp"
#include "hoist/plugin/error.hpp"
#include "hoist/plugin/library.hpp"

namespace hoist::rocm {

using cudalike::Symbol;

template <class... Parameters>
using Function = Symbol<hipError_t (*)(Parameters...)>;

/// Only functions that are alike in all three versions. Types are spelled out where the header
/// adds overloads or renames a function.
struct Api {
  plugin::Library library;

  Symbol<decltype(&hipInit)> init{library, "hipInit"};
  Symbol<decltype(&hipRuntimeGetVersion)> version{library, "hipRuntimeGetVersion"};
  Symbol<decltype(&hipGetErrorName)> error_name{library, "hipGetErrorName"};
  Symbol<decltype(&hipGetErrorString)> error_text{library, "hipGetErrorString"};
  Symbol<decltype(&hipGetLastError)> error_clear{library, "hipGetLastError"};

  Symbol<decltype(&hipGetDeviceCount)> device_count{library, "hipGetDeviceCount"};
  Symbol<decltype(&hipDeviceGetName)> device_name{library, "hipDeviceGetName"};
  Symbol<decltype(&hipDeviceGetPCIBusId)> device_address{library, "hipDeviceGetPCIBusId"};
  Symbol<decltype(&hipDeviceGetUuid)> device_uuid{library, "hipDeviceGetUuid"};
  Symbol<decltype(&hipDeviceTotalMem)> device_bytes{library, "hipDeviceTotalMem"};
  Function<int*, int, int> device_attribute{library, "hipDeviceGetAttribute"};
  Symbol<decltype(&hipDeviceCanAccessPeer)> peer_possible{library, "hipDeviceCanAccessPeer"};
  Symbol<decltype(&hipDeviceEnablePeerAccess)> peer_enable{library, "hipDeviceEnablePeerAccess"};
  Symbol<decltype(&hipGetDevice)> device_get{library, "hipGetDevice"};
  Symbol<decltype(&hipSetDevice)> device_set{library, "hipSetDevice"};
  Symbol<decltype(&hipDeviceSynchronize)> device_synchronize{library, "hipDeviceSynchronize"};
  Symbol<decltype(&hipThreadExchangeStreamCaptureMode)> capture_mode_exchange{
      library, "hipThreadExchangeStreamCaptureMode"};

  Symbol<decltype(&hipMemGetInfo)> memory_info{library, "hipMemGetInfo"};
  Function<void**, size_t> memory_allocate{library, "hipMalloc"};
  Function<void**, size_t, unsigned> managed_allocate{library, "hipMallocManaged"};
  Symbol<decltype(&hipFree)> memory_free{library, "hipFree"};
  Symbol<decltype(&hipPointerGetAttributes)> pointer_attributes{library, "hipPointerGetAttributes"};
  Function<void**, size_t, unsigned> host_allocate{library, "hipHostMalloc"};
  Symbol<decltype(&hipHostFree)> host_free{library, "hipHostFree"};
  Symbol<decltype(&hipHostRegister)> host_register{library, "hipHostRegister"};
  Symbol<decltype(&hipHostUnregister)> host_unregister{library, "hipHostUnregister"};
  Symbol<decltype(&hipDeviceGetDefaultMemPool)> pool_default{library, "hipDeviceGetDefaultMemPool"};
  Symbol<decltype(&hipDeviceGetMemPool)> pool_current{library, "hipDeviceGetMemPool"};
  Symbol<decltype(&hipMemPoolGetAttribute)> pool_attribute{library, "hipMemPoolGetAttribute"};
  Symbol<decltype(&hipMemPoolTrimTo)> pool_trim{library, "hipMemPoolTrimTo"};

  Symbol<decltype(&hipStreamCreateWithFlags)> stream_create{library, "hipStreamCreateWithFlags"};
  Symbol<decltype(&hipStreamDestroy)> stream_destroy{library, "hipStreamDestroy"};
  Symbol<decltype(&hipGetStreamDeviceId)> stream_device{library, "hipGetStreamDeviceId"};
  Symbol<decltype(&hipStreamSynchronize)> stream_synchronize{library, "hipStreamSynchronize"};
  Symbol<decltype(&hipStreamWaitEvent)> stream_await{library, "hipStreamWaitEvent"};
  Symbol<decltype(&hipMemcpyAsync)> copy{library, "hipMemcpyAsync"};
  Symbol<decltype(&hipMemcpy2DAsync)> copy_rectangle{library, "hipMemcpy2DAsync"};
  Symbol<decltype(&hipMemcpyPeerAsync)> copy_from_peer{library, "hipMemcpyPeerAsync"};
  Symbol<decltype(&hipEventCreateWithFlags)> event_create{library, "hipEventCreateWithFlags"};
  Symbol<decltype(&hipEventDestroy)> event_destroy{library, "hipEventDestroy"};
  Symbol<decltype(&hipEventRecord)> event_record{library, "hipEventRecord"};
  Symbol<decltype(&hipEventQuery)> event_query{library, "hipEventQuery"};
  Symbol<decltype(&hipEventElapsedTime)> event_elapsed{library, "hipEventElapsedTime"};

  Symbol<decltype(&hipModuleLoadData)> module_load{library, "hipModuleLoadData"};
  Symbol<decltype(&hipModuleUnload)> module_unload{library, "hipModuleUnload"};
  Symbol<decltype(&hipModuleGetFunction)> function_find{library, "hipModuleGetFunction"};
  Symbol<decltype(&hipFuncGetAttribute)> function_attribute{library, "hipFuncGetAttribute"};
  Symbol<decltype(&hipModuleLaunchKernel)> function_launch{library, "hipModuleLaunchKernel"};
};

class Driver final : public cudalike::Driver {
 public:
  explicit Driver(const plugin::Library& library);

  /// Whether the process is exiting and HIP may have torn itself down. A call could then crash.
  static bool gone() noexcept;

  [[nodiscard]] std::uint32_t device_count() const noexcept override { return device_count_; }
  void describe(std::uint32_t index, hoist_device_info& info) const override;

  [[nodiscard]] const Api& api() const noexcept { return api_; }
  [[nodiscard]] int major_version() const noexcept { return major_version_; }
  /// With its features, as the compiler wants it: "gfx90a:sramecc+:xnack-".
  [[nodiscard]] std::string target(int device) const;
  /// 0 if this version does not know it.
  [[nodiscard]] int attribute(int device, int which) const noexcept;
  [[nodiscard]] plugin::Error error(const char* call, hipError_t result) const;

  /// Calls HIP, and returns its answer. HIP also latches a failure for the thread, where the
  /// application would later take it for one of its own, so this clears it.
  template <class Pointer, class... Values>
  [[nodiscard]] hipError_t attempt(const Symbol<Pointer>& symbol, Values... values) const noexcept {
    if (gone()) return hipErrorDeinitialized;
    const hipError_t result = symbol.call(values...);
    const bool latched = result != hipSuccess && (result != hipErrorNotReady || major_version_ < 7);
    if (latched) static_cast<void>(api_.error_clear.call());
    return result;
  }

  /// For functions that do not depend on the current device.
  template <class Pointer, class... Values>
  void call(const Symbol<Pointer>& symbol, Values... values) const {
    const hipError_t result = attempt(symbol, values...);
    if (result != hipSuccess) throw error(symbol.name, result);
  }

 private:
  std::shared_ptr<cudalike::Context> open(std::uint32_t index) override;

  const Api api_;
  int major_version_ = 0;
  std::uint32_t device_count_ = 0;
};

}  // namespace hoist::rocm
