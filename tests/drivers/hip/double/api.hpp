// A strict double of libamdhip64, built once as HIP 5 and once as HIP 6, which can also play 7.
// Besides the settings of engine/control.h and cudalike/model.cpp:
//
//   version=50221153          what hipRuntimeGetVersion says; 60342134 in the second library
//   target=gfx90a|gfx1100...  the devices' architecture
//   read_only=on|off          whether a read-only mapping can be registered
#pragma once

#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#pragma GCC visibility pop

#include <functional>
#include <string>

#include "cudalike/model.hpp"

namespace hoist::drivers::hip {

Profile make_profile(const char* variable, const char* version);
int major_version();
/// With its features, as in gcnArchName.
std::string target();

/// Runs a function's body, which gets the current device, and latches a failure.
hipError_t on_device(const char* call, const std::function<int(int)>& body);
/// Like on_device, but the body runs on a lost device too.
hipError_t always(const char* call, const std::function<int(int)>& body);

/// Fills a hipDeviceProp_t of `bytes` bytes whose gcnArchName is at `target_offset`.
hipError_t fill_properties(const char* call, void* properties, int device, std::size_t bytes,
                           std::size_t target_offset);

}  // namespace hoist::drivers::hip
