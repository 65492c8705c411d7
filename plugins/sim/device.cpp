#include "device.hpp"

#include <utility>

#include "common/packing.hpp"
#include "hoist/cast.hpp"
#include "on_host/weights.hpp"
#include "stream.hpp"

namespace hoist::sim {
namespace {

struct Timestamp final : plugin::Timestamp {
  Timestamp(std::shared_ptr<const Clock::time_point> when, Ledger& ledger)
      : time(std::move(when)), entry(ledger.timestamps) {}
  std::shared_ptr<const Clock::time_point> time;
  Ledger::Entry entry;
};

using on_host::dtype_of;

Stream& ours(plugin::Stream& stream) { return static_cast<Stream&>(stream); }

}  // namespace

Device::Device(Hardware& hardware, std::uint32_t index)
    : hardware_(hardware),
      heap_(hardware.options, hardware.ledger),
      next_seed_(hardware.options.seed * 1'000'003 + std::uint64_t{index} * 1'009) {}

void Device::describe(const Options& options, hoist_device_info& info) {
  plugin::set_text(info.name, "Simulated accelerator");
  plugin::set_text(info.architecture, "sim");
  info.flags = HOIST_DEVICE_SIMULATED | HOIST_DEVICE_OVERLAPS_COPIES;
  info.total_bytes = options.memory;
  info.max_allocation_bytes = info.max_binding_bytes = options.max_allocation;
  info.alignment = 256;
  info.dtypes = 1U << HOIST_DTYPE_F32 | 1U << HOIST_DTYPE_F16 | 1U << HOIST_DTYPE_BF16;
  info.link_bandwidth = static_cast<std::uint64_t>(options.bandwidth);
}

bool Device::offers(std::uint32_t group) const noexcept {
  switch (group) {
    case HOIST_GROUP_PEER: return hardware_.options.peer != PeerMode::off;
    case HOIST_GROUP_TIMING: return hardware_.options.timing;
    case HOIST_GROUP_CONVERT: return hardware_.options.convert;
    case HOIST_GROUP_STRIDED: return hardware_.options.strided;
    case HOIST_GROUP_LOW_RANK: return hardware_.options.low_rank;
    case HOIST_GROUP_DECODE: return hardware_.options.decode;
    default: return true;
  }
}

std::uint64_t Device::free_bytes() {
  hardware_.enter("query");
  return heap_.free_bytes();
}

std::unique_ptr<plugin::Memory> Device::allocate(std::uint64_t bytes) {
  hardware_.enter("allocate");
  return heap_.allocate(bytes);
}

void Device::empty_cache() {
  hardware_.count("cache");
  heap_.empty_cache();
}

void* Device::allocate_pinned(std::uint64_t bytes) {
  hardware_.enter("pin");
  void* pointer = hardware_.pinned.allocate(bytes);
  ++hardware_.ledger.pins;
  return pointer;
}

void Device::free_pinned(void* pointer) noexcept { unregister_range(pointer); }

void Device::register_range(void* pointer, std::uint64_t bytes, std::uint32_t /*flags*/) {
  hardware_.enter("pin");
  hardware_.pinned.add(pointer, bytes);
  ++hardware_.ledger.pins;
}

void Device::unregister_range(void* pointer) noexcept {
  if (hardware_.pinned.remove(pointer) > 0) --hardware_.ledger.pins;
}

std::unique_ptr<plugin::Stream> Device::create_stream(std::uint32_t /*purpose*/) {
  hardware_.enter("stream");
  return std::make_unique<Stream>(hardware_, next_seed_++);
}

void Device::enable_peer(plugin::Device& /*source*/) { hardware_.enter("peer"); }

void Device::copy_from_peer(plugin::Stream& stream, hoist_place to, plugin::Device& source,
                            hoist_place from, std::uint64_t bytes) {
  static_cast<Device&>(source).hardware_.throw_if_lost();
  ours(stream).copy_from_peer(to, from, bytes);
}

std::unique_ptr<plugin::Timestamp> Device::record_timestamp(plugin::Stream& stream) {
  return std::make_unique<Timestamp>(ours(stream).record_time(), hardware_.ledger);
}

std::chrono::nanoseconds Device::elapsed(plugin::Timestamp& from, plugin::Timestamp& to) {
  hardware_.count("elapsed");
  return *static_cast<Timestamp&>(to).time - *static_cast<Timestamp&>(from).time;
}

void Device::prepare_conversion(hoist_dtype to, hoist_dtype from) {
  hardware_.enter("prepare");
  dtype_of(to);
  dtype_of(from);
}

void Device::convert(plugin::Stream& stream, const hoist_conversion& conversion) {
  hardware_.enter("convert");
  const DType to = dtype_of(conversion.to_dtype);
  const DType from = dtype_of(conversion.from_dtype);
  const std::uint64_t bytes = conversion.count * (bits_of(to) / 8);
  std::byte* target = Heap::checked(conversion.to, bytes);
  const std::byte* source = Heap::checked(conversion.from, conversion.count * (bits_of(from) / 8));
  ours(stream).write(hardware_.internal, target, one_row(bytes), [=] {
    cast(source, from, target, to, conversion.count, {.scale = conversion.scale, .threads = 1});
  });
}

void Device::call(plugin::Stream& stream, Function function, void* argument) {
  ours(stream).call(function, argument);
}

void Device::occupy(plugin::Stream& stream, std::chrono::nanoseconds duration) {
  ours(stream).occupy(duration);
}

void Device::rows_to_device(plugin::Stream& stream, hoist_place to, const void* from,
                            hoist_rows rows) {
  ours(stream).rows_to_device(to, from, rows);
}

void Device::rows_to_host(plugin::Stream& stream, void* to, hoist_place from, hoist_rows rows) {
  ours(stream).rows_to_host(to, from, rows);
}

void Device::rows_on_device(plugin::Stream& stream, hoist_place to, hoist_place from,
                            hoist_rows rows) {
  ours(stream).rows_on_device(to, from, rows);
}

void Device::prepare_low_rank(hoist_dtype dtype) {
  hardware_.enter("prepare");
  common::weight_element_bytes(dtype);
}

void Device::add_low_rank(plugin::Stream& stream, const hoist_low_rank& update) {
  hardware_.enter("low_rank");
  on_host::Job job = on_host::low_rank_job(update, Heap::checked, 1);
  ours(stream).modify(job.target_bytes, std::move(job.run));
}

void Device::prepare_decoding(std::string_view layout, hoist_dtype to) {
  hardware_.enter("prepare");
  common::find_packing(layout, to);
}

void Device::decode(plugin::Stream& stream, const hoist_decoding& decoding) {
  hardware_.enter("decode");
  on_host::Job job = on_host::decoding_job(decoding, Heap::checked, 1);
  ours(stream).write(hardware_.internal, job.target, one_row(job.target_bytes), std::move(job.run));
}

}  // namespace hoist::sim
