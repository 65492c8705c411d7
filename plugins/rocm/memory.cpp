#include "common/cudalike/context.hpp"

namespace hoist::cudalike {

bool Context::owns_address(const void* pointer) {
  // For an unknown address, HIP 5 fails, and later versions succeed with no device. The memory
  // type is no help: its numbers changed.
  hipPointerAttribute_t attributes{};
  return call_unless(hipErrorInvalidValue, api_.pointer_attributes, &attributes, pointer) &&
         attributes.devicePointer != nullptr && attributes.device == device_;
}

void Context::empty_cache() {
  if (has(hipDeviceAttributeMemoryPoolsSupported)) trim_pools();
}

// HIP has no flag that works for read-only memory. It takes such a range where it can.
void Context::register_range(void* pointer, std::uint64_t bytes, bool /*read_only*/) {
  call(api_.host_register, pointer, bytes, unsigned{hipHostRegisterPortable});
}

}  // namespace hoist::cudalike
