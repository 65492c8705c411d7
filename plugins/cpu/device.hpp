#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/groups.hpp"
#include "hoist/plugin/host.hpp"
#include "on_host/pinned_ranges.hpp"

namespace hoist::cpu {

class Device final : public plugin::Device,
                     public plugin::Pinning,
                     public plugin::Registration,
                     public plugin::Cache,
                     public plugin::Unified,
                     public plugin::HostCall,
                     public plugin::Occupy,
                     public plugin::Strided,
                     public plugin::LowRank,
                     public plugin::Decode {
 public:
  explicit Device(plugin::Host host) : host_(host) {}

  static void describe(const plugin::Host& host, hoist_device_info& info);

  std::uint64_t free_bytes() override;
  std::unique_ptr<plugin::Memory> allocate(std::uint64_t bytes) override;
  std::unique_ptr<plugin::Memory> allocate_unified(std::uint64_t bytes) override;
  void empty_cache() override;

  void* allocate_pinned(std::uint64_t bytes) override;
  void free_pinned(void* pointer) noexcept override;
  void register_range(void* pointer, std::uint64_t bytes, std::uint32_t flags) override;
  void unregister_range(void* pointer) noexcept override;

  std::unique_ptr<plugin::Stream> create_stream(std::uint32_t purpose) override;
  void call(plugin::Stream& stream, Function function, void* argument) override;
  void occupy(plugin::Stream& stream, std::chrono::nanoseconds duration) override;

  void rows_to_device(plugin::Stream& stream, hoist_place to, const void* from,
                      hoist_rows rows) override;
  void rows_to_host(plugin::Stream& stream, void* to, hoist_place from, hoist_rows rows) override;
  void rows_on_device(plugin::Stream& stream, hoist_place to, hoist_place from,
                      hoist_rows rows) override;

  void prepare_low_rank(hoist_dtype dtype) override;
  void add_low_rank(plugin::Stream& stream, const hoist_low_rank& update) override;
  void prepare_decoding(std::string_view layout, hoist_dtype to) override;
  void decode(plugin::Stream& stream, const hoist_decoding& decoding) override;

 private:
  void lock_if_allowed(void* pointer, std::uint64_t bytes);

  plugin::Host host_;
  std::atomic<std::uint64_t> allocated_{0};
  std::atomic<bool> told_of_refusal_{false};
  on_host::PinnedRanges pinned_;
};

}  // namespace hoist::cpu
