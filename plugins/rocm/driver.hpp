// The HIP runtime of version 5, 6 or 7, opened at run time.
#pragma once

#include <hip/hip_runtime_api.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <tuple>

#include "common/cudalike/symbol.hpp"
#include "hoist/plugin.h"

namespace hoist::cudalike {
class Driver;
}

namespace hoist::rocm {

using cudalike::Symbol;

using Result = hipError_t;
using Device = int;
using Current = int;    ///< what a thread binds to
using Attribute = int;  ///< since later versions know more than the header does
using CaptureMode = hipStreamCaptureMode;
using Address = void*;
using Stream = hipStream_t;
using Event = hipEvent_t;
using Module = hipModule_t;
using Kernel = hipFunction_t;

inline constexpr const char* product = "HIP runtime";
inline constexpr std::uint32_t stream_kind = HOIST_NATIVE_HIP_STREAM;

inline constexpr Result success = hipSuccess;
inline constexpr Result not_ready = hipErrorNotReady;
inline constexpr Result not_found = hipErrorNotFound;
inline constexpr Result peer_already_enabled = hipErrorPeerAccessAlreadyEnabled;

inline constexpr unsigned attach_global = hipMemAttachGlobal;
inline constexpr unsigned allocate_portable = hipHostMallocPortable;
inline constexpr unsigned non_blocking_stream = hipStreamNonBlocking;
inline constexpr unsigned timed_event = hipEventDefault;
inline constexpr unsigned untimed_event = hipEventDisableTiming;
inline constexpr auto relaxed_capture = hipStreamCaptureModeRelaxed;
inline constexpr auto pool_reserved_bytes = hipMemPoolAttrReservedMemCurrent;
inline constexpr auto max_group_items = HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;

inline bool is_per_thread(Stream stream) { return stream == hipStreamPerThread; }

/// Whether the process is exiting and HIP may have torn itself down. A call could then crash.
inline std::atomic<bool> exiting = false;

/// With its features, as the compiler wants it: "gfx90a:sramecc+:xnack-".
std::string target_of(const cudalike::Driver& driver, Device device);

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
  Symbol<decltype(&hipGetDevice)> current_get{library, "hipGetDevice"};
  Symbol<decltype(&hipSetDevice)> current_set{library, "hipSetDevice"};
  Symbol<decltype(&hipDeviceSynchronize)> current_synchronize{library, "hipDeviceSynchronize"};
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

  int major_version = 0;  ///< known once the runtime has started

  /// Calls HIP, and returns its answer. HIP also latches a failure for the thread, where the
  /// application would later take it for one of its own, so this clears it.
  template <class Pointer, class... Values>
  [[nodiscard]] Result attempt(const Symbol<Pointer>& symbol, Values... values) const noexcept {
    if (exiting) return hipErrorDeinitialized;
    const Result result = symbol.call(values...);
    const bool latched = result != hipSuccess && (result != hipErrorNotReady || major_version < 7);
    if (latched) std::ignore = error_clear.call();
    return result;
  }
};

}  // namespace hoist::rocm

namespace hoist::cudalike {
namespace vendor = rocm;
}
