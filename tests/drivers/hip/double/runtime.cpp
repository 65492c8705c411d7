// Errors, devices, modules and launches.
#include <cstdio>
#include <cstring>
#include <sstream>
#include <utility>

#include "api.hpp"
#include "code_object.hpp"

namespace hoist::drivers::hip {
namespace {

constexpr int wall_clock_rate = 10017;  // an attribute that came after 5.2
constexpr int most_shared_bytes = 64 * 1024;

thread_local int current = 0;
thread_local int latched = 0;

hipError_t of_device(const char* call, int device, const std::function<int()>& body) {
  return always(call, [&](int) {
    if (device >= 0 && device < device_count()) return body();
    return model::refuse(call, "there is no such device", hipErrorInvalidDevice);
  });
}

int attribute_of(int attribute, int* value) {
  switch (attribute) {
    case hipDeviceAttributeIntegrated: return *value = is_on("integrated"), 0;
    case hipDeviceAttributeManagedMemory: return *value = is_on("managed"), 0;
    case hipDeviceAttributeMemoryPoolsSupported:
      return is_on("pools") ? (*value = 1, 0) : model::invalid_value;
    case wall_clock_rate:
      if (major_version() == 5) return model::invalid_value;
      return *value = static_cast<int>(number("clock_khz")), 0;
    default: return model::refuse("hipDeviceGetAttribute", "the double lacks that attribute");
  }
}

int write_text(char* buffer, int length, const std::string& text) {
  if (std::cmp_less_equal(length, text.size())) return model::invalid_value;
  return std::snprintf(buffer, length, "%s", text.c_str()), 0;
}

/// `extra` is {POINTER, bytes, SIZE, &size, END}, in just that order.
int launch(const char* call, hipStream_t stream, int device, const model::Function& function,
           const Launch& shape, void** each, void** extra) {
  if ((each == nullptr) == (extra == nullptr)) {
    return model::refuse(call, "it takes one of kernelParams and extra");
  }
  if (each != nullptr) {
    if (major_version() == 5) return model::refuse(call, "HIP 5 documents only extra");
    return model::launch(call, stream, device, function, shape, each, {});
  }
  if (extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE ||
      extra[4] != HIP_LAUNCH_PARAM_END) {
    return model::refuse(call, "extra is malformed");
  }
  return model::launch(call, stream, device, function, shape, nullptr,
                       {static_cast<char*>(extra[1]), *static_cast<std::size_t*>(extra[3])});
}

}  // namespace

Profile make_profile(const char* variable, const char* version) {
  return model::make_profile(variable, {{"version", version},
                                        {"target", "gfx90a|gfx942|gfx1030|gfx1100|gfx1201"},
                                        {"clock_khz", "25000"},
                                        {"read_only", "on|off"}});
}

int major_version() { return static_cast<int>(number("version") / 10'000'000); }

std::string target() {
  const std::string name = setting("target");
  return name.starts_with("gfx9") ? name + ":sramecc+:xnack-" : name;
}

// A failure stays latched until it is fetched, as in HIP 7. "Not ready" counts, as before 7.
hipError_t always(const char* call, const std::function<int(int)>& body) {
  int code = enter(call);
  if (model::torn_down()) code = model::refuse(call, "the runtime is gone, and would crash");
  if (!model::may_call(call)) code = hipErrorUnknown;
  if (code == 0) code = body(current);
  if (code != 0 && (code != hipErrorNotReady || major_version() < 7)) latched = code;
  return static_cast<hipError_t>(code);
}

hipError_t on_device(const char* call, const std::function<int(int)>& body) {
  return always(call, [&](int device) {
    const int code = model::sticky_error(device);
    return code != 0 ? code : body(device);
  });
}

hipError_t fill_properties(const char* call, void* properties, int device, std::size_t bytes,
                           std::size_t target_offset) {
  return of_device(call, device, [&] {
    std::memset(properties, '?', bytes);  // so that a wrong offset shows
    return write_text(static_cast<char*>(properties) + target_offset, 256, target());
  });
}

}  // namespace hoist::drivers::hip

using namespace hoist::drivers;
using namespace hoist::drivers::hip;

// Every version keeps the old layout under this name.
extern "C" hipError_t old_properties(void* properties, int device) __asm__("hipGetDeviceProperties")
    __attribute__((visibility("default")));
hipError_t old_properties(void* properties, int device) {
  return fill_properties("hipGetDeviceProperties", properties, device, 792, 396);
}

// NOLINTBEGIN(readability-identifier-naming)
hipError_t hipInit(unsigned /*flags*/) {
  return always(__func__, [](int) {
    if (device_count() == 0) return major_version() == 5 ? hipErrorInvalidDevice : hipErrorNoDevice;
    model::start();
    return hipSuccess;
  });
}

hipError_t hipRuntimeGetVersion(int* version) {
  return always(__func__, [&](int) { return *version = static_cast<int>(number("version")), 0; });
}

hipError_t hipGetLastError() { return static_cast<hipError_t>(std::exchange(latched, 0)); }

const char* hipGetErrorName(hipError_t error) {
#define NAMED(code) \
  case code: return #code
  switch (error) {
    NAMED(hipSuccess);
    NAMED(hipErrorInvalidValue);
    NAMED(hipErrorOutOfMemory);
    NAMED(hipErrorNoDevice);
    NAMED(hipErrorInvalidDevice);
    NAMED(hipErrorNoBinaryForGpu);
    NAMED(hipErrorIllegalAddress);
    NAMED(hipErrorLaunchFailure);
    NAMED(hipErrorNotSupported);
    default: return "hipErrorUnknown";
  }
}

const char* hipGetErrorString(hipError_t error) {
  return major_version() == 5 ? hipGetErrorName(error) : "as the double was told";
}

hipError_t hipGetDeviceCount(int* count) {
  return always(__func__, [&](int) { return *count = device_count(), 0; });
}

hipError_t hipGetDevice(int* device) {
  return always(__func__, [&](int now) { return *device = now, 0; });
}

hipError_t hipSetDevice(int device) {
  return of_device(__func__, device, [&] { return current = device, 0; });
}

hipError_t hipDeviceGetName(char* name, int length, hipDevice_t device) {
  return of_device(__func__, device, [&] { return write_text(name, length, "HIP double"); });
}

hipError_t hipDeviceGetPCIBusId(char* address, int length, int device) {
  return of_device(__func__, device, [&] {
    return write_text(address, length, "0000:a" + std::to_string(device) + ":00.0");
  });
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device) {
  return of_device(__func__, device, [&] { return std::memset(uuid, 'a' + device, 16), 0; });
}

hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device) {
  return of_device(__func__, device, [&] { return *bytes = number("memory"), 0; });
}

// The attribute comes as an int, because the header's enum may end before it.
extern "C" hipError_t get_attribute(int* value, int attribute,
                                    int device) __asm__("hipDeviceGetAttribute")
    __attribute__((visibility("default")));
hipError_t get_attribute(int* value, int attribute, int device) {
  return of_device("hipDeviceGetAttribute", device, [&] { return attribute_of(attribute, value); });
}

hipError_t hipDeviceCanAccessPeer(int* possible, int device, int peer) {
  return of_device(__func__, peer,
                   [&] { return *possible = model::peer_possible(device, peer), 0; });
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  if (flags != 0) violation(__func__, "the flags must be 0");
  return on_device(__func__, [&](int device) { return model::enable_peer(device, peer); });
}

hipError_t hipDeviceSynchronize() {
  return on_device(__func__, [](int device) {
    return model::synchronize_device("hipDeviceSynchronize", device);
  });
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return always(__func__, [&](int) {
    return *mode = static_cast<hipStreamCaptureMode>(model::exchange_capture_mode(*mode)), 0;
  });
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return on_device(__func__, [&](int device) -> int {
    const char* text = code_object_lines(image);
    if (text == nullptr) return hipErrorInvalidImage;
    std::istringstream lines(text);
    std::string line;
    std::getline(lines, line);
    if (line != target() || setting("modules") == "refuse") return hipErrorNoBinaryForGpu;
    std::vector<std::string> names;
    while (std::getline(lines, line)) names.push_back(line);
    model::Module* loaded = model::load_module(device, names, most_shared_bytes);
    loaded->image_intact = [text, copy = std::string(text)] { return copy == text; };
    return *module = reinterpret_cast<hipModule_t>(loaded), 0;
  });
}

hipError_t hipModuleUnload(hipModule_t module) {
  return always(__func__, [&](int) { return model::unload_module("hipModuleUnload", module); });
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return on_device(__func__, [&](int) {
    model::Function* found = nullptr;
    const int code = model::find_function("hipModuleGetFunction", module, name, &found);
    *function = reinterpret_cast<hipFunction_t>(found);
    return code;
  });
}

hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute attribute,
                               hipFunction_t function) {
  const char* call = __func__;
  return on_device(call, [&](int device) {
    if (!alive(call, "function", function)) return model::invalid_handle;
    if (reinterpret_cast<model::Function*>(function)->device != device) {
      return model::refuse(call, "the function is another device's");
    }
    if (attribute != HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) {
      return model::refuse(call, "the double lacks that attribute");
    }
    return *value = model::most_group_items, 0;
  });
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void** each, void** extra) {
  const char* call = __func__;
  return on_device(call, [&](int device) -> int {
    if (!alive(call, "function", function)) return model::invalid_handle;
    const auto& found = *reinterpret_cast<model::Function*>(function);
    Launch shape;
    shape.groups = {grid_x, grid_y, grid_z};
    shape.group_size = {block_x, block_y, block_z};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (std::uint64_t{shape.groups[axis]} * shape.group_size[axis] > UINT32_MAX) {
        return model::refuse(call, "grid times block is 2^32 or more");
      }
    }
    // The code of a fault, though the device is unharmed.
    if (std::uint64_t{block_x} * block_y * block_z > model::most_group_items) {
      return hipErrorLaunchFailure;
    }
    if (std::cmp_greater(shared_bytes, found.shared_bytes_allowed)) return hipErrorInvalidValue;
    return launch(call, stream, device, found, shape, each, extra);
  });
}
// NOLINTEND(readability-identifier-naming)
