// The keys of [logging] and [trace].
#include <array>

#include "config/keys.hpp"

namespace hoist::config {
namespace {

constexpr std::array log_definitions{
    Key{.name = "logging.level",
        .type = Type::choice,
        .choices = "debug, info, warning, error, off",
        .description = "The least serious messages that are logged.",
        .takes_effect = TakesEffect::at_once,
        .store = [](Settings& s, Chosen, const Value& v) { s.log_level = LogLevel(v.number); }},
    Key{.name = "trace.file",
        .type = Type::file_to_write,
        .description = "A runtime traces from its start, and writes the trace here when it ends.",
        .store = [](Settings& s, Chosen, const Value& v) { s.trace.file = v.items[0]; }},
    Key{.name = "trace.memory",
        .type = Type::size,
        .least = 64 * kib,
        .most = 4 * gib,
        .description = "The most that a trace holds.",
        .store = [](Settings& s, Chosen, const Value& v) { s.trace.memory = v.size.bytes; }},
};

}  // namespace

std::span<const Key> log_keys() noexcept { return log_definitions; }

}  // namespace hoist::config
