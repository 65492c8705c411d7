// A CUDA device, through its primary context: the one that PyTorch and the CUDA runtime use.
#include "common/cudalike/context.hpp"

namespace hoist::cudalike {

void Context::open() {
  driver_->call(api_.device_get, &device_, ordinal_);
  // Without concurrent access (WSL, Jetson), the host faults on managed memory whenever any kernel
  // runs, even one that never touches it.
  features_.unified_memory = has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
  features_.clock_hertz = embedded::builtin_ptx.empty() ? 0 : 1'000'000'000;
  driver_->call(api_.context_retain, &handle_, device_);
}

void Context::close() noexcept { api_.context_release.call(device_); }

}  // namespace hoist::cudalike
