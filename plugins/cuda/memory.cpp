#include "common/cudalike/context.hpp"

namespace hoist::cudalike {

bool Context::owns_address(const void* pointer) {
  int ordinal = -1;
  return call_unless(CUDA_ERROR_INVALID_VALUE, api_.pointer_attribute, &ordinal,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, cuda::device_pointer(pointer)) &&
         ordinal == ordinal_;
}

void Context::empty_cache() {
  if (!has(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)) return;
  trim_pools();
  call_unless(CUDA_ERROR_NOT_SUPPORTED, api_.graph_memory_trim, device_);  // graphs have their own
}

void Context::register_range(void* pointer, std::uint64_t bytes, bool read_only) {
  unsigned flags = CU_MEMHOSTREGISTER_PORTABLE;
  // Where the flag is not supported, the driver still takes any range that it can.
  if (read_only && has(CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED)) {
    flags |= CU_MEMHOSTREGISTER_READ_ONLY;
  }
  call(api_.host_register, pointer, bytes, flags);
}

}  // namespace hoist::cudalike
