#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "hardware.hpp"
#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/groups.hpp"
#include "memory.hpp"

namespace hoist::sim {

class Device final : public plugin::Device,
                     public plugin::Pinning,
                     public plugin::Registration,
                     public plugin::Cache,
                     public plugin::Peer,
                     public plugin::Timing,
                     public plugin::Convert,
                     public plugin::HostCall,
                     public plugin::Occupy,
                     public plugin::Strided,
                     public plugin::LowRank,
                     public plugin::Decode {
 public:
  Device(Hardware& hardware, std::uint32_t index);

  static void describe(const Options& options, hoist_device_info& info);
  [[nodiscard]] bool offers(std::uint32_t group) const noexcept override;

  std::uint64_t free_bytes() override;
  std::unique_ptr<plugin::Memory> allocate(std::uint64_t bytes) override;
  void empty_cache() override;

  void* allocate_pinned(std::uint64_t bytes) override;
  void free_pinned(void* pointer) noexcept override;
  void register_range(void* pointer, std::uint64_t bytes, std::uint32_t flags) override;
  void unregister_range(void* pointer) noexcept override;

  std::unique_ptr<plugin::Stream> create_stream(std::uint32_t purpose) override;
  void enable_peer(plugin::Device& source) override;
  void copy_from_peer(plugin::Stream& stream, hoist_place to, plugin::Device& source,
                      hoist_place from, std::uint64_t bytes) override;
  std::unique_ptr<plugin::Timestamp> record_timestamp(plugin::Stream& stream) override;
  std::chrono::nanoseconds elapsed(plugin::Timestamp& from, plugin::Timestamp& to) override;
  void prepare_conversion(hoist_dtype to, hoist_dtype from) override;
  void convert(plugin::Stream& stream, const hoist_conversion& conversion) override;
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
  Hardware& hardware_;
  Ledger::Entry entry_{hardware_.ledger.devices};
  Heap heap_;
  std::atomic<std::uint64_t> next_seed_;
};

}  // namespace hoist::sim
