#include "config/resolve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "config/sources.hpp"
#include "config/value.hpp"

namespace hoist::config {
namespace {

ConfigProblem problem_of(const Entry& entry, std::string_view why) {
  const std::string key = dotted(entry.key);
  return {entry.origin, key, fmt::format("{}{}{}", key, key.empty() ? "" : ": ", why)};
}

/// The keys of its table, or else the tables.
std::string alternatives_to(const Path& written) {
  if (const auto siblings = keys_under({written[0]}); !siblings.empty()) {
    return fmt::format("the keys are {}", fmt::join(siblings, ", "));
  }
  std::vector<std::string_view> tables = keys_under({});
  for (std::string_view& name : tables) name = name.substr(0, name.find('.'));
  tables.erase(std::ranges::unique(tables).begin(), tables.end());
  return fmt::format("the tables are {}", fmt::join(tables, ", "));
}

ConfigProblem unknown_key(const Entry& entry) {
  const std::string key = dotted(entry.key);
  const auto nearest = nearest_key(entry.key, entry.form == Entry::Form::empty_table);
  const std::string advice =
      nearest ? "did you mean " + *nearest + '?' : alternatives_to(entry.key);
  return {entry.origin, key, fmt::format("unknown key {}; {}", key, advice), nearest.value_or("")};
}

std::string normal_form(std::string_view kind, std::string_view part,
                        const PluginSettings& plugins) {
  if (!is_chosen(kind)) return std::string(part);
  if (kind == "BACKEND") return parse_backend_name(part, plugins);
  if (kind == "DEVICE") return parse_device_name(part, plugins).text();
  if (!is_word(part)) {
    fail(ErrorCode::invalid_argument, "{} is not a name of letters, digits, - and _", quote(part));
  }
  return lower_case(part);
}

/// Whether both are from one reading of one file, given that `later` is further on in their list.
bool share_a_file(const Entry& earlier, const Entry& later) {
  const std::span<const Entry> between(&earlier, &later + 1);
  const auto is_break = [](const Entry& one, const Entry& next) {
    return one.origin.source != next.origin.source ||
           std::pair(one.origin.line, one.origin.column) >=
               std::pair(next.origin.line, next.origin.column);
  };
  return earlier.origin.source == later.origin.source &&
         std::filesystem::path(later.origin.source).is_absolute() &&
         std::ranges::adjacent_find(between, is_break) == between.end();
}

/// Takes the entries of one list, and keeps what each comes to.
class Assigner {
 public:
  void take(const Entry& entry, std::size_t position) {
    if (problems.size() > most_problems) return;
    if (auto problem = try_to_take(entry)) problems.emplace(position, std::move(*problem));
  }

  Assignments assignments;
  std::map<std::size_t, ConfigProblem> problems;  ///< by the position of their entry

 private:
  std::optional<ConfigProblem> try_to_take(const Entry& entry) try {
    if (entry.form == Entry::Form::unreadable) return problem_of(entry, entry.values[0]);
    if (const Key* key = find_key(entry.key)) {
      put(*key, entry);
    } else if (entry.form != Entry::Form::empty_table || keys_under(entry.key).empty()) {
      return unknown_key(entry);
    }
    return std::nullopt;
  } catch (const Error& error) {
    return problem_of(entry, error.what());
  }

  void put(const Key& key, const Entry& entry) {
    Path path;
    for (const std::string_view kind : split(key.name, ".")) {
      path.push_back(normal_form(kind, entry.key[path.size()], plugins_));
    }
    // TOML refuses a key that is there twice, but does not know that SIM is sim.
    const Entry* earlier = std::exchange(last_written_[path], &entry);
    if (earlier != nullptr && earlier->key != entry.key && share_a_file(*earlier, entry)) {
      fail(ErrorCode::bad_config, "line {} sets it already, as {}", earlier->origin.line,
           dotted(earlier->key));
    }
    Assignment next{&key, parse_value(key, entry, plugins_), entry.origin};
    if (key.type == Type::backend) plugins_.aliases[path.back()] = next.value.items[0];

    Assignment& last = assignments[path];
    if (entry.adds && !last.value.items.empty()) {
      next.value.items.insert(next.value.items.begin(), last.value.items.begin(),
                              last.value.items.end());
      next.origin.source = to_string(last.origin) + " and " + next.origin.source;
    }
    last = std::move(next);
  }

  PluginSettings plugins_;  // for its aliases
  std::map<Path, const Entry*> last_written_;
};

/// Aliases come first, and what adds to a list last.
int turn_of(const Entry& entry) {
  if (entry.key.size() == 3 && entry.key[0] == "plugins" && entry.key[1] == "aliases") return 0;
  return entry.adds ? 2 : 1;
}

Settings resolved(Provenance provenance) {
  std::vector<ConfigProblem> problems;
  provenance.assignments = assign(provenance.entries, problems);
  if (!problems.empty()) throw ConfigError(std::move(problems));
  return settings_of(std::move(provenance));
}

}  // namespace

Assignments assign(const std::vector<Entry>& entries, std::vector<ConfigProblem>& problems) {
  Assigner assigner;
  for (const int turn : {0, 1, 2}) {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (turn_of(entries[i]) == turn) assigner.take(entries[i], i);
    }
  }
  for (auto& [position, problem] : assigner.problems) problems.push_back(std::move(problem));
  if (assigner.problems.size() > most_problems) {
    problems.back() = {.origin = problems.back().origin,
                       .message = fmt::format("stopped after {} errors", most_problems)};
  }
  return std::move(assigner.assignments);
}

std::vector<std::string> backends_named(const Path& path, const Assignment& assignment) {
  const Type type = assignment.key->type;
  const bool is_list = type == Type::backends || type == Type::devices;
  std::vector<std::string> names = is_list ? assignment.value.items : Path{};
  const auto kinds = split(assignment.key->name, ".");
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    if (kinds[i] == "BACKEND" || kinds[i] == "DEVICE") names.push_back(path[i]);
  }
  for (std::string& name : names) name = name.substr(0, name.find(':'));
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

Settings settings_of(Provenance provenance) {
  Settings settings;
  for (const auto& [path, assignment] : provenance.assignments) {
    const auto kinds = split(assignment.key->name, ".");
    Path chosen;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (is_chosen(kinds[i])) chosen.push_back(path[i]);
    }
    assignment.key->store(settings, chosen, assignment.value);
  }
  settings.provenance = std::make_shared<const Provenance>(std::move(provenance));
  return settings;
}

const Settings& defaults() {
  static const Settings built_in = [] {
    std::vector<Entry> entries = entries_of_toml(defaults_toml(), "built-in defaults");
    for (Entry& entry : entries) entry.origin = {entry.origin.source};
    return resolved({.entries = std::move(entries)});
  }();
  return built_in;
}

Settings resolve(const Settings& base, const std::vector<Entry>& entries,
                 const std::vector<Source>& sources) {
  Provenance all{base.provenance->sources, base.provenance->entries};
  all.sources.insert(all.sources.end(), sources.begin(), sources.end());
  all.entries.insert(all.entries.end(), entries.begin(), entries.end());
  return resolved(std::move(all));
}

}  // namespace hoist::config
