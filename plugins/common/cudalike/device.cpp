#include "common/cudalike/device.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "common/cudalike/kernels.hpp"
#include "common/cudalike/stream.hpp"

namespace hoist::cudalike {
namespace {

using plugin::Error;
using OwnedMemory = Owned<vendor::Address>;

class Memory final : public plugin::Memory {
 public:
  explicit Memory(OwnedMemory owned)
      : pointer_(reinterpret_cast<void*>(owned.get())), owned_(std::move(owned)) {}
  explicit Memory(void* borrowed) : pointer_(borrowed) {}

  [[nodiscard]] hoist_native native() const noexcept override {
    return {HOIST_NATIVE_DEVICE_POINTER, pointer_};
  }

 private:
  void* pointer_;
  std::optional<OwnedMemory> owned_;
};

struct Timestamp final : plugin::Timestamp {
  explicit Timestamp(OwnedEvent recorded) : event(std::move(recorded)) {}
  OwnedEvent event;
};

void require_kind(hoist_native native, std::uint32_t kind) {
  if (native.kind == kind) return;
  throw Error(HOIST_INVALID_ARGUMENT, "cannot import a native handle of kind " +
                                          std::to_string(native.kind) + "; this backend's is " +
                                          std::to_string(kind));
}

}  // namespace

Device::Device(const plugin::Host& host, const hoist_device_info& info,
               std::shared_ptr<Context> context, HostRanges& pinned)
    : common::Device(host, info),
      context_(std::move(context)),
      api_(context_->api()),
      pinned_(pinned),
      own_module_(
          [this] { return std::make_unique<Module>(context_, context_->builtin_image()); }) {}

bool Device::offers(std::uint32_t group) const noexcept {
  if (group == HOIST_GROUP_UNIFIED) return context_->features().unified_memory;
  if (group == HOIST_GROUP_OCCUPY) return context_->features().clock_hertz != 0;
  return true;
}

// ---- Memory ------------------------------------------------------------------------------------

std::uint64_t Device::free_bytes() {
  std::size_t total = 0;
  return context_->ask(api_.memory_info, &total);
}

std::unique_ptr<plugin::Memory> Device::allocate(std::uint64_t bytes) {
  const auto address = context_->ask(api_.memory_allocate, bytes);
  return std::make_unique<Memory>(OwnedMemory(context_, api_.memory_free, address));
}

std::unique_ptr<plugin::Memory> Device::allocate_unified(std::uint64_t bytes) {
  const auto address = context_->ask(api_.managed_allocate, bytes, vendor::attach_global);
  return std::make_unique<Memory>(OwnedMemory(context_, api_.memory_free, address));
}

std::unique_ptr<plugin::Memory> Device::import_memory(hoist_native native, std::uint64_t bytes) {
  require_kind(native, HOIST_NATIVE_DEVICE_POINTER);
  // Both ends, not one allocation: PyTorch's expandable segments are many mappings in a row.
  const auto last = reinterpret_cast<std::uintptr_t>(native.value) + bytes - 1;
  if (bytes > 0 && !(context_->owns_address(native.value) &&
                     context_->owns_address(reinterpret_cast<void*>(last)))) {
    throw Error(HOIST_INVALID_ARGUMENT, "cannot import " + std::to_string(bytes) +
                                            " bytes that are not all in this device's memory");
  }
  return std::make_unique<Memory>(native.value);
}

void Device::empty_cache() { context_->empty_cache(); }

void* Device::allocate_pinned(std::uint64_t bytes) {
  static const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  const auto padding = [](void* base) { return -reinterpret_cast<std::uintptr_t>(base) % page; };
  void* base = context_->ask(api_.host_allocate, bytes, vendor::allocate_portable);
  if (padding(base) != 0) {  // drivers pack small blocks together
    context_->release(api_.host_free, base);
    base = context_->ask(api_.host_allocate, bytes + page, vendor::allocate_portable);
  }
  void* pointer = static_cast<std::byte*>(base) + padding(base);
  try {
    pinned_.insert(pointer, bytes, base);
  } catch (...) {
    context_->release(api_.host_free, base);
    throw;
  }
  return pointer;
}

void Device::free_pinned(void* pointer) noexcept {
  if (void* base = pinned_.erase(pointer)) context_->release(api_.host_free, base);
}

void Device::register_range(void* pointer, std::uint64_t bytes, std::uint32_t flags) {
  pinned_.insert(pointer, bytes, pointer);
  try {
    context_->register_range(pointer, bytes, (flags & HOIST_REGISTER_READ_ONLY) != 0);
  } catch (...) {
    pinned_.erase(pointer);
    throw;
  }
}

void Device::unregister_range(void* pointer) noexcept {
  context_->release(api_.host_unregister, pointer);
  pinned_.erase(pointer);
}

// ---- Streams -----------------------------------------------------------------------------------

std::unique_ptr<plugin::Stream> Device::create_stream(std::uint32_t /*purpose*/) {
  return std::make_unique<Stream>(context_, pinned_);
}

std::unique_ptr<plugin::Stream> Device::import_stream(hoist_native native) {
  require_kind(native, vendor::stream_kind);
  auto* stream = static_cast<vendor::Stream>(native.value);
  if (vendor::is_per_thread(stream)) {
    throw Error(HOIST_INVALID_ARGUMENT,
                "cannot import the per-thread default stream: it differs on each thread");
  }
  return std::make_unique<Stream>(context_, pinned_, stream);
}

void Device::enable_peer(plugin::Device& source) {
  const Context& other = *static_cast<Device&>(source).context_;
  if (&other == context_.get() || !context_->enable_peer(other)) {
    throw Error(HOIST_UNSUPPORTED, "the driver has no direct path between these devices");
  }
}

void Device::copy_from_peer(plugin::Stream& stream, hoist_place to, plugin::Device& source,
                            hoist_place from, std::uint64_t bytes) {
  const Context& other = *static_cast<Device&>(source).context_;
  other.throw_if_lost();
  context_->copy_from_peer(Stream::ready(stream), plugin::address_of(to), other,
                           plugin::address_of(from), bytes);
}

std::unique_ptr<plugin::Timestamp> Device::record_timestamp(plugin::Stream& stream) {
  auto timestamp = std::make_unique<Timestamp>(make_event(context_, vendor::timed_event));
  context_->call(api_.event_record, timestamp->event.get(), Stream::ready(stream));
  return timestamp;
}

std::chrono::nanoseconds Device::elapsed(plugin::Timestamp& from, plugin::Timestamp& to) {
  const double milliseconds =
      context_->ask(api_.event_elapsed, static_cast<Timestamp&>(from).event.get(),
                    static_cast<Timestamp&>(to).event.get());
  return std::chrono::nanoseconds(std::llround(milliseconds * 1e6));
}

// ---- Kernels -----------------------------------------------------------------------------------

std::unique_ptr<plugin::Module> Device::load_module(std::uint32_t format,
                                                    std::span<const std::byte> image) {
  const std::string_view bytes(reinterpret_cast<const char*>(image.data()), image.size());
  return std::make_unique<Module>(context_, context_->build_image(format, bytes));
}

void Device::occupy(plugin::Stream& stream, std::chrono::nanoseconds duration) {
  // A card that drives a display ends any kernel that runs for seconds.
  constexpr std::chrono::nanoseconds longest_kernel = std::chrono::milliseconds(250);
  common::Kernel& kernel = own_module_.find("hoist_occupy");
  for (; duration.count() > 0; duration -= longest_kernel) {
    const auto nanoseconds = static_cast<std::uint64_t>(std::min(duration, longest_kernel).count());
    const std::uint64_t ticks =
        (nanoseconds * context_->features().clock_hertz + 999'999'999) / 1'000'000'000;
    kernel.launch_line(stream, 1, 1, std::array{common::by_value(ticks)});
  }
}

}  // namespace hoist::cudalike
