#include "config/sources.hpp"

#include <algorithm>
#include <iterator>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "hoist/error.hpp"

namespace hoist::config {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view variable_prefix = "HOIST_";
constexpr std::string_view variable_dot = "__";

bool is_quoted(std::string_view text) {
  return text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
}

fs::path system_folder() { return environment_variable("HOIST_SYSTEM_DIR").value_or("/etc/hoist"); }

std::vector<Entry> entries_of_variables() {
  std::vector<Entry> entries;
  for (const auto& [name, value] : environment_variables(variable_prefix)) {
    const auto parts = split(std::string_view(name).substr(variable_prefix.size()), variable_dot);
    if (parts.size() < 2) continue;
    std::vector<std::string> key;
    std::ranges::transform(parts, std::back_inserter(key), lower_case);
    entries.push_back(entry_of_assignment(dotted(key), value, printable(name)));
  }
  if (const auto folders = environment_variable("HOIST_PLUGIN_PATH")) {
    entries.push_back({.key = {"plugins", "paths"},
                       .values = {*folders},
                       .origin = {"HOIST_PLUGIN_PATH"},
                       .adds = true});
  }
  return entries;
}

/// The errors of files begin with the file's name, which is the origin.
Entry unreadable_file(const Error& error, const fs::path& file) {
  const std::string name = printable(file.native());
  std::string_view why = error.what();
  if (why.starts_with(name + ": ")) why.remove_prefix(name.size() + 2);
  return unreadable({name}, std::string(why));
}

}  // namespace

fs::path anchored(const fs::path& path) try {
  return resolve_path(path.native(), {});
} catch (const Error&) {
  return path;
}

std::vector<Entry> entries_of_file(const fs::path& file) try {
  const fs::path path = resolve_path(file.native(), {});
  auto entries = entries_of_toml(read_small_file(path, largest_config), printable(path.native()));
  for (Entry& entry : entries) entry.folder = path.parent_path();
  return entries;
} catch (const Error& error) {
  return {unreadable_file(error, anchored(file))};
}

Entry entry_of_assignment(std::string_view key, std::string_view value, std::string_view origin) {
  Entry entry{.values = {std::string(trim(value))}, .origin = {std::string(origin)}};
  for (std::string_view part : split(key, ".")) {
    part = trim(part);
    entry.key.emplace_back(is_quoted(part) ? part.substr(1, part.size() - 2) : part);
  }
  if (!is_quoted(entry.values[0]) && !entry.values[0].starts_with('[')) return entry;

  std::vector<Entry> parsed = entries_of_toml("value = " + entry.values[0], origin);
  if (parsed.size() != 1 || parsed[0].form == Entry::Form::unreadable) {
    return unreadable(entry.origin,
                      quote(value) + R"( is not a TOML string, or a list like ["a", "b"])",
                      entry.key);
  }
  parsed[0].key = entry.key;
  parsed[0].origin = entry.origin;
  return parsed[0];
}

Entry entry_of_assignment(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    return unreadable({"--set"}, quote(assignment) + " is not KEY=VALUE, as in host.pinned=2GiB");
  }
  return entry_of_assignment(assignment.substr(0, equals), assignment.substr(equals + 1), "--set");
}

std::vector<fs::path> usual_files() {
  std::vector<fs::path> files = files_in(system_folder() / "conf.d", ".toml");
  files.insert(files.begin(), system_folder() / "hoist.toml");
  if (const auto folder = user_config_folder()) files.push_back(*folder / "hoist/hoist.toml");
  return files;
}

std::optional<fs::path> chosen_file(const std::optional<fs::path>& file) {
  if (file) return file;
  return environment_variable("HOIST_CONFIG");
}

std::vector<Entry> entries_of_environment(const std::optional<fs::path>& file) try {
  std::vector<fs::path> files = usual_files();
  std::erase_if(files, [](const fs::path& usual) { return !is_present(usual); });
  if (const auto chosen = chosen_file(file)) files.push_back(*chosen);

  std::vector<Entry> entries;
  for (const fs::path& path : files) {
    std::ranges::move(entries_of_file(path), std::back_inserter(entries));
  }
  std::ranges::move(entries_of_variables(), std::back_inserter(entries));
  return entries;
} catch (const Error& error) {
  return {unreadable_file(error, system_folder() / "conf.d")};
}

}  // namespace hoist::config
