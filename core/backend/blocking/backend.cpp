#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "backend/blocking.hpp"
#include "backend/blocking/objects.hpp"
#include "backend/groups.hpp"
#include "hoist/plugin/table.hpp"

namespace hoist::backend {
namespace blocking {
namespace {

using Clock = std::chrono::steady_clock;

struct Timestamp final : plugin::Timestamp {
  std::shared_ptr<Clock::time_point> time = std::make_shared<Clock::time_point>();
};

class Device final : public plugin::Device,
                     public plugin::Pinning,
                     public plugin::Registration,
                     public plugin::Cache,
                     public plugin::Peer,
                     public plugin::Unified,
                     public plugin::Timing,
                     public plugin::Kernels,
                     public plugin::Convert,
                     public plugin::HostCall,
                     public plugin::Occupy,
                     public plugin::Strided,
                     public plugin::LowRank,
                     public plugin::Decode {
 public:
  explicit Device(Inner inner) : inner_(inner) {
    inner_.caller.run([&] { groups_.emplace(inner_.caller.table, inner_.device); });
    hoist_message ignored;  // memory that cannot be had is of no use to host functions
    plugin::guard(&ignored, [&] {
      has_host_memory_ = allocate(1)->native().kind == HOIST_NATIVE_HOST_POINTER;
    });
  }
  ~Device() override {
    inner_.caller.run([&] { inner_.caller.table.device_close(inner_.device); });
  }

  [[nodiscard]] bool offers(std::uint32_t group) const noexcept override {
    const Capabilities& has = groups_->capabilities;
    switch (group) {
      case HOIST_GROUP_PINNING: return has.pinning;
      case HOIST_GROUP_REGISTRATION: return has.registration;
      case HOIST_GROUP_CACHE: return has.empty_cache;
      case HOIST_GROUP_PEER: return has.peer_copy;
      case HOIST_GROUP_UNIFIED: return has.unified_memory;
      case HOIST_GROUP_KERNELS: return has.kernels;
      case HOIST_GROUP_CONVERT: return has.convert;
      case HOIST_GROUP_HOST_CALL: return has_host_memory_;
      case HOIST_GROUP_STRIDED: return has.strided_copy;
      case HOIST_GROUP_LOW_RANK: return has.low_rank;
      case HOIST_GROUP_DECODE: return has.decode;
      default: return true;
    }
  }

  // What the plugin does at once.

  std::uint64_t free_bytes() override {
    std::uint64_t bytes = 0;
    inner_.call(inner_.caller.table.memory_query, &bytes);
    return bytes;
  }
  std::unique_ptr<plugin::Memory> allocate(std::uint64_t bytes) override {
    return std::make_unique<Memory>(inner_, inner_.caller.table.memory_allocate, bytes);
  }
  std::unique_ptr<plugin::Memory> allocate_unified(std::uint64_t bytes) override {
    return std::make_unique<Memory>(inner_, groups_->unified.unified_allocate, bytes);
  }
  void empty_cache() override { inner_.call(groups_->cache.cache_empty); }
  void* allocate_pinned(std::uint64_t bytes) override {
    void* pointer = nullptr;
    inner_.call(groups_->pinning.pinned_allocate, bytes, &pointer);
    return pointer;
  }
  void free_pinned(void* pointer) noexcept override {
    inner_.release(groups_->pinning.pinned_free, pointer);
  }
  void register_range(void* pointer, std::uint64_t bytes, std::uint32_t flags) override {
    inner_.call(groups_->registration.range_register, pointer, bytes, flags);
  }
  void unregister_range(void* pointer) noexcept override {
    inner_.release(groups_->registration.range_unregister, pointer);
  }
  void enable_peer(plugin::Device& source) override {
    inner_.call(groups_->peer.peer_enable, static_cast<Device&>(source).inner_.device);
  }
  std::unique_ptr<plugin::Module> load_module(std::uint32_t format,
                                              std::span<const std::byte> image) override {
    return std::make_unique<Module>(inner_, groups_->kernels, format, image);
  }
  void prepare_conversion(hoist_dtype to, hoist_dtype from) override {
    inner_.call(groups_->convert.convert_prepare, to, from);
  }
  void prepare_low_rank(hoist_dtype dtype) override {
    inner_.call(groups_->low_rank.low_rank_prepare, dtype);
  }
  void prepare_decoding(std::string_view layout, hoist_dtype to) override {
    inner_.call(groups_->decode.decode_prepare, std::string(layout).c_str(), to);
  }

  // What the plugin does when a stream gets to it.

  void copy_from_peer(plugin::Stream& stream, hoist_place to, plugin::Device& source,
                      hoist_place from, std::uint64_t bytes) override {
    static_cast<Stream&>(stream).defer(groups_->peer.peer_copy, Memory::unwrap(to),
                                       static_cast<Device&>(source).inner_.device,
                                       Memory::unwrap(from), bytes);
  }
  void convert(plugin::Stream& stream, const hoist_conversion& conversion) override {
    hoist_conversion later = conversion;
    later.to = Memory::unwrap(later.to);
    later.from = Memory::unwrap(later.from);
    Stream::queue_of(stream).push(
        [this, later] { inner_.call(groups_->convert.convert_run, no_stream, &later); });
  }
  void rows_to_device(plugin::Stream& stream, hoist_place to, const void* from,
                      hoist_rows rows) override {
    static_cast<Stream&>(stream).defer(groups_->strided.rows_to_device, Memory::unwrap(to), from,
                                       rows);
  }
  void rows_to_host(plugin::Stream& stream, void* to, hoist_place from, hoist_rows rows) override {
    static_cast<Stream&>(stream).defer(groups_->strided.rows_to_host, to, Memory::unwrap(from),
                                       rows);
  }
  void rows_on_device(plugin::Stream& stream, hoist_place to, hoist_place from,
                      hoist_rows rows) override {
    static_cast<Stream&>(stream).defer(groups_->strided.rows_on_device, Memory::unwrap(to),
                                       Memory::unwrap(from), rows);
  }
  void add_low_rank(plugin::Stream& stream, const hoist_low_rank& update) override {
    hoist_low_rank later = update;
    for (hoist_place* place : {&later.weight, &later.up, &later.down}) {
      *place = Memory::unwrap(*place);
    }
    Stream::queue_of(stream).push(
        [this, later] { inner_.call(groups_->low_rank.low_rank_add, no_stream, &later); });
  }
  void decode(plugin::Stream& stream, const hoist_decoding& decoding) override {
    hoist_decoding later = decoding;
    later.to = Memory::unwrap(later.to);
    later.data.place = Memory::unwrap(later.data.place);
    for (hoist_part& part : later.scales) part.place = Memory::unwrap(part.place);
    Stream::queue_of(stream).push([this, later, layout = std::string(later.layout)]() mutable {
      later.layout = layout.c_str();
      inner_.call(groups_->decode.decode_run, no_stream, &later);
    });
  }

  // What needs only a thread.

  std::unique_ptr<plugin::Stream> create_stream(std::uint32_t /*purpose*/) override {
    return std::make_unique<Stream>(inner_);
  }
  std::unique_ptr<plugin::Timestamp> record_timestamp(plugin::Stream& stream) override {
    auto timestamp = std::make_unique<Timestamp>();
    Stream::queue_of(stream).push([time = timestamp->time] { *time = Clock::now(); });
    return timestamp;
  }
  std::chrono::nanoseconds elapsed(plugin::Timestamp& from, plugin::Timestamp& to) override {
    return *static_cast<Timestamp&>(to).time - *static_cast<Timestamp&>(from).time;
  }
  void call(plugin::Stream& stream, Function function, void* argument) override {
    Stream::queue_of(stream).push([=] { function(argument, 1); }, [=] { function(argument, 0); });
  }
  void occupy(plugin::Stream& stream, std::chrono::nanoseconds duration) override {
    Stream::queue_of(stream).pause(duration);
  }

 private:
  Inner inner_;
  std::optional<Groups> groups_;
  bool has_host_memory_ = false;
};

class Backend final : public plugin::Backend {
 public:
  Backend(const hoist_plugin& table, const hoist_host* host) : caller_(table) {
    caller_.call(table.backend_start, host, &handle_, &device_count_);
  }
  ~Backend() override {
    caller_.run([&] { caller_.table.backend_shutdown(handle_); });
  }

  [[nodiscard]] std::uint32_t device_count() const noexcept override { return device_count_; }
  void describe(std::uint32_t index, hoist_device_info& info) override {
    info.struct_size = sizeof info;
    caller_.call(caller_.table.device_describe, handle_, index, &info);
    info.stream_domain = 0;  // any of these threads can wait for any other
  }
  std::unique_ptr<plugin::Device> open(std::uint32_t index) override {
    hoist_device* device = nullptr;
    caller_.call(caller_.table.device_open, handle_, index, &device);
    return std::make_unique<Device>(Inner{caller_, device});
  }

 private:
  Caller caller_;
  hoist_backend* handle_ = nullptr;
  std::uint32_t device_count_ = 0;
};

}  // namespace
}  // namespace blocking

hoist_status start_backend(const hoist_plugin& table, const hoist_host* host, hoist_plugin* hooks,
                           hoist_backend** backend, std::uint32_t* device_count,
                           hoist_message* message) noexcept {
  *hooks = table;
  if (!is_blocking(table)) return table.backend_start(host, backend, device_count, message);
  plugin::detail::add_instance_hooks(*hooks);
  return plugin::guard(message, [&] {
    auto started = std::make_unique<blocking::Backend>(table, host);
    *device_count = started->device_count();
    *backend = started.release();
  });
}

}  // namespace hoist::backend
