#include "cuda/device.hpp"

namespace hoist::cuda {

std::uint64_t Context::free_bytes() {
  std::size_t unused = 0;
  std::size_t total = 0;
  call(api_.memory_info, &unused, &total);
  return unused;
}

void* Context::allocate(std::uint64_t bytes) {
  CUdeviceptr pointer = 0;
  call(api_.memory_allocate, &pointer, bytes);
  return reinterpret_cast<void*>(pointer);
}

void* Context::allocate_unified(std::uint64_t bytes) {
  CUdeviceptr pointer = 0;
  call(api_.managed_allocate, &pointer, bytes, CU_MEM_ATTACH_GLOBAL);
  return reinterpret_cast<void*>(pointer);
}

void Context::free(void* pointer) noexcept { release(api_.memory_free, device_pointer(pointer)); }

bool Context::owns_address(const void* pointer) {
  int ordinal = -1;
  return call_unless(CUDA_ERROR_INVALID_VALUE, api_.pointer_attribute, &ordinal,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, device_pointer(pointer)) &&
         ordinal == ordinal_;
}

// What we free goes straight back. The driver holds on to what the application frees in stream
// order, or in graphs.
void Context::trim_pools() {
  if (!has(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)) return;
  for (const auto* find : {&api_.pool_default, &api_.pool_current}) {
    CUmemoryPool pool = nullptr;
    call(*find, &pool, device_);
    cuuint64_t reserved = 0;
    call(api_.pool_attribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved);
    if (reserved == 0) continue;
    call(api_.context_synchronize);  // trimming keeps frees that the host has not seen finish
    call(api_.pool_trim, pool, 0U);
  }
  call_unless(CUDA_ERROR_NOT_SUPPORTED, api_.graph_memory_trim, device_);
}

void* Context::allocate_pinned(std::uint64_t bytes) {
  void* pointer = nullptr;
  call(api_.host_allocate, &pointer, bytes, unsigned{CU_MEMHOSTALLOC_PORTABLE});
  return pointer;
}

void Context::free_pinned(void* pointer) noexcept { release(api_.host_free, pointer); }

void Context::register_range(void* pointer, std::uint64_t bytes, bool read_only) {
  unsigned flags = CU_MEMHOSTREGISTER_PORTABLE;
  // Where the flag is not supported, the driver still takes any range that it can.
  if (read_only && has(CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED)) {
    flags |= CU_MEMHOSTREGISTER_READ_ONLY;
  }
  call(api_.host_register, pointer, bytes, flags);
}

void Context::unregister_range(void* pointer) noexcept { release(api_.host_unregister, pointer); }

}  // namespace hoist::cuda
