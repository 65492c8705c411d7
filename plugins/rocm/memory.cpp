#include "rocm/device.hpp"

namespace hoist::rocm {

std::uint64_t Context::free_bytes() {
  std::size_t unused = 0;
  std::size_t total = 0;
  call(api_.memory_info, &unused, &total);
  return unused;
}

void* Context::allocate(std::uint64_t bytes) {
  void* pointer = nullptr;
  call(api_.memory_allocate, &pointer, bytes);
  return pointer;
}

void* Context::allocate_unified(std::uint64_t bytes) {
  void* pointer = nullptr;
  call(api_.managed_allocate, &pointer, bytes, unsigned{hipMemAttachGlobal});
  return pointer;
}

void Context::free(void* pointer) noexcept { release(api_.memory_free, pointer); }

bool Context::owns_address(const void* pointer) {
  // For an unknown address, HIP 5 fails, and later versions succeed with no device. The memory
  // type is no help: its numbers changed.
  hipPointerAttribute_t attributes{};
  return call_unless(hipErrorInvalidValue, api_.pointer_attributes, &attributes, pointer) &&
         attributes.devicePointer != nullptr && attributes.device == device_;
}

// What we free goes straight back. The runtime holds on to what the application frees in stream
// order.
void Context::trim_pools() {
  if (driver_->attribute(device_, hipDeviceAttributeMemoryPoolsSupported) == 0) return;
  for (const auto* find : {&api_.pool_default, &api_.pool_current}) {
    hipMemPool_t pool = nullptr;
    call(*find, &pool, device_);
    std::uint64_t reserved = 0;
    call(api_.pool_attribute, pool, hipMemPoolAttrReservedMemCurrent, &reserved);
    if (reserved == 0) continue;
    call(api_.device_synchronize);  // trimming keeps frees that the host has not seen finish
    call(api_.pool_trim, pool, 0U);
  }
}

void* Context::allocate_pinned(std::uint64_t bytes) {
  void* pointer = nullptr;
  call(api_.host_allocate, &pointer, bytes, unsigned{hipHostMallocPortable});
  return pointer;
}

void Context::free_pinned(void* pointer) noexcept { release(api_.host_free, pointer); }

// HIP has no flag that works for read-only memory. It takes such a range where it can.
void Context::register_range(void* pointer, std::uint64_t bytes, bool /*read_only*/) {
  call(api_.host_register, pointer, bytes, unsigned{hipHostRegisterPortable});
}

void Context::unregister_range(void* pointer) noexcept { release(api_.host_unregister, pointer); }

}  // namespace hoist::rocm
