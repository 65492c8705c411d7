// The keys of [plugins] and [backends].
#include <array>

#include "config/keys.hpp"

namespace hoist::config {
namespace {

constexpr std::array plugin_definitions{
    Key{.name = "plugins.paths",
        .type = Type::folders,
        .description = "Folders searched for plugins, in order, after the installation's own. "
                       "`HOIST_PLUGIN_PATH` adds to them.",
        .store = [](Settings& s, Chosen,
                    const Value& v) { s.plugins.paths.assign(v.items.begin(), v.items.end()); }},
    Key{.name = "plugins.prefer",
        .type = Type::backends,
        .description = "The best device belongs to the first of these that has one.",
        .store = [](Settings& s, Chosen, const Value& v) { s.plugins.prefer = v.items; }},
    Key{.name = "plugins.aliases.NAME",
        .type = Type::backend,
        .description = "The backend that NAME stands for, in keys and device ids alike.",
        .store = [](Settings& s, Chosen c,
                    const Value& v) { s.plugins.aliases[c[0]] = v.items[0]; }},
    Key{.name = "plugins.disabled",
        .type = Type::backends,
        .description = "Plugins that are never loaded.",
        .store = [](Settings& s, Chosen, const Value& v) { s.plugins.disabled = v.items; }},
    Key{.name = "plugins.allowed",
        .type = Type::backends,
        .unset = "all",
        .description = "The only plugins that may be loaded.",
        .store = [](Settings& s, Chosen, const Value& v) { s.plugins.allowed = v.items; }},
    Key{.name = "plugins.required",
        .type = Type::backends,
        .description = "A runtime does not start unless each of these has a device.",
        .store = [](Settings& s, Chosen, const Value& v) { s.plugins.required = v.items; }},
    Key{.name = "plugins.sha256.BACKEND",
        .type = Type::digest,
        .description = "What the SHA-256 of that plugin's file must be.",
        .store = [](Settings& s, Chosen c,
                    const Value& v) { s.plugins.sha256[c[0]] = v.items[0]; }},
    Key{.name = "plugins.probe",
        .type = Type::flag,
        .description = "Whether a plugin is first tried in a child process.",
        .store = [](Settings& s, Chosen, const Value& v) { s.plugins.probe = v.number != 0; }},
    Key{.name = "plugins.probe_timeout",
        .type = Type::duration,
        .description = "How long that child may take.",
        .store = [](Settings& s, Chosen, const Value& v) { s.plugins.probe_timeout = v.duration; }},
    Key{.name = "plugins.probe_variables",
        .type = Type::words,
        .description =
            "A change to a variable that begins like one of these has plugins tried again.",
        .store = [](Settings& s, Chosen, const Value& v) { s.plugins.probe_variables = v.items; }},
    Key{.name = "plugins.validate",
        .type = Type::flag,
        .description = "Whether every call to a plugin is checked for a missing wait, a use after "
                       "free and a copy out of range.",
        .store = [](Settings& s, Chosen, const Value& v) { s.plugins.validate = v.number != 0; }},
    Key{.name = "backends.BACKEND.OPTION",
        .type = Type::text,
        .description = "Handed to that plugin as text. The plugin checks it when it starts.",
        .store = [](Settings& s, Chosen c,
                    const Value& v) { s.backends[c[0]][c[1]] = v.items[0]; }},
};

}  // namespace

std::span<const Key> plugin_keys() noexcept { return plugin_definitions; }

}  // namespace hoist::config
