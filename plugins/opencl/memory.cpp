#include "opencl/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <string>

namespace hoist::opencl {

Owned<cl_mem> Memory::tail(const Context& context, std::uint64_t offset) const {
  const Api& api = context.api;
  if (const std::uint64_t alignment = context.card.info.alignment; offset % alignment != 0) {
    refuse("offset " + std::to_string(offset) + " is not a multiple of the device's alignment, " +
           std::to_string(alignment));
  }
  if (offset >= bytes_) refuse("offset " + std::to_string(offset) + " is outside its buffer");
  // An imported buffer may be a sub-buffer itself, and those do not nest.
  auto* parent = api.buffer_info.get<cl_mem>(handle(), CL_MEM_ASSOCIATED_MEMOBJECT);
  const cl_buffer_region region{api.buffer_info.get<std::size_t>(handle(), CL_MEM_OFFSET) + offset,
                                bytes_ - offset};
  return api.buffer_release.own(api.buffer_part.make(parent != nullptr ? parent : handle(), 0,
                                                     CL_BUFFER_CREATE_TYPE_REGION, &region));
}

Owned<cl_mem> Allocator::create(cl_mem_flags flags, std::uint64_t bytes) const {
  context_.throw_if_lost();
  if (const std::uint64_t most = context_.card.info.max_allocation_bytes; bytes > most) {
    throw plugin::Error(HOIST_OUT_OF_MEMORY,
                        "one OpenCL buffer holds at most " + std::to_string(most) + " bytes");
  }
  const Api& api = context_.api;
  return api.buffer_release.own(
      api.buffer_create.make(context_.handle(), CL_MEM_READ_WRITE | flags, bytes, nullptr));
}

std::unique_ptr<Memory> Allocator::allocate(std::uint64_t bytes) const {
  Owned<cl_mem> buffer = create(0, bytes);
  // Drivers find the memory at a buffer's first use. Bring that, and its failure, forward.
  static constexpr cl_uchar zero = 0;
  context_.api.enqueue_write(queue_.get(), buffer.get(), CL_TRUE, 0, sizeof zero, &zero, 0, nullptr,
                             nullptr);
  return std::make_unique<Memory>(std::move(buffer), bytes);
}

std::unique_ptr<Memory> Allocator::wrap(hoist_native native, std::uint64_t bytes) const {
  if (native.kind != HOIST_NATIVE_CL_MEM || native.value == nullptr) {
    refuse("the opencl backend imports memory only as a cl_mem");
  }
  const Api& api = context_.api;
  auto* buffer = static_cast<cl_mem>(native.value);
  context_.require_own(api.buffer_info.get<cl_context>(buffer, CL_MEM_CONTEXT), "cl_mem");
  if (api.buffer_info.get<cl_mem_object_type>(buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER) {
    refuse("the cl_mem is not a buffer");
  }
  if (const auto size = api.buffer_info.get<std::size_t>(buffer, CL_MEM_SIZE); size < bytes) {
    refuse("the cl_mem has " + std::to_string(size) + " bytes, not " + std::to_string(bytes));
  }
  api.buffer_retain(buffer);
  return std::make_unique<Memory>(api.buffer_release.own(buffer), bytes);
}

void* Allocator::pin(std::uint64_t bytes) {
  // A mapping need not begin on a page.
  const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  std::size_t room = std::min(bytes, UINT64_MAX - page) + page;
  Owned<cl_mem> buffer = create(CL_MEM_ALLOC_HOST_PTR, room);
  void* const start =
      context_.api.enqueue_map.make(queue_.get(), buffer.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                    0, room, 0, nullptr, nullptr);
  void* pointer = start;
  std::align(page, bytes, pointer, room);
  const std::lock_guard lock(mutex_);
  mappings_.emplace(pointer, Mapping{std::move(buffer), start});
  return pointer;
}

void Allocator::unpin(void* pointer) noexcept {
  std::unique_lock lock(mutex_);
  const auto node = mappings_.extract(pointer);
  lock.unlock();
  if (node.empty()) return;
  const Api& api = context_.api;
  const Mapping& mapping = node.mapped();
  api.enqueue_unmap.attempt(queue_.get(), mapping.buffer.get(), mapping.start, 0, nullptr, nullptr);
  if (!context_.is_lost()) api.finish.attempt(queue_.get());
}

}  // namespace hoist::opencl
