#include "config/keys.hpp"

#include <array>

#include "hoist/units.hpp"

namespace hoist::config {
namespace {

using Chosen = std::span<const std::string>;

constexpr std::uint64_t page = 4 * kib;

constexpr std::array table{
    Key{.name = "plugins.paths",
        .type = Type::folders,
        .description = "Folders searched for plugins, besides the installation's own.",
        .store = [](Settings& s, Chosen,
                    const Value& v) { s.plugins.paths.assign(v.items.begin(), v.items.end()); }},
    Key{.name = "plugins.prefer",
        .type = Type::backends,
        .description = "The backends that the best device may belong to, best first.",
        .store = [](Settings& s, Chosen, const Value& v) { s.plugins.prefer = v.items; }},
    Key{.name = "plugins.aliases.NAME",
        .type = Type::backend,
        .description = "The backend that NAME stands for.",
        .store = [](Settings& s, Chosen c,
                    const Value& v) { s.plugins.aliases[c[0]] = v.items[0]; }},
    Key{.name = "backends.BACKEND.OPTION",
        .type = Type::text,
        .description = "Handed to that plugin as text.",
        .store = [](Settings& s, Chosen c,
                    const Value& v) { s.backends[c[0]][c[1]] = v.items[0]; }},
    Key{.name = "devices.DEVICE.memory",
        .type = Type::size_or_share,
        .least = 1,
        .description = "The most that Hoist reserves on the device.",
        .store = [](Settings& s, Chosen c, const Value& v) { s.devices[c[0]].memory = v.size; }},
    Key{.name = "devices.DEVICE.streams",
        .type = Type::count,
        .least = 1,
        .most = 64,
        .description = "Streams for transfers.",
        .store = [](Settings& s, Chosen c, const Value& v) { s.devices[c[0]].streams = v.number; }},
    Key{.name = "host.memory",
        .type = Type::size_or_share,
        .least = 1,
        .description = "Caps the budgets of the devices that share host memory, together.",
        .store = [](Settings& s, Chosen, const Value& v) { s.host.memory = v.size; }},
    Key{.name = "host.pinned",
        .type = Type::size_or_share,
        .description = "The most host memory that is pinned.",
        .store = [](Settings& s, Chosen, const Value& v) { s.host.pinned = v.size; }},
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
    Key{.name = "scheduler.depth",
        .type = Type::count,
        .least = 1,
        .most = 1024,
        .description = "Operations handed to one stream at a time.",
        .store = [](Settings& s, Chosen, const Value& v) { s.scheduler.depth = v.number; }},
    Key{.name = "transfers.chunk",
        .type = Type::size,
        .least = page,
        .most = gib,
        .description = "One step of a transfer, rounded down to a multiple of 4KiB.",
        .store = [](Settings& s, Chosen,
                    const Value& v) { s.transfers.chunk = v.size.bytes / page * page; }},
    Key{.name = "transfers.staging_chunks",
        .type = Type::count,
        .least = 1,
        .most = 1024,
        .description = "Chunks under way at once on one route.",
        .store = [](Settings& s, Chosen,
                    const Value& v) { s.transfers.staging_chunks = v.number; }},
    Key{.name = "logging.level",
        .type = Type::choice,
        .choices = "debug, info, warning, error, off",
        .description = "The least serious messages that are written to standard error.",
        .store = [](Settings& s, Chosen, const Value& v) { s.log_level = LogLevel(v.number); }},
};

}  // namespace

std::span<const Key> keys() noexcept { return table; }

}  // namespace hoist::config
