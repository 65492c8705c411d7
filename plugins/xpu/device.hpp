#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "common/device.hpp"
#include "hoist/plugin/groups.hpp"
#include "xpu/context.hpp"
#include "xpu/kernels.hpp"
#include "xpu/memory.hpp"

namespace hoist::xpu {

/// Level Zero can neither register the caller's memory nor call the host.
class Device final : public common::Device,
                     public plugin::Pinning,
                     public plugin::Cache,
                     public plugin::Peer,
                     public plugin::Unified,
                     public plugin::Import,
                     public plugin::Kernels,
                     public plugin::Occupy {
 public:
  Device(const plugin::Host& host, const Api& api, const Card& card,
         std::shared_ptr<Context> context);

  [[nodiscard]] bool offers(std::uint32_t group) const noexcept override;

  std::uint64_t free_bytes() override;
  std::unique_ptr<plugin::Memory> allocate(std::uint64_t bytes) override;
  std::unique_ptr<plugin::Memory> allocate_unified(std::uint64_t bytes) override;
  std::unique_ptr<plugin::Memory> import_memory(hoist_native native, std::uint64_t bytes) override;
  void* allocate_pinned(std::uint64_t bytes) override;
  void free_pinned(void* pointer) noexcept override;
  void empty_cache() override;

  std::unique_ptr<plugin::Stream> create_stream(std::uint32_t purpose) override;
  std::unique_ptr<plugin::Stream> import_stream(hoist_native native) override;
  void occupy(plugin::Stream& stream, std::chrono::nanoseconds duration) override;

  void enable_peer(plugin::Device& source) override;
  void copy_from_peer(plugin::Stream& stream, hoist_place to, plugin::Device& source,
                      hoist_place from, std::uint64_t bytes) override;

  std::unique_ptr<plugin::Timestamp> record_timestamp(plugin::Stream& stream) override;
  std::chrono::nanoseconds elapsed(plugin::Timestamp& from, plugin::Timestamp& to) override;

  std::unique_ptr<plugin::Module> load_module(std::uint32_t format,
                                              std::span<const std::byte> image) override;

 private:
  common::OwnModule& own_module() noexcept override { return own_module_; }

  Gpu gpu_;
  Counters counters_{gpu_};
  common::OwnModule own_module_;
  std::mutex sysman_mutex_;  // guards memory_modules_
  std::vector<zes_mem_handle_t> memory_modules_;
};

}  // namespace hoist::xpu
