// The keys of [residency], [scheduler] and [transfers].
#include <array>

#include "config/keys.hpp"

namespace hoist::config {
namespace {

constexpr std::uint64_t page = 4 * kib;

constexpr std::array work_definitions{
    Key{.name = "residency.smart_memory",
        .type = Type::flag,
        .description = "Turned off, loading a model evicts all others from its device.",
        .store = [](Settings& s, Chosen,
                    const Value& v) { s.residency.smart_memory = v.number != 0; }},
    Key{.name = "residency.idle_timeout",
        .type = Type::duration,
        .description = "A model that goes unused for this long is unloaded, up to a quarter later.",
        .store = [](Settings& s, Chosen,
                    const Value& v) { s.residency.idle_timeout = v.duration; }},
    Key{.name = "scheduler.depth",
        .type = Type::count,
        .least = 1,
        .most = 1024,
        .description = "Operations handed to one stream at a time.",
        .store = [](Settings& s, Chosen, const Value& v) { s.scheduler.depth = v.number; }},
    Key{.name = "scheduler.queue_limit",
        .type = Type::count,
        .most = 1'000'000'000,
        .description = "Operations that may wait in one queue before submitting blocks; 0 is any.",
        .store = [](Settings& s, Chosen, const Value& v) { s.scheduler.queue_limit = v.number; }},
    Key{.name = "scheduler.ageing",
        .type = Type::duration,
        .description = "An operation gains one priority for each such time since it was submitted.",
        .store = [](Settings& s, Chosen, const Value& v) { s.scheduler.ageing = v.duration; }},
    Key{.name = "scheduler.manual",
        .type = Type::flag,
        .description = "Whether the application's functions run only when it steps or waits.",
        .store = [](Settings& s, Chosen, const Value& v) { s.scheduler.manual = v.number != 0; }},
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
        .description = "Chunks under way at once on one route. One more slot is kept for a more "
                       "urgent transfer.",
        .store = [](Settings& s, Chosen,
                    const Value& v) { s.transfers.staging_chunks = v.number; }},
    Key{.name = "transfers.slice",
        .type = Type::duration,
        .description = "How long one chunk may keep a link busy.",
        .store = [](Settings& s, Chosen, const Value& v) { s.transfers.slice = v.duration; }},
    Key{.name = "transfers.cache",
        .type = Type::flag,
        .description = "Whether measured link costs are kept in the user's cache folder.",
        .store = [](Settings& s, Chosen, const Value& v) { s.transfers.cache = v.number != 0; }},
};

}  // namespace

std::span<const Key> work_keys() noexcept { return work_definitions; }

}  // namespace hoist::config
