// A strict double of libcuda. Besides the settings of engine/control.h and cudalike/model.cpp:
//
//   version=12000             what cuDriverGetVersion says; the default is driver 525
//   capability=86             the devices' compute capability
//   pageable=early|block      when a copy with pageable memory returns
//   read_only=on|off          whether CU_MEMHOSTREGISTER_READ_ONLY is supported
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <functional>

#include "cudalike/model.hpp"

/// Exports a function under a name that cuda.h hides behind a macro.
#define EXPORT_AS(symbol) __asm__(symbol) __attribute__((visibility("default")))

namespace hoist::drivers::cuda {

/// A function that needs cuInit, but no context.
CUresult with_driver(const char* call, const std::function<int()>& body);
/// A function that works in the current context. `body` gets its device.
CUresult in_context(const char* call, const std::function<int(int)>& body);
/// Like in_context, but it lets go of the object even while it reports a lost context or exit.
CUresult releasing(const char* call, const std::function<int(int)>& body);

CUcontext context_of(int device);
/// -1, after a violation, unless the context is retained.
int device_of(const char* call, CUcontext context);

inline void* host_view(CUdeviceptr pointer) { return reinterpret_cast<void*>(pointer); }

}  // namespace hoist::drivers::cuda
