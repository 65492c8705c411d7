#include "device.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <system_error>

#include "common/packing.hpp"
#include "machine.hpp"
#include "memory.hpp"
#include "on_host/weights.hpp"
#include "stream.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace hoist::cpu {
namespace {

std::byte* locate(hoist_place place, std::uint64_t /*bytes*/) { return plugin::address_of(place); }

}  // namespace

void Device::describe(const plugin::Host& host, hoist_device_info& info) {
  plugin::set_text(info.name, processor_name());
  plugin::set_text(info.architecture, architecture());
  info.flags = HOIST_DEVICE_SHARES_HOST_MEMORY | HOIST_DEVICE_HOST_ADDRESSABLE |
               HOIST_DEVICE_OVERLAPS_COPIES;
  info.total_bytes = info.max_allocation_bytes = info.max_binding_bytes = host.memory_bytes();
  info.alignment = alignment;
  info.dtypes = 1U << HOIST_DTYPE_F32 | 1U << HOIST_DTYPE_F64;
}

// The kernel's figure knows nothing of a container's limit, which the host's total does.
std::uint64_t Device::free_bytes() {
  const std::uint64_t total = host_.memory_bytes();
  return std::min(available_memory().value_or(total), total - std::min(total, allocated_.load()));
}

std::unique_ptr<plugin::Memory> Device::allocate(std::uint64_t bytes) {
  // The kernel would promise any amount, and kill the process on use.
  if (bytes > host_.memory_bytes() || allocated_ > host_.memory_bytes() - bytes) {
    throw plugin::Error(HOIST_OUT_OF_MEMORY,
                        std::to_string(bytes) + " more bytes would exceed the machine's RAM");
  }
  return std::make_unique<OwnedMemory>(bytes, allocated_);
}

std::unique_ptr<plugin::Memory> Device::allocate_unified(std::uint64_t bytes) {
  return allocate(bytes);
}

void Device::empty_cache() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

// Copies here never block, locked or not, so a refusal costs only the protection from swap.
void Device::lock_if_allowed(void* pointer, std::uint64_t bytes) {
  if (mlock(pointer, bytes) == 0) return;
  const std::string reason = std::generic_category().message(errno);
  if (!told_of_refusal_.exchange(true)) {
    host_.log(HOIST_LOG_INFO, "mlock was refused (" + reason + "); carrying on unpinned");
  }
}

void* Device::allocate_pinned(std::uint64_t bytes) {
  if (bytes > free_bytes()) {
    throw plugin::Error(HOIST_OUT_OF_MEMORY,
                        "there is not enough free RAM to pin " + std::to_string(bytes) + " bytes");
  }
  void* pointer = pinned_.allocate(bytes);
  lock_if_allowed(pointer, bytes);
  return pointer;
}

void Device::free_pinned(void* pointer) noexcept { pinned_.remove(pointer); }

void Device::register_range(void* pointer, std::uint64_t bytes, std::uint32_t /*flags*/) {
  pinned_.add(pointer, bytes);
  lock_if_allowed(pointer, bytes);
}

void Device::unregister_range(void* pointer) noexcept { munlock(pointer, pinned_.remove(pointer)); }

std::unique_ptr<plugin::Stream> Device::create_stream(std::uint32_t /*purpose*/) {
  return std::make_unique<Stream>(host_.threads());
}

void Device::call(plugin::Stream& stream, Function function, void* argument) {
  static_cast<Stream&>(stream).call(function, argument);
}

void Device::occupy(plugin::Stream& stream, std::chrono::nanoseconds duration) {
  static_cast<Stream&>(stream).occupy(duration);
}

void Device::rows_to_device(plugin::Stream& stream, hoist_place to, const void* from,
                            hoist_rows rows) {
  static_cast<Stream&>(stream).copy_rows(plugin::address_of(to), from, rows);
}

void Device::rows_to_host(plugin::Stream& stream, void* to, hoist_place from, hoist_rows rows) {
  static_cast<Stream&>(stream).copy_rows(to, plugin::address_of(from), rows);
}

void Device::rows_on_device(plugin::Stream& stream, hoist_place to, hoist_place from,
                            hoist_rows rows) {
  static_cast<Stream&>(stream).copy_rows(plugin::address_of(to), plugin::address_of(from), rows);
}

void Device::prepare_low_rank(hoist_dtype dtype) { common::weight_element_bytes(dtype); }

void Device::add_low_rank(plugin::Stream& stream, const hoist_low_rank& update) {
  static_cast<Stream&>(stream).run(on_host::low_rank_job(update, locate, host_.threads()).run);
}

void Device::prepare_decoding(std::string_view layout, hoist_dtype to) {
  common::find_packing(layout, to);
}

void Device::decode(plugin::Stream& stream, const hoist_decoding& decoding) {
  static_cast<Stream&>(stream).run(on_host::decoding_job(decoding, locate, host_.threads()).run);
}

}  // namespace hoist::cpu
