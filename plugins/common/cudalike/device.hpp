#pragma once

#include <memory>

#include "common/cudalike/context.hpp"
#include "common/cudalike/host_ranges.hpp"
#include "common/device.hpp"
#include "hoist/plugin/groups.hpp"

namespace hoist::cudalike {

/// Holds no freed memory back: the core caches, and its budget counts what the driver gave.
class Device final : public common::Device,
                     public plugin::Pinning,
                     public plugin::Registration,
                     public plugin::Cache,
                     public plugin::Peer,
                     public plugin::Unified,
                     public plugin::Import,
                     public plugin::Kernels,
                     public plugin::Occupy {
 public:
  Device(const plugin::Host& host, const hoist_device_info& info, std::shared_ptr<Context> context,
         HostRanges& pinned);

  [[nodiscard]] bool offers(std::uint32_t group) const noexcept override;

  std::uint64_t free_bytes() override;
  std::unique_ptr<plugin::Memory> allocate(std::uint64_t bytes) override;
  std::unique_ptr<plugin::Memory> allocate_unified(std::uint64_t bytes) override;
  std::unique_ptr<plugin::Memory> import_memory(hoist_native native, std::uint64_t bytes) override;
  void empty_cache() override;
  void* allocate_pinned(std::uint64_t bytes) override;
  void free_pinned(void* pointer) noexcept override;
  void register_range(void* pointer, std::uint64_t bytes, std::uint32_t flags) override;
  void unregister_range(void* pointer) noexcept override;

  std::unique_ptr<plugin::Stream> create_stream(std::uint32_t purpose) override;
  std::unique_ptr<plugin::Stream> import_stream(hoist_native native) override;
  void enable_peer(plugin::Device& source) override;
  void copy_from_peer(plugin::Stream& stream, hoist_place to, plugin::Device& source,
                      hoist_place from, std::uint64_t bytes) override;
  std::unique_ptr<plugin::Timestamp> record_timestamp(plugin::Stream& stream) override;
  std::chrono::nanoseconds elapsed(plugin::Timestamp& from, plugin::Timestamp& to) override;

  std::unique_ptr<plugin::Module> load_module(std::uint32_t format,
                                              std::span<const std::byte> image) override;
  void occupy(plugin::Stream& stream, std::chrono::nanoseconds duration) override;

 private:
  common::OwnModule& own_module() noexcept override { return own_module_; }

  const std::shared_ptr<Context> context_;
  const vendor::Api& api_;
  HostRanges& pinned_;
  common::OwnModule own_module_;
};

}  // namespace hoist::cudalike
