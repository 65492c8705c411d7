#include "cuda/device.hpp"

#include <utility>

namespace hoist::cuda {

Binding::Binding(const Api& api, CUcontext context) noexcept
    : api_(api), result_(api.context_get.call(&previous_)) {
  switched_ = result_ == CUDA_SUCCESS && previous_ != context;
  if (switched_) result_ = api_.context_set.call(context);
  api_.capture_mode_exchange.call(&capture_mode_);
}

Binding::~Binding() {
  api_.capture_mode_exchange.call(&capture_mode_);
  if (switched_) api_.context_set.call(previous_);
}

Context::Context(std::shared_ptr<const Driver> driver, std::uint32_t index)
    : driver_(std::move(driver)),
      api_(driver_->api()),
      ordinal_(static_cast<int>(index)),
      device_(driver_->device(index)) {
  features_.stream_kind = HOIST_NATIVE_CUDA_STREAM;
  // Without concurrent access (WSL, Jetson), the host faults on managed memory whenever any kernel
  // runs, even one that never touches it.
  features_.unified_memory = has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
  features_.clock_hertz = embedded::builtin_ptx.empty() ? 0 : 1'000'000'000;
  driver_->call(api_.context_retain, &handle_, device_);
}

Context::~Context() { api_.context_release.call(device_); }

bool Context::enable_peer(cudalike::Context& source) {
  const auto& peer = static_cast<Context&>(source);
  int possible = 0;
  call(api_.peer_possible, &possible, device_, peer.device_);
  if (possible == 0) return false;
  call_unless(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, api_.peer_enable, peer.handle_, 0U);
  return true;
}

void Context::check(const char* name, CUresult result, const std::string& detail) {
  if (result != CUDA_SUCCESS) raise(driver_->error(name, result, detail));
}

bool Context::has(CUdevice_attribute attribute) const {
  return driver_->attribute(device_, attribute) != 0;
}

}  // namespace hoist::cuda
