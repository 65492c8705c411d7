#pragma once

#include <memory>

#include "common/device.hpp"
#include "hoist/plugin/groups.hpp"
#include "opencl/context.hpp"
#include "opencl/kernels.hpp"
#include "opencl/memory.hpp"

namespace hoist::opencl {

/// OpenCL 1.2 has no cache to empty, no promise to pin the caller's memory, no pointer that host
/// and device share, and no copy between contexts.
class Device final : public common::Device,
                     public plugin::Pinning,
                     public plugin::Import,
                     public plugin::Kernels {
 public:
  Device(const plugin::Host& host, const Api& api, const Card& card);

  [[nodiscard]] bool offers(std::uint32_t group) const noexcept override;

  std::uint64_t free_bytes() override;
  std::unique_ptr<plugin::Memory> allocate(std::uint64_t bytes) override;
  std::unique_ptr<plugin::Memory> import_memory(hoist_native native, std::uint64_t bytes) override;
  void* allocate_pinned(std::uint64_t bytes) override;
  void free_pinned(void* pointer) noexcept override;

  std::unique_ptr<plugin::Stream> create_stream(std::uint32_t purpose) override;
  std::unique_ptr<plugin::Stream> import_stream(hoist_native native) override;

  std::unique_ptr<plugin::Timestamp> record_timestamp(plugin::Stream& stream) override;
  std::chrono::nanoseconds elapsed(plugin::Timestamp& from, plugin::Timestamp& to) override;

  std::unique_ptr<plugin::Module> load_module(std::uint32_t format,
                                              std::span<const std::byte> image) override;

 private:
  common::OwnModule& own_module() noexcept override { return own_module_; }

  Context context_;
  Allocator allocator_{context_};
  common::OwnModule own_module_;
};

}  // namespace hoist::opencl
