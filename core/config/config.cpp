#include "hoist/config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "config/resolve.hpp"
#include "config/sources.hpp"

namespace hoist {
namespace {

using SharedSettings = std::shared_ptr<const config::Settings>;

SharedSettings with_sources(const config::Settings& base,
                            const std::vector<config::Source>& sources) {
  std::vector<config::Entry> entries;
  for (const config::Source& read : sources) std::ranges::move(read(), std::back_inserter(entries));
  return std::make_shared<const config::Settings>(config::resolve(base, entries, sources));
}

/// What the application said itself stays the same, and so do the paths in it.
config::Source unchanging(std::vector<config::Entry> entries) {
  const std::filesystem::path here = config::anchored(".").parent_path();
  for (config::Entry& entry : entries) entry.folder = here;
  return [entries = std::move(entries)] { return entries; };
}

std::string lines_of(const std::vector<ConfigProblem>& problems) {
  std::string text;
  for (const ConfigProblem& problem : problems)
    text += (text.empty() ? "" : "\n") + to_string(problem);
  return text;
}

}  // namespace

std::string to_string(const ConfigOrigin& origin) {
  if (origin.line == 0) return origin.source;
  return fmt::format("{}:{}:{}", origin.source, origin.line, origin.column);
}

std::string to_string(const ConfigProblem& problem) {
  return to_string(problem.origin) + ": " + problem.message;
}

ConfigError::ConfigError(std::vector<ConfigProblem> problems)
    : Error(ErrorCode::bad_config, lines_of(problems)),
      problems_(std::make_shared<const std::vector<ConfigProblem>>(std::move(problems))) {}

Config::Config() : settings_(std::make_shared<const config::Settings>(config::defaults())) {}

Config Config::from_environment(const std::optional<std::filesystem::path>& file) {
  const auto chosen = file ? std::optional(config::anchored(*file)) : std::nullopt;
  return Config(with_sources(config::defaults(),
                             {[chosen] { return config::entries_of_environment(chosen); }}));
}

std::vector<std::filesystem::path> Config::files(const std::optional<std::filesystem::path>& file) {
  std::vector<std::filesystem::path> all = config::usual_files();
  if (const auto named = config::chosen_file(file)) all.push_back(*named);
  return all;
}

Config& Config::read_file(const std::filesystem::path& file) {
  settings_ = with_sources(
      *settings_, {[path = config::anchored(file)] { return config::entries_of_file(path); }});
  return *this;
}

Config& Config::read_text(std::string_view toml) {
  settings_ = with_sources(*settings_, {unchanging(config::entries_of_toml(toml, "config text"))});
  return *this;
}

Config& Config::set(std::string_view key, std::string_view value) {
  settings_ = with_sources(*settings_,
                           {unchanging({config::entry_of_assignment(key, value, "Config::set")})});
  return *this;
}

Config& Config::set(std::string_view assignment) {
  settings_ = with_sources(*settings_, {unchanging({config::entry_of_assignment(assignment)})});
  return *this;
}

Config Config::reread() const {
  return Config(with_sources(config::defaults(), settings_->provenance->sources));
}

std::map<std::string, std::string> Config::backend_options(std::string_view name) const {
  const auto found = settings_->backends.find(name);
  return found == settings_->backends.end() ? config::BackendOptions{} : found->second;
}

}  // namespace hoist
