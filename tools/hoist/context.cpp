#include "context.hpp"

#include "flags.hpp"

namespace hoist::cli {

std::vector<Flag> Context::flags() {
  return {{.name = "--config",
           .value = "FILE",
           .help = "Read settings from this TOML file",
           .take = store_name(config_file),
           .offer = Offer::files},
          {.name = "--set",
           .value = "KEY=VALUE",
           .help = "Override a setting, as in host.threads=4",
           .take = append_to(settings),
           .repeatable = true,
           .offer = Offer::settings},
          {.name = "--json",
           .help = "Print one JSON document instead of tables",
           .take = turn_on(json)}};
}

Config Context::read_config() const {
  Config read = Config::from_environment(config_file);
  for (const std::string& assignment : settings) read.set(assignment);
  return read;
}

}  // namespace hoist::cli
