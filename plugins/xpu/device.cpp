#include "xpu/device.hpp"

#include <cmath>
#include <string>
#include <utility>

#include "xpu/stream.hpp"

namespace hoist::xpu {
namespace {

class Timestamp final : public plugin::Timestamp {
 public:
  explicit Timestamp(Counters& counters) : counters_(counters), counter_(counters.take()) {}
  ~Timestamp() override { counters_.give_back(std::move(counter_)); }

  [[nodiscard]] std::uint64_t* counter() const noexcept { return counter_.get(); }

 private:
  Counters& counters_;
  Counters::Counter counter_;
};

}  // namespace

Device::Device(const plugin::Host& host, const Api& api, const Card& card,
               std::shared_ptr<Context> context)
    : common::Device(host, card.info),
      gpu_(api, card, std::move(context)),
      own_module_([this] { return load_own_module(gpu_); }) {
  gpu_.watch_for_loss();
}

bool Device::offers(std::uint32_t group) const noexcept {
  const Card& card = gpu_.card;
  switch (group) {
    case HOIST_GROUP_UNIFIED: return card.has_shared_memory;
    case HOIST_GROUP_TIMING:
      return card.properties.timerResolution != 0 && card.properties.timestampValidBits != 0;
    case HOIST_GROUP_KERNELS:
    case HOIST_GROUP_CONVERT:
    case HOIST_GROUP_DECODE: return card.takes_spirv;
    case HOIST_GROUP_LOW_RANK: return card.takes_spirv && card.has_exact_floats;
    default: return true;
  }
}

std::uint64_t Device::free_bytes() {
  gpu_.throw_if_lost();
  const std::lock_guard lock(sysman_mutex_);
  try {
    if (memory_modules_.empty()) memory_modules_ = find_memory_modules(gpu_.api, gpu_.card);
    std::uint64_t bytes = 0;
    for (zes_mem_handle_t module : memory_modules_) {
      auto state = tagged<zes_mem_state_t>(ZES_STRUCTURE_TYPE_MEM_STATE);
      gpu_.api.sysman_memory_state(module, &state);
      bytes += state.free;
    }
    // Sysman also counts the share that the driver keeps for itself.
    return std::min(bytes, gpu_.card.info.total_bytes);
  } catch (const plugin::Error& failure) {
    throw plugin::Error(HOIST_UNSUPPORTED,
                        std::string("the driver gives no free memory: ") + failure.what());
  }
}

std::unique_ptr<plugin::Memory> Device::allocate(std::uint64_t bytes) {
  return allocate_on_device(gpu_, bytes);
}

std::unique_ptr<plugin::Memory> Device::allocate_unified(std::uint64_t bytes) {
  return allocate_shared(gpu_, bytes);
}

std::unique_ptr<plugin::Memory> Device::import_memory(hoist_native native, std::uint64_t bytes) {
  return wrap_memory(gpu_, native, bytes);
}

void* Device::allocate_pinned(std::uint64_t bytes) { return allocate_on_host(gpu_, bytes); }

void Device::free_pinned(void* pointer) noexcept { free_memory(gpu_, pointer); }

// A freed block goes straight back to the driver, and the API has no pool of its own to trim.
void Device::empty_cache() { counters_.trim(); }

std::unique_ptr<plugin::Stream> Device::create_stream(std::uint32_t purpose) {
  return std::make_unique<Stream>(gpu_, purpose);
}

std::unique_ptr<plugin::Stream> Device::import_stream(hoist_native native) {
  return std::make_unique<Stream>(gpu_, native);
}

void Device::occupy(plugin::Stream& stream, std::chrono::nanoseconds duration) {
  static_cast<Stream&>(stream).occupy(duration);
}

// Access needs no enabling; it is there or not.
void Device::enable_peer(plugin::Device& source) {
  const Gpu& other = static_cast<Device&>(source).gpu_;
  ze_bool_t possible = 0;
  if (other.context == gpu_.context) {
    gpu_.call(gpu_.api.peer_possible, gpu_.card.handle, other.card.handle, &possible);
  }
  if (possible == 0) {
    throw plugin::Error(
        HOIST_UNSUPPORTED,
        std::string(gpu_.card.info.name) + " cannot read the memory of " + other.card.info.name);
  }
}

void Device::copy_from_peer(plugin::Stream& stream, hoist_place to, plugin::Device& source,
                            hoist_place from, std::uint64_t bytes) {
  static_cast<Device&>(source).gpu_.throw_if_lost();
  stream.copy_on_device(to, from, bytes);
}

std::unique_ptr<plugin::Timestamp> Device::record_timestamp(plugin::Stream& stream) {
  auto timestamp = std::make_unique<Timestamp>(counters_);
  static_cast<Stream&>(stream).write_timestamp(timestamp->counter());
  return timestamp;
}

std::chrono::nanoseconds Device::elapsed(plugin::Timestamp& from, plugin::Timestamp& to) {
  const ze_device_properties_t& clock = gpu_.card.properties;
  // The counter wraps at its valid bits, so the difference is taken as a signed number of those.
  const std::uint32_t unused = 64 - std::min(clock.timestampValidBits, 64U);
  const std::uint64_t difference =
      *static_cast<Timestamp&>(to).counter() - *static_cast<Timestamp&>(from).counter();
  const std::int64_t cycles = static_cast<std::int64_t>(difference << unused) >> unused;
  return std::chrono::nanoseconds(
      std::llround(static_cast<double>(cycles) * 1e9 / static_cast<double>(clock.timerResolution)));
}

std::unique_ptr<plugin::Module> Device::load_module(std::uint32_t format,
                                                    std::span<const std::byte> image) {
  if (format != HOIST_IMAGE_SPIRV) {
    throw plugin::Error(HOIST_UNSUPPORTED, "the xpu backend loads only SPIR-V");
  }
  return std::make_unique<Module>(gpu_, image, gpu_.card.info.max_binding_bytes > UINT32_MAX);
}

}  // namespace hoist::xpu
