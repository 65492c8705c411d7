// Initialisation, devices and contexts.
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <string>

#include "api.hpp"

namespace hoist::drivers {

Profile profile() {
  return model::make_profile("CUDA_DOUBLE", {{"version", "12000"},
                                             {"capability", "86"},
                                             {"clock_khz", "1000000"},
                                             {"pageable", "early|block"},
                                             {"read_only", "on|off"}});
}

namespace cuda {
namespace {

/// How often each device's primary context is retained. Its address is the context's handle.
std::array<std::atomic<int>, 16> retained;

thread_local std::array<CUcontext, 4> stack;
thread_local std::size_t depth = 0;

CUresult as_result(int code) { return static_cast<CUresult>(code); }

int usable(const char* call) {
  if (!model::may_call(call)) return CUDA_ERROR_NOT_PERMITTED;
  if (model::torn_down()) return CUDA_ERROR_DEINITIALIZED;
  return model::started() ? 0 : model::refuse(call, "before cuInit", CUDA_ERROR_NOT_INITIALIZED);
}

int current_device(const char* call) {
  if (depth > 0) return device_of(call, stack.at(depth - 1));
  return model::refuse(call, "no context is current on this thread", -1);
}

CUresult of_device(const char* call, CUdevice device, const std::function<int()>& body) {
  return with_driver(call, [&] {
    if (device >= 0 && device < device_count()) return body();
    return model::refuse(call, "there is no such device", CUDA_ERROR_INVALID_DEVICE);
  });
}

int attribute_of(CUdevice_attribute attribute) {
  const auto capability = static_cast<int>(number("capability"));
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return capability % 10;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: return is_on("integrated");
    case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT: return 2;
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: return is_on("managed");
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return is_on("pools");
    case CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED: return is_on("read_only");
    default: return model::refuse("cuDeviceGetAttribute", "the double lacks that attribute", 0);
  }
}

const char* name_of(CUresult result) {
#define NAMED(code) \
  case code: return #code
  switch (result) {
    NAMED(CUDA_SUCCESS);
    NAMED(CUDA_ERROR_INVALID_VALUE);
    NAMED(CUDA_ERROR_OUT_OF_MEMORY);
    NAMED(CUDA_ERROR_DEINITIALIZED);
    NAMED(CUDA_ERROR_NO_DEVICE);
    NAMED(CUDA_ERROR_NO_BINARY_FOR_GPU);
    NAMED(CUDA_ERROR_INVALID_PTX);
    NAMED(CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    NAMED(CUDA_ERROR_OPERATING_SYSTEM);
    NAMED(CUDA_ERROR_ILLEGAL_ADDRESS);
    NAMED(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    NAMED(CUDA_ERROR_LAUNCH_FAILED);
    NAMED(CUDA_ERROR_NOT_SUPPORTED);
    default: return nullptr;  // as an old driver answers for a newer code
  }
}

}  // namespace

CUresult with_driver(const char* call, const std::function<int()>& body) {
  int code = enter(call);
  if (code == 0) code = usable(call);
  return as_result(code != 0 ? code : body());
}

CUresult in_context(const char* call, const std::function<int(int)>& body) {
  return with_driver(call, [&]() -> int {
    const int device = current_device(call);
    if (device < 0) return CUDA_ERROR_INVALID_CONTEXT;
    const int code = model::sticky_error(device);
    return code != 0 ? code : body(device);
  });
}

CUresult releasing(const char* call, const std::function<int(int)>& body) {
  if (model::torn_down()) {
    body(0);
    return CUDA_ERROR_DEINITIALIZED;
  }
  return with_driver(call, [&]() -> int {
    const int device = current_device(call);
    if (device < 0) return CUDA_ERROR_INVALID_CONTEXT;
    const int sticky = model::sticky_error(device);
    const int code = body(device);
    return sticky != 0 ? sticky : code;
  });
}

CUcontext context_of(int device) { return reinterpret_cast<CUcontext>(&retained.at(device)); }

int device_of(const char* call, CUcontext context) {
  if (!alive(call, "context", context)) return -1;
  return static_cast<int>(reinterpret_cast<std::atomic<int>*>(context) - retained.data());
}

}  // namespace cuda
}  // namespace hoist::drivers

using namespace hoist::drivers;
using namespace hoist::drivers::cuda;

// NOLINTBEGIN(readability-identifier-naming)
CUresult cuInit(unsigned flags) {
  if (const int code = enter(__func__)) return as_result(code);
  if (flags != 0) return as_result(model::refuse(__func__, "the flags must be 0"));
  if (device_count() == 0) return CUDA_ERROR_NO_DEVICE;
  model::start();
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(number("version"));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char** name) {
  *name = name_of(result);
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult result, const char** text) {
  *text = name_of(result) != nullptr ? "as the double was told" : nullptr;
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* /*status*/) {
  if (version > static_cast<int>(number("version"))) {
    return as_result(model::refuse(__func__, "the version is newer than the driver's"));
  }
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&cuInit), &self);
  void* library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  *function = dlsym(library, (std::string(symbol) + "_v2").c_str());
  if (*function == nullptr) *function = dlsym(library, symbol);
  return CUDA_SUCCESS;  // found or not
}

CUresult cuDeviceGetCount(int* count) {
  return with_driver(__func__, [&] { return *count = device_count(), 0; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return of_device(__func__, ordinal, [&] { return *device = ordinal, 0; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return of_device(__func__, device, [&] { return std::snprintf(name, length, "CUDA double"), 0; });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return of_device(__func__, device, [&] { return std::memset(uuid, 0xC0 + device, 16), 0; });
}

CUresult cuDeviceGetPCIBusId(char* address, int length, CUdevice device) {
  return of_device(__func__, device,
                   [&] { return std::snprintf(address, length, "0000:C%X:00.0", device), 0; });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return of_device(__func__, device, [&] { return *bytes = number("memory"), 0; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return of_device(__func__, device, [&] { return *value = attribute_of(attribute), 0; });
}

CUresult cuDeviceCanAccessPeer(int* possible, CUdevice device, CUdevice peer) {
  return of_device(__func__, peer,
                   [&] { return *possible = model::peer_possible(device, peer), 0; });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  const char* call = __func__;
  return in_context(call, [&](int device) -> int {
    if (flags != 0) return model::refuse(call, "the flags must be 0");
    const int other = device_of(call, peer);
    return other < 0 ? CUDA_ERROR_INVALID_CONTEXT : model::enable_peer(device, other);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return of_device(__func__, device, [&] {
    ++retained.at(device);
    adopt("context", *context = context_of(device));
    return 0;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  if (!retire(__func__, "context", context_of(device))) return CUDA_ERROR_INVALID_CONTEXT;
  if (--retained.at(device) == 0) model::disable_peers(device);
  return with_driver(__func__, [] { return 0; });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return with_driver(__func__,
                     [&] { return *context = depth > 0 ? stack.at(depth - 1) : nullptr, 0; });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return with_driver(__func__, [&] {
    if (depth > 0) --depth;
    if (context != nullptr) stack.at(depth++) = context;
    return 0;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return with_driver(__func__, [&] { return stack.at(depth++) = context, 0; });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return with_driver(__func__, [&] {
    if (depth == 0) return model::refuse("cuCtxPopCurrent", "no context is current");
    return *context = stack.at(--depth), 0;
  });
}

CUresult cuCtxSynchronize() {
  return in_context(
      __func__, [](int device) { return model::synchronize_device("cuCtxSynchronize", device); });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return with_driver(__func__, [&] {
    return *mode = static_cast<CUstreamCaptureMode>(model::exchange_capture_mode(*mode)), 0;
  });
}
// NOLINTEND(readability-identifier-naming)

// A real driver exports these too, and a caller that looks symbols up by name can get one wrongly.
#define FORBID(function, symbol, why)          \
  extern "C" int function() EXPORT_AS(symbol); \
  int function() { return model::refuse(symbol, why, CUDA_ERROR_NOT_SUPPORTED); }
#define OLD_FORM(symbol) FORBID(old_##symbol, #symbol, "this is the old form; use its _v2")

// NOLINTBEGIN(readability-identifier-naming)
OLD_FORM(cuDeviceGetUuid)
OLD_FORM(cuDeviceTotalMem)
OLD_FORM(cuDevicePrimaryCtxRelease)
OLD_FORM(cuCtxPushCurrent)
OLD_FORM(cuCtxPopCurrent)
OLD_FORM(cuMemGetInfo)
OLD_FORM(cuMemAlloc)
OLD_FORM(cuMemFree)
OLD_FORM(cuMemHostRegister)
OLD_FORM(cuMemcpyHtoDAsync)
OLD_FORM(cuMemcpyDtoHAsync)
OLD_FORM(cuMemcpyDtoDAsync)
OLD_FORM(cuStreamDestroy)
OLD_FORM(cuEventDestroy)
// NOLINTEND(readability-identifier-naming)
FORBID(create_context, "cuCtxCreate_v2", "only the primary context is shared with the application")
FORBID(newer_elapsed_time, "cuEventElapsedTime_v2", "drivers before 570 lack this symbol")
