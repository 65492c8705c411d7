// Buffers on the device, and pinned memory on the host.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "hoist/plugin/backend.hpp"
#include "opencl/context.hpp"

namespace hoist::opencl {

class Memory final : public plugin::Memory {
 public:
  Memory(Owned<cl_mem> buffer, std::uint64_t bytes) : buffer_(std::move(buffer)), bytes_(bytes) {}

  static const Memory& of(hoist_place place) { return *static_cast<Memory*>(place.memory); }

  [[nodiscard]] hoist_native native() const noexcept override {
    return {HOIST_NATIVE_CL_MEM, handle()};
  }
  [[nodiscard]] cl_mem handle() const noexcept { return buffer_.get(); }
  /// A sub-buffer from `offset` to the end, which is how a kernel is given an offset.
  [[nodiscard]] Owned<cl_mem> tail(const Context& context, std::uint64_t offset) const;

 private:
  Owned<cl_mem> buffer_;
  std::uint64_t bytes_;
};

/// Holds nothing back: what is freed goes straight to the driver.
class Allocator {
 public:
  explicit Allocator(const Context& context) : context_(context), queue_(context.create_queue(0)) {}

  [[nodiscard]] std::unique_ptr<Memory> allocate(std::uint64_t bytes) const;
  [[nodiscard]] std::unique_ptr<Memory> wrap(hoist_native native, std::uint64_t bytes) const;

  /// The mapping of a CL_MEM_ALLOC_HOST_PTR buffer, from which drivers copy without staging.
  void* pin(std::uint64_t bytes);
  void unpin(void* pointer) noexcept;

 private:
  struct Mapping {
    Owned<cl_mem> buffer;
    void* start;
  };

  [[nodiscard]] Owned<cl_mem> create(cl_mem_flags flags, std::uint64_t bytes) const;

  const Context& context_;
  Owned<cl_command_queue> queue_;      // its own, so that it waits behind no stream's work
  std::mutex mutex_;                   // guards mappings_
  std::map<void*, Mapping> mappings_;  // by the page-aligned pointer that was given out
};

}  // namespace hoist::opencl
