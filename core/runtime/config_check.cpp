// What is wrong with a config, including what only this machine can tell.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "backend/registry.hpp"
#include "base/environment.hpp"
#include "base/machine.hpp"
#include "base/numa.hpp"
#include "base/shared_object.hpp"
#include "base/text.hpp"
#include "config/resolve.hpp"
#include "config/sources.hpp"

namespace hoist {
namespace {

using config::Assignment;
using config::Path;
using config::Type;

/// For the end of a message; empty if none is near. Short names are all near one another.
std::string advice_on(const std::string& name, const std::vector<std::string>& installed) {
  if (name.size() <= 3) return {};
  std::string advice;
  std::pair least(std::size_t{3}, false);  // on a tie, swapped letters are the likelier slip
  for (const auto* names : {&installed, &config::defaults().plugins.prefer}) {
    for (const std::string& known : *names) {
      const std::pair distance(edit_distance(name, known), name.size() != known.size());
      if (name == known || distance >= least) continue;
      least = distance;
      advice = fmt::format("; did you mean {}?", known);
    }
  }
  return advice;
}

/// Goes on with the entries that are sound, so that one error does not hide another.
class Examination {
 public:
  explicit Examination(const std::vector<config::Entry>& written) {
    std::vector<config::Entry> entries = config::defaults().provenance->entries;
    entries.insert(entries.end(), written.begin(), written.end());
    for (const config::Entry& entry : entries) ranks_.emplace(entry.origin.source, ranks_.size());
    assignments_ = config::assign(entries, problems_);
    settings_ = config::settings_of({.assignments = assignments_});
  }

  /// In the order written.
  std::vector<ConfigProblem> problems() && {
    if (problems_.size() > config::most_problems) return std::move(problems_);
    check_models();
    check_plugins();
    check_topology();
    check_policy();
    for (const auto& [path, assignment] : assignments_) {
      check_paths(path, assignment);
      check_unit(path, assignment);
      if (path[0] == "devices") check_device(path);
    }
    std::ranges::sort(problems_, {}, [&](const ConfigProblem& problem) {
      const auto rank = ranks_.find(problem.origin.source);
      return std::tuple(rank == ranks_.end() ? ranks_.size() : rank->second, problem.origin.line,
                        problem.origin.column, problem.message);
    });
    return std::move(problems_);
  }

 private:
  enum class Gravity : bool { error, warning };

  void report(Gravity gravity, const Path& path, std::string_view why) {
    const std::string key = config::dotted(path);
    problems_.push_back({.origin = assignments_.at(path).origin,
                         .key = key,
                         .message = fmt::format("{}: {}", key, why),
                         .is_warning = gravity == Gravity::warning});
  }

  /// Some key of a table that has one.
  [[nodiscard]] const Path& key_in(const Path& table) const {
    return assignments_.lower_bound(table)->first;
  }

  void check_paths(const Path& path, const Assignment& assignment) {
    const auto expect = [&](const std::filesystem::path& named) {
      if (is_present(named)) return;
      report(Gravity::warning, path, printable(named.native()) + " does not exist");
    };
    const Type type = assignment.key->type;
    if (type == Type::file || type == Type::folders) {
      for (const std::string& named : assignment.value.items) expect(named);
    } else if (type == Type::file_to_write) {
      expect(std::filesystem::path(assignment.value.items[0]).parent_path());
    }
    for (const config::PatchSettings& patch : assignment.value.patches) expect(patch.file);
  }

  void check_unit(const Path& path, const Assignment& assignment) {
    const std::uint64_t bytes = assignment.value.size.bytes;
    if (assignment.key->type != Type::size_or_share || bytes == 0 || bytes >= kib) return;
    report(Gravity::warning, path,
           fmt::format(R"(it is only {0} bytes; a unit is written as in "{0}GiB")", bytes));
  }

  /// A device's own, or else its backend's.
  [[nodiscard]] const config::Size* size_for(const std::string& device, const char* key) const {
    for (const std::string& table : {device, device.substr(0, device.find(':'))}) {
      const auto found = assignments_.find({"devices", table, key});
      if (found != assignments_.end()) return &found->second.value.size;
    }
    return nullptr;
  }

  void check_device(const Path& path) {
    const config::Size* memory = size_for(path[1], "memory");
    if (memory == nullptr) return;
    if (path[2] == "reserve") {
      report(Gravity::warning, path, "it has no effect, since memory is set and is exact");
    }
    const bool has_own_pool = assignments_.contains({path[0], path[1], "pool_size"});
    const config::Size* pool = size_for(path[1], "pool_size");
    if (path[2] == (has_own_pool ? "pool_size" : "memory") && pool != nullptr &&
        pool->share.has_value() == memory->share.has_value() && pool->of(gib) > memory->of(gib)) {
      report(Gravity::error, path, "pool_size is more than memory, of which it is a part");
    }
  }

  void check_topology() {
    const config::HostSettings& host = settings_.host;
    if (host.numa && !host.topology.empty() && !Numa(host.topology).has_topology()) {
      report(Gravity::error, {"host", "topology"}, "it is not a file from `lstopo --of xml`");
    }
  }

  void check_policy() {
    Policy policy;
    for (const std::filesystem::path& table : settings_.policy.tables) {
      try {
        policy.read_file(table);
      } catch (const ConfigError& error) {
        for (const ConfigProblem& problem : error.problems()) {
          if (problem.origin.line > 0) {
            problems_.push_back(problem);
          } else {
            report(Gravity::error, {"policy", "tables"}, to_string(problem));
          }
        }
      }
    }
  }

  void check_models() {
    for (const auto& [name, model] : settings_.models) {
      const auto is_about_file = [key = "models." + name + ".file"](const ConfigProblem& problem) {
        return lower_case(problem.key) == key;
      };
      if (model.file.empty() && std::ranges::none_of(problems_, is_about_file)) {
        report(Gravity::warning, key_in({"models", name}), "its model has no file");
      }
      if (!model.tolerates.empty() && model.dtype && !model.dtype->is_auto) {
        report(Gravity::warning, {"models", name, "tolerates"},
               "it has no effect, since dtype is not auto");
      }
      if (!model.cut.empty() && model.devices.size() > 1 &&
          model.cut.size() + 1 != model.devices.size()) {
        report(Gravity::warning, {"models", name, "cut"},
               fmt::format("{} devices take {} names, not {}", model.devices.size(),
                           model.devices.size() - 1, model.cut.size()));
      }
    }
  }

  [[nodiscard]] backend::Registry registry() const {
    auto lenient = std::make_shared<config::Settings>(settings_);
    lenient->plugins.required.clear();
    return {std::move(lenient),
            library_folder() / "hoist",
            {Log(LogLevel::off), processor_count(), usable_memory()}};
  }

  void check_plugins() {
    const std::vector<std::string> installed = registry().names();
    const auto is_installed = [&](const std::string& name) {
      return std::ranges::count(installed, name) > 0;
    };
    for (const auto& [path, assignment] : assignments_) {
      for (const std::string& name : config::backends_named(path, assignment)) {
        if (is_installed(name)) continue;
        const std::string why =
            fmt::format("no plugin named {} was found{}", name, advice_on(name, installed));
        if (assignment.key->name == "plugins.required") {
          report(Gravity::error, path, why);
        } else if (std::ranges::count(config::defaults().plugins.prefer, name) == 0) {
          report(Gravity::warning, path, why);
        }
      }
    }
    for (const std::string& name : installed) {
      if (settings_.backends.contains(name) || settings_.plugins.sha256.contains(name) ||
          is_required(name)) {
        while (drops_a_bad_option(name)) continue;
      }
    }
  }

  [[nodiscard]] bool is_required(const std::string& name) const {
    return std::ranges::count(settings_.plugins.required, name) > 0;
  }

  /// A plugin names only the first option that it refuses, so it is started again without that.
  bool drops_a_bad_option(const std::string& name) try {
    const PluginInfo plugin = registry().start(name).plugin;
    const std::string why = fmt::format("{} does not load: {}", name, printable(plugin.reason));
    if (plugin.status != PluginStatus::loaded && is_required(name)) {
      report(Gravity::error, {"plugins", "required"}, why);
    } else if (plugin.status == PluginStatus::rejected) {
      const bool has_digest = settings_.plugins.sha256.contains(name);
      report(Gravity::warning,
             has_digest ? Path{"plugins", "sha256", name} : key_in({"backends", name}), why);
    }
    return false;
  } catch (const Error& error) {
    const std::string words = printable(error.what());
    config::BackendOptions& options = settings_.backends[name];
    for (const auto& [option, value] : options) {
      const Path path{"backends", name, option};
      const std::string start = config::dotted(path) + ": ";
      if (!words.starts_with(start)) continue;
      report(Gravity::error, path, words.substr(start.size()));
      options.erase(path.back());
      return problems_.size() <= config::most_problems;
    }
    problems_.push_back(
        {assignments_.at(key_in({"backends", name})).origin, "backends." + name, words});
    return false;
  }

  std::map<std::string, std::size_t> ranks_;  // of the sources, earliest first
  std::vector<ConfigProblem> problems_;
  config::Assignments assignments_;
  config::Settings settings_;
};

std::vector<ConfigProblem> examine(std::vector<config::Entry> entries,
                                   const std::vector<std::string>& assignments) {
  entries.reserve(entries.size() + assignments.size());
  for (const std::string& text : assignments) entries.push_back(config::entry_of_assignment(text));
  return Examination(entries).problems();
}

}  // namespace

std::vector<ConfigProblem> Config::check(const std::filesystem::path& file,
                                         const std::vector<std::string>& assignments) {
  return examine(config::entries_of_file(file), assignments);
}

std::vector<ConfigProblem> Config::check_environment(
    const std::optional<std::filesystem::path>& file, const std::vector<std::string>& assignments) {
  return examine(config::entries_of_environment(file), assignments);
}

}  // namespace hoist
