// The tables through which the real loader finds a driver's functions. It refuses a driver that
// lacks any table, however empty.
#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>
#include <level_zero/zet_ddi.h>

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t /*version*/, ze_global_dditable_t* table) {
  table->pfnInit = zeInit;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t /*version*/, ze_driver_dditable_t* table) {
  table->pfnGet = zeDriverGet;
  table->pfnGetApiVersion = zeDriverGetApiVersion;
  table->pfnGetExtensionProperties = zeDriverGetExtensionProperties;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t /*version*/, ze_device_dditable_t* table) {
  table->pfnGet = zeDeviceGet;
  table->pfnGetProperties = zeDeviceGetProperties;
  table->pfnGetComputeProperties = zeDeviceGetComputeProperties;
  table->pfnGetModuleProperties = zeDeviceGetModuleProperties;
  table->pfnGetCommandQueueGroupProperties = zeDeviceGetCommandQueueGroupProperties;
  table->pfnGetMemoryProperties = zeDeviceGetMemoryProperties;
  table->pfnGetMemoryAccessProperties = zeDeviceGetMemoryAccessProperties;
  table->pfnCanAccessPeer = zeDeviceCanAccessPeer;
  table->pfnGetStatus = zeDeviceGetStatus;
  table->pfnPciGetPropertiesExt = zeDevicePciGetPropertiesExt;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t /*version*/, ze_context_dditable_t* table) {
  table->pfnCreate = zeContextCreate;
  table->pfnDestroy = zeContextDestroy;
  table->pfnMakeMemoryResident = zeContextMakeMemoryResident;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t /*version*/,
                                          ze_command_list_dditable_t* table) {
  table->pfnCreateImmediate = zeCommandListCreateImmediate;
  table->pfnDestroy = zeCommandListDestroy;
  table->pfnAppendWriteGlobalTimestamp = zeCommandListAppendWriteGlobalTimestamp;
  table->pfnAppendBarrier = zeCommandListAppendBarrier;
  table->pfnAppendMemoryCopy = zeCommandListAppendMemoryCopy;
  table->pfnAppendMemoryCopyRegion = zeCommandListAppendMemoryCopyRegion;
  table->pfnAppendWaitOnEvents = zeCommandListAppendWaitOnEvents;
  table->pfnAppendLaunchKernel = zeCommandListAppendLaunchKernel;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t /*version*/,
                                        ze_event_pool_dditable_t* table) {
  table->pfnCreate = zeEventPoolCreate;
  table->pfnDestroy = zeEventPoolDestroy;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t /*version*/, ze_event_dditable_t* table) {
  table->pfnCreate = zeEventCreate;
  table->pfnDestroy = zeEventDestroy;
  table->pfnHostSignal = zeEventHostSignal;
  table->pfnQueryStatus = zeEventQueryStatus;
  table->pfnHostReset = zeEventHostReset;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleProcAddrTable(ze_api_version_t /*version*/, ze_module_dditable_t* table) {
  table->pfnCreate = zeModuleCreate;
  table->pfnDestroy = zeModuleDestroy;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleBuildLogProcAddrTable(ze_api_version_t /*version*/,
                                             ze_module_build_log_dditable_t* table) {
  table->pfnDestroy = zeModuleBuildLogDestroy;
  table->pfnGetString = zeModuleBuildLogGetString;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelProcAddrTable(ze_api_version_t /*version*/, ze_kernel_dditable_t* table) {
  table->pfnCreate = zeKernelCreate;
  table->pfnDestroy = zeKernelDestroy;
  table->pfnSetGroupSize = zeKernelSetGroupSize;
  table->pfnSetArgumentValue = zeKernelSetArgumentValue;
  table->pfnGetProperties = zeKernelGetProperties;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t /*version*/, ze_mem_dditable_t* table) {
  table->pfnAllocShared = zeMemAllocShared;
  table->pfnAllocDevice = zeMemAllocDevice;
  table->pfnAllocHost = zeMemAllocHost;
  table->pfnFree = zeMemFree;
  table->pfnGetAllocProperties = zeMemGetAllocProperties;
  table->pfnGetAddressRange = zeMemGetAddressRange;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zesGetDeviceProcAddrTable(ze_api_version_t /*version*/, zes_device_dditable_t* table) {
  table->pfnGetProperties = zesDeviceGetProperties;
  table->pfnEnumMemoryModules = zesDeviceEnumMemoryModules;
  return ZE_RESULT_SUCCESS;
}

ze_result_t zesGetMemoryProcAddrTable(ze_api_version_t /*version*/, zes_memory_dditable_t* table) {
  table->pfnGetState = zesMemoryGetState;
  return ZE_RESULT_SUCCESS;
}

#define EMPTY_TABLE(api, group, type)                                                        \
  ze_result_t api##Get##group##ProcAddrTable(ze_api_version_t, api##_##type##_dditable_t*) { \
    return ZE_RESULT_SUCCESS;                                                                \
  }

EMPTY_TABLE(ze, DeviceExp, device_exp)
EMPTY_TABLE(ze, CommandQueue, command_queue)
EMPTY_TABLE(ze, Image, image)
EMPTY_TABLE(ze, ImageExp, image_exp)
EMPTY_TABLE(ze, Fence, fence)
EMPTY_TABLE(ze, EventExp, event_exp)
EMPTY_TABLE(ze, KernelExp, kernel_exp)
EMPTY_TABLE(ze, Sampler, sampler)
EMPTY_TABLE(ze, PhysicalMem, physical_mem)
EMPTY_TABLE(ze, VirtualMem, virtual_mem)
EMPTY_TABLE(ze, FabricVertexExp, fabric_vertex_exp)
EMPTY_TABLE(ze, FabricEdgeExp, fabric_edge_exp)
EMPTY_TABLE(zes, Driver, driver)
EMPTY_TABLE(zes, Scheduler, scheduler)
EMPTY_TABLE(zes, PerformanceFactor, performance_factor)
EMPTY_TABLE(zes, Power, power)
EMPTY_TABLE(zes, Frequency, frequency)
EMPTY_TABLE(zes, Engine, engine)
EMPTY_TABLE(zes, Standby, standby)
EMPTY_TABLE(zes, Firmware, firmware)
EMPTY_TABLE(zes, FabricPort, fabric_port)
EMPTY_TABLE(zes, Temperature, temperature)
EMPTY_TABLE(zes, Psu, psu)
EMPTY_TABLE(zes, Fan, fan)
EMPTY_TABLE(zes, Led, led)
EMPTY_TABLE(zes, Ras, ras)
EMPTY_TABLE(zes, Diagnostics, diagnostics)
EMPTY_TABLE(zet, Device, device)
EMPTY_TABLE(zet, Context, context)
EMPTY_TABLE(zet, CommandList, command_list)
EMPTY_TABLE(zet, Module, module)
EMPTY_TABLE(zet, Kernel, kernel)
EMPTY_TABLE(zet, MetricGroup, metric_group)
EMPTY_TABLE(zet, MetricGroupExp, metric_group_exp)
EMPTY_TABLE(zet, Metric, metric)
EMPTY_TABLE(zet, MetricStreamer, metric_streamer)
EMPTY_TABLE(zet, MetricQueryPool, metric_query_pool)
EMPTY_TABLE(zet, MetricQuery, metric_query)
EMPTY_TABLE(zet, TracerExp, tracer_exp)
EMPTY_TABLE(zet, Debug, debug)
