// The commands under `hoist config`.
#include "hoist/config.hpp"

#include <fmt/core.h>

#include <array>
#include <memory>
#include <type_traits>

#include "commands.hpp"
#include "console.hpp"
#include "context.hpp"
#include "flags.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {
namespace {

Json json_of(const ConfigProblem& problem) {
  const auto unless_empty = [](const auto& value) {
    return value == std::decay_t<decltype(value)>{} ? Json() : Json(value);
  };
  return {{"file", problem.origin.source},
          {"line", unless_empty(problem.origin.line)},
          {"column", unless_empty(problem.origin.column)},
          {"key", unless_empty(problem.key)},
          {"message", problem.message},
          {"suggestion", unless_empty(problem.suggestion)}};
}

Output check_config(const std::string& file, const Context& context) {
  if (!file.empty() && context.config_file) refuse("give FILE or --config, not both");
  const std::vector<ConfigProblem> problems =
      file.empty() ? Config::check_environment(context.config_file, context.settings)
                   : Config::check(file, context.settings);
  std::vector<Json> errors;
  std::vector<Json> warnings;
  for (const ConfigProblem& problem : problems) {
    (problem.is_warning ? write_warning : write_error)(to_string(problem));
    (problem.is_warning ? warnings : errors).push_back(json_of(problem));
  }
  const int status = errors.empty() ? 0 : status_bad_input;
  if (context.json) {
    return {Json{{"ok", errors.empty()}, {"errors", errors}, {"warnings", warnings}}.document(),
            status};
  }
  return {fmt::format("{}, {}\n", count_of(errors.size(), "error"),
                      count_of(warnings.size(), "warning")),
          status};
}

std::string list_keys(const Context& context) {
  constexpr std::array reloads{"at once", "at the next load", "at a restart"};
  Json rows = Json::array();
  std::string text;
  for (const ConfigKey& key : Config::keys()) {
    const char* when = reloads.at(static_cast<std::size_t>(key.takes_effect));
    rows.push({{"name", key.name},
               {"values", key.values},
               {"default", key.unset},
               {"takes_effect", when},
               {"description", key.description}});
    text += fmt::format("{}\n    {}\n    Takes {}. Default: {}. A change acts {}.\n", key.name,
                        key.description, key.values, key.unset, when);
  }
  std::erase(text, '`');
  return context.json ? Json{{"keys", rows}}.document() : text;
}

}  // namespace

Command config_check_command() {
  const auto file = std::make_shared<std::string>();
  return {.name = "config check",
          .summary = "Report all that is wrong with a config",
          .details =
              "It starts the plugins that are given options, so that they check those, and "
              "warns of files that are missing. The exit status is 2 if there is an error.",
          .examples = {{"Check all that a command would read here", "hoist config check"},
                       {"Check one file by itself", "hoist config check server.toml"}},
          .flags = {{.name = "FILE",
                     .help = "Only this file, without the machine's files and variables",
                     .take = store_name(*file),
                     .offer = Offer::files}},
          .needs_config = false,
          .run = [file](const Context& context) { return check_config(*file, context); }};
}

Command config_show_command() {
  return {.name = "config show",
          .summary = "Print the settings in force, and where each came from",
          .details = "The output is itself a config file.",
          .examples = {{"See what a file comes to on this machine",
                        "hoist config show --config server.toml"}},
          .run = [](const Context& context) {
            return context.json ? context.config.to_json() : context.config.to_toml();
          }};
}

Command config_keys_command() {
  return {.name = "config keys",
          .summary = "Describe every key",
          .examples = {{"Look up the keys of a model", "hoist config keys | grep -A2 ^models"}},
          .needs_config = false,
          .run = list_keys};
}

Command config_schema_command() {
  return {.name = "config schema",
          .summary = "Print the JSON schema of a config file, for editors",
          .examples = {{"Save it beside a config", "hoist config schema > hoist.schema.json"}},
          .needs_config = false,
          .run = [](const Context&) { return Config::schema(); }};
}

}  // namespace hoist::cli
