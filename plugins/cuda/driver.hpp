// The CUDA driver API, opened at run time.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstdint>
#include <string_view>

#include "common/cudalike/symbol.hpp"
#include "hoist/plugin.h"

namespace hoist::embedded {
/// Empty if the build had no compiler for it.
extern const std::string_view builtin_ptx;
}  // namespace hoist::embedded

namespace hoist::cuda {

using cudalike::Symbol;

using Result = CUresult;
using Device = CUdevice;
using Current = CUcontext;  ///< what a thread binds to
using Attribute = CUdevice_attribute;
using CaptureMode = CUstreamCaptureMode;
using Address = CUdeviceptr;
using Stream = CUstream;
using Event = CUevent;
using Module = CUmodule;
using Kernel = CUfunction;

inline constexpr const char* product = "NVIDIA driver";
inline constexpr std::uint32_t stream_kind = HOIST_NATIVE_CUDA_STREAM;

inline constexpr Result success = CUDA_SUCCESS;
inline constexpr Result not_ready = CUDA_ERROR_NOT_READY;
inline constexpr Result not_found = CUDA_ERROR_NOT_FOUND;
inline constexpr Result peer_already_enabled = CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;

inline constexpr unsigned attach_global = CU_MEM_ATTACH_GLOBAL;
inline constexpr unsigned allocate_portable = CU_MEMHOSTALLOC_PORTABLE;
inline constexpr unsigned non_blocking_stream = CU_STREAM_NON_BLOCKING;
inline constexpr unsigned timed_event = CU_EVENT_DEFAULT;
inline constexpr unsigned untimed_event = CU_EVENT_DISABLE_TIMING;
inline constexpr auto relaxed_capture = CU_STREAM_CAPTURE_MODE_RELAXED;
inline constexpr auto pool_reserved_bytes = CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
inline constexpr auto max_group_items = CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;

inline bool is_per_thread(Stream stream) { return stream == CU_STREAM_PER_THREAD; }
inline Address device_pointer(const void* pointer) { return reinterpret_cast<Address>(pointer); }

/// Each exported name is paired with the type of that very version, because cuda.h's own names are
/// macros that move on to symbols which older drivers lack. Driver 525 has all that are required.
struct Api {
  plugin::Library library;

  Symbol<PFN_cuInit_v2000> init{library, "cuInit"};
  Symbol<PFN_cuDriverGetVersion_v2020> version{library, "cuDriverGetVersion"};
  Symbol<PFN_cuGetErrorName_v6000> error_name{library, "cuGetErrorName"};
  Symbol<PFN_cuGetErrorString_v6000> error_text{library, "cuGetErrorString"};

  Symbol<PFN_cuDeviceGetCount_v2000> device_count{library, "cuDeviceGetCount"};
  Symbol<PFN_cuDeviceGet_v2000> device_get{library, "cuDeviceGet"};
  Symbol<PFN_cuDeviceGetName_v2000> device_name{library, "cuDeviceGetName"};
  Symbol<PFN_cuDeviceGetUuid_v11040> device_uuid{library, "cuDeviceGetUuid_v2"};
  Symbol<PFN_cuDeviceGetPCIBusId_v4010> device_address{library, "cuDeviceGetPCIBusId"};
  Symbol<PFN_cuDeviceTotalMem_v3020> device_bytes{library, "cuDeviceTotalMem_v2"};
  Symbol<PFN_cuDeviceGetAttribute_v2000> device_attribute{library, "cuDeviceGetAttribute"};
  Symbol<PFN_cuDeviceCanAccessPeer_v4000> peer_possible{library, "cuDeviceCanAccessPeer"};
  Symbol<PFN_cuCtxEnablePeerAccess_v4000> peer_enable{library, "cuCtxEnablePeerAccess"};

  Symbol<PFN_cuDevicePrimaryCtxRetain_v7000> context_retain{library, "cuDevicePrimaryCtxRetain"};
  Symbol<PFN_cuDevicePrimaryCtxRelease_v11000> context_release{library,
                                                               "cuDevicePrimaryCtxRelease_v2"};
  Symbol<PFN_cuCtxGetCurrent_v4000> current_get{library, "cuCtxGetCurrent"};
  Symbol<PFN_cuCtxSetCurrent_v4000> current_set{library, "cuCtxSetCurrent"};
  Symbol<PFN_cuCtxSynchronize_v2000> current_synchronize{library, "cuCtxSynchronize"};
  Symbol<PFN_cuThreadExchangeStreamCaptureMode_v10010> capture_mode_exchange{
      library, "cuThreadExchangeStreamCaptureMode"};

  Symbol<PFN_cuMemGetInfo_v3020> memory_info{library, "cuMemGetInfo_v2"};
  Symbol<PFN_cuMemAlloc_v3020> memory_allocate{library, "cuMemAlloc_v2"};
  Symbol<PFN_cuMemAllocManaged_v6000> managed_allocate{library, "cuMemAllocManaged"};
  Symbol<PFN_cuMemFree_v3020> memory_free{library, "cuMemFree_v2"};
  Symbol<PFN_cuPointerGetAttribute_v4000> pointer_attribute{library, "cuPointerGetAttribute"};
  Symbol<PFN_cuMemHostAlloc_v2020> host_allocate{library, "cuMemHostAlloc"};
  Symbol<PFN_cuMemFreeHost_v2000> host_free{library, "cuMemFreeHost"};
  Symbol<PFN_cuMemHostRegister_v6050> host_register{library, "cuMemHostRegister_v2"};
  Symbol<PFN_cuMemHostUnregister_v4000> host_unregister{library, "cuMemHostUnregister"};
  Symbol<PFN_cuDeviceGetDefaultMemPool_v11020> pool_default{library, "cuDeviceGetDefaultMemPool"};
  Symbol<PFN_cuDeviceGetMemPool_v11020> pool_current{library, "cuDeviceGetMemPool"};
  Symbol<PFN_cuMemPoolGetAttribute_v11020> pool_attribute{library, "cuMemPoolGetAttribute"};
  Symbol<PFN_cuMemPoolTrimTo_v11020> pool_trim{library, "cuMemPoolTrimTo"};
  Symbol<PFN_cuDeviceGraphMemTrim_v11040> graph_memory_trim{library, "cuDeviceGraphMemTrim"};

  Symbol<PFN_cuStreamCreate_v2000> stream_create{library, "cuStreamCreate"};
  Symbol<PFN_cuStreamDestroy_v4000> stream_destroy{library, "cuStreamDestroy_v2"};
  Symbol<PFN_cuStreamGetCtx_v9020> stream_context{library, "cuStreamGetCtx"};
  Symbol<PFN_cuStreamSynchronize_v2000> stream_synchronize{library, "cuStreamSynchronize"};
  Symbol<PFN_cuStreamWaitEvent_v3020> stream_await{library, "cuStreamWaitEvent"};
  Symbol<PFN_cuMemcpyHtoDAsync_v3020> copy_to_device{library, "cuMemcpyHtoDAsync_v2"};
  Symbol<PFN_cuMemcpyDtoHAsync_v3020> copy_to_host{library, "cuMemcpyDtoHAsync_v2"};
  Symbol<PFN_cuMemcpyDtoDAsync_v3020> copy_on_device{library, "cuMemcpyDtoDAsync_v2"};
  Symbol<PFN_cuMemcpy2DAsync_v3020> copy_rectangle{library, "cuMemcpy2DAsync_v2"};
  Symbol<PFN_cuMemcpyPeerAsync_v4000> copy_from_peer{library, "cuMemcpyPeerAsync"};
  Symbol<PFN_cuEventCreate_v2000> event_create{library, "cuEventCreate"};
  Symbol<PFN_cuEventDestroy_v4000> event_destroy{library, "cuEventDestroy_v2"};
  Symbol<PFN_cuEventRecord_v2000> event_record{library, "cuEventRecord"};
  Symbol<PFN_cuEventQuery_v2000> event_query{library, "cuEventQuery"};
  Symbol<PFN_cuEventElapsedTime_v2000> event_elapsed{library, "cuEventElapsedTime"};

  Symbol<PFN_cuModuleLoadDataEx_v2010> module_load{library, "cuModuleLoadDataEx"};
  Symbol<PFN_cuModuleUnload_v2000> module_unload{library, "cuModuleUnload"};
  Symbol<PFN_cuModuleGetFunction_v2000> function_find{library, "cuModuleGetFunction"};
  Symbol<PFN_cuFuncGetAttribute_v2020> function_attribute{library, "cuFuncGetAttribute"};
  Symbol<PFN_cuFuncSetAttribute_v9000> function_configure{library, "cuFuncSetAttribute"};
  Symbol<PFN_cuLaunchKernel_v4000> function_launch{library, "cuLaunchKernel"};

  /// Null before driver 550.
  using ParameterInfo = CUresult (*)(CUfunction, size_t index, size_t* offset, size_t* bytes);
  ParameterInfo parameter_info = library.find<ParameterInfo>("cuFuncGetParamInfo");

  /// Calls the driver, and returns its answer.
  template <class Pointer, class... Values>
  [[nodiscard]] Result attempt(const Symbol<Pointer>& symbol, Values... values) const noexcept {
    return symbol.call(values...);
  }
};

}  // namespace hoist::cuda

namespace hoist::cudalike {
namespace vendor = cuda;
}
