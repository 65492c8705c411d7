// The keys of [devices] and [host].
#include <array>

#include "config/keys.hpp"

namespace hoist::config {
namespace {

constexpr std::array memory_definitions{
    Key{.name = "devices.DEVICE.enabled",
        .type = Type::flag,
        .unset = "`true`",
        .description = "Turned off, the device is not listed, chosen or opened.",
        .store = [](Settings& s, Chosen c,
                    const Value& v) { s.devices[c[0]].enabled = v.number != 0; }},
    Key{.name = "devices.DEVICE.memory",
        .type = Type::size_or_share,
        .least = 1,
        .unset = "what is free, less `reserve`",
        .description = "The budget: the most that Hoist reserves on the device.",
        .takes_effect = TakesEffect::at_once,
        .store = [](Settings& s, Chosen c, const Value& v) { s.devices[c[0]].memory = v.size; }},
    Key{.name = "devices.DEVICE.reserve",
        .type = Type::size_or_share,
        .unset = "the policy's",
        .description =
            "What stays free for the driver, the desktop and activations, if `memory` is unset.",
        .takes_effect = TakesEffect::at_once,
        .store = [](Settings& s, Chosen c, const Value& v) { s.devices[c[0]].reserve = v.size; }},
    Key{.name = "devices.DEVICE.mode",
        .type = Type::choice,
        .choices = "high, normal, low, none, shared, disabled",
        .unset = "`normal`",
        .description = "How the device holds models.",
        .store = [](Settings& s, Chosen c,
                    const Value& v) { s.devices[c[0]].mode = Mode(v.number); }},
    Key{.name = "devices.DEVICE.streams",
        .type = Type::count,
        .least = 1,
        .most = 64,
        .unset = "the policy's",
        .description = "Streams for transfers.",
        .store = [](Settings& s, Chosen c, const Value& v) { s.devices[c[0]].streams = v.number; }},
    Key{.name = "devices.DEVICE.pool_size",
        .type = Type::size_or_share,
        .description = "Reserved when the device opens, so that the application's first buffers do "
                       "not wait for the driver. It gives way to models.",
        .store = [](Settings& s, Chosen c, const Value& v) { s.devices[c[0]].pool_size = v.size; }},
    Key{.name = "devices.DEVICE.unified_memory",
        .type = Type::flag,
        .unset = "`false`",
        .description = "Whether weights and buffers are in memory that the host can address too.",
        .store = [](Settings& s, Chosen c,
                    const Value& v) { s.devices[c[0]].unified_memory = v.number != 0; }},
    Key{.name = "host.memory",
        .type = Type::size_or_share,
        .least = 1,
        .unset = "all available RAM",
        .description = "Caps host memory and the devices that share it, together.",
        .takes_effect = TakesEffect::at_once,
        .store = [](Settings& s, Chosen, const Value& v) { s.host.memory = v.size; }},
    Key{.name = "host.pinned",
        .type = Type::size_or_share,
        .unset = "the policy's",
        .description = "The most host memory that is pinned.",
        .takes_effect = TakesEffect::at_once,
        .store = [](Settings& s, Chosen, const Value& v) { s.host.pinned = v.size; }},
    Key{.name = "host.weights",
        .type = Type::size_or_share,
        .unset = "half of `host.memory`",
        .description = "The most host memory that holds copies of streamed weights.",
        .takes_effect = TakesEffect::at_once,
        .store = [](Settings& s, Chosen, const Value& v) { s.host.weights = v.size; }},
    Key{.name = "host.read_ahead",
        .type = Type::size,
        .description =
            "How far each model reads ahead what has no room there; 0 is no further than its ring.",
        .store = [](Settings& s, Chosen, const Value& v) { s.host.read_ahead = v.size.bytes; }},
    Key{.name = "host.threads",
        .type = Type::count,
        .most = 1024,
        .description = "Threads that read and cast; 0 is one for each processor.",
        .store = [](Settings& s, Chosen, const Value& v) { s.host.threads = v.number; }},
    Key{.name = "host.simd",
        .type = Type::choice,
        .choices = "portable, avx2, avx512",
        .description = "The highest instruction set that casts use.",
        .store = [](Settings& s, Chosen, const Value& v) { s.host.simd = Simd(v.number); }},
    Key{.name = "host.numa",
        .type = Type::flag,
        .description = "Whether the host memory for a device is put on the NUMA nodes next to it.",
        .store = [](Settings& s, Chosen, const Value& v) { s.host.numa = v.number != 0; }},
};

}  // namespace

std::span<const Key> memory_keys() noexcept { return memory_definitions; }

}  // namespace hoist::config
