#include "hoist/config.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"
#include "config/resolve.hpp"
#include "config/sources.hpp"

namespace hoist {
namespace {

using SharedSettings = std::shared_ptr<const config::Settings>;

void add(SharedSettings& settings, std::vector<config::Entry> entries) {
  // A Config that was moved from holds nothing, and starts again from the defaults.
  settings = std::make_shared<const config::Settings>(
      config::resolve(settings ? *settings : config::defaults(), std::move(entries)));
}

}  // namespace

Config::Config() : settings_(std::make_shared<const config::Settings>(config::defaults())) {}

Config Config::from_environment(const std::optional<std::filesystem::path>& file) {
  Config result;
  add(result.settings_, config::entries_of_environment(file));
  return result;
}

Config& Config::read_file(const std::filesystem::path& file) {
  add(settings_, config::entries_of_file(file));
  return *this;
}

Config& Config::read_text(std::string_view toml) {
  add(settings_, config::entries_of_toml(toml, "config text"));
  return *this;
}

Config& Config::set(std::string_view key, std::string_view value) {
  add(settings_, {config::entry_of_assignment(key, value, "Config::set")});
  return *this;
}

Config& Config::set(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    fail(ErrorCode::bad_config, "--set: {} is not KEY=VALUE, as in host.pinned=2GiB",
         quote(assignment));
  }
  add(settings_, {config::entry_of_assignment(assignment.substr(0, equals),
                                              assignment.substr(equals + 1), "--set")});
  return *this;
}

}  // namespace hoist
