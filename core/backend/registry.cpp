#include "backend/registry.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "backend/admission.hpp"
#include "backend/table.hpp"
#include "base/environment.hpp"
#include "base/fail.hpp"
#include "base/file.hpp"
#include "hoist/text.hpp"

namespace hoist::backend {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "libhoist-";
constexpr std::string_view suffix = ".so";

/// A backend that the list does not name goes just before its last entry, the fallback.
std::size_t rank(const std::vector<std::string>& prefer, const std::string& name) {
  const auto listed = std::ranges::find(prefer, name);
  if (listed != prefer.end()) return 2 * static_cast<std::size_t>(listed - prefer.begin()) + 1;
  return prefer.size() > 1 ? 2 * (prefer.size() - 1) : 2;
}

PluginInfo named_after(const fs::path& file) {
  const std::string leaf = file.filename();
  PluginInfo plugin{"", file, PluginStatus::rejected, ""};
  if (leaf.starts_with(prefix) && leaf.ends_with(suffix)) {
    plugin.name = leaf.substr(prefix.size(), leaf.size() - prefix.size() - suffix.size());
  }
  return plugin;
}

std::string taken_by(const PluginInfo& first) {
  return fmt::format("duplicate name: \"{}\" is taken by {}", printable(first.name),
                     printable(first.path));
}

}  // namespace

Registry::Registry(std::shared_ptr<const config::Settings> settings, const fs::path& own_folder,
                   Environment environment)
    : settings_(std::move(settings)),
      environment_(std::move(environment)),
      probe_(own_folder / "hoist-probe", settings_->plugins, environment_.log) {
  search(own_folder);
  for (const fs::path& folder : settings_->plugins.paths) {
    if (!is_folder(folder)) {
      environment_.log(LogLevel::warning, "plugins.paths: {} is not a folder",
                       printable(folder.string()));
    }
    search(folder);
  }
  start_required();
}

void Registry::search(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    files.push_back(file->path());
  }
  std::ranges::sort(files);

  for (const fs::path& file : files) {
    PluginInfo found = named_after(file);
    if (found.name.empty()) {
      if (file.filename().native().find(suffix) == std::string::npos) continue;
      environment_.log(LogLevel::info, "{} is not named {}NAME{}, so it is no plugin",
                       printable(found.path), prefix, suffix);
      continue;
    }
    const Entry* first = find(found.name);
    if (first == nullptr) {
      entries_.emplace_back().plugin = std::move(found);
    } else if (!fs::equivalent(first->plugin.path, file, error)) {
      found.reason = taken_by(first->plugin);
      shadowed_.push_back(std::move(found));
    }
  }
}

void Registry::start_required() {
  for (const std::string& name : settings_->plugins.required) {
    if (find(name) == nullptr) {
      fail(ErrorCode::not_found, "plugins.required: there is no {}{}{} in the plugin folders",
           prefix, name, suffix);
    }
    if (const Started& started = start(name); !started.backend) {
      fail(ErrorCode::not_found, "plugins.required: {} does not load: {}",
           printable(started.plugin.path), started.plugin.reason);
    }
  }
}

PluginInfo Registry::add(const fs::path& file) {
  Started added{named_after(resolve_path(file.native(), {})), nullptr};
  const PluginInfo& plugin = added.plugin;
  const std::string shown = printable(plugin.path);
  if (!is_present(plugin.path)) fail(ErrorCode::not_found, "{}: there is no such file", shown);
  if (plugin.name.empty()) {
    fail(ErrorCode::bad_file, "{}: a plugin's file is named {}NAME{}", shown, prefix, suffix);
  }
  const std::lock_guard adding(add_mutex_);
  if (const Entry* first = find(plugin.name)) {
    fail(ErrorCode::bad_file, "{}: {}", shown, taken_by(first->plugin));
  }
  try_to_start(added);
  if (plugin.status == PluginStatus::rejected) {
    fail(ErrorCode::bad_file, "{}: {}", shown, plugin.reason);
  }
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_.emplace_back();
  static_cast<Started&>(entry) = added;
  entry.tried = true;
  return plugin;
}

Registry::Entry* Registry::find(std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.plugin.name == name; });
  return found != entries_.end() ? &*found : nullptr;
}

std::vector<std::string> Registry::names() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const Entry& entry : entries_) names.push_back(entry.plugin.name);
  std::ranges::sort(names, {}, [&](const std::string& name) {
    return std::pair(rank(settings_->plugins.prefer, name), name);
  });
  return names;
}

void Registry::try_to_start(Started& entry) const {
  PluginInfo& plugin = entry.plugin;
  const auto given = settings_->backends.find(plugin.name);
  const auto options =
      given != settings_->backends.end() ? given->second : config::BackendOptions{};
  try {
    require_admissible(plugin, settings_->plugins);
    if (settings_->plugins.probe) probe_.require_survival(plugin.path, options);
    const hoist_plugin table = load_table(plugin.path);
    if (plugin.name != table.name) {
      fail(ErrorCode::bad_file,
           "it calls itself \"{0}\", so it is either a duplicate or must be named {1}{0}{2}",
           printable(table.name), prefix, suffix);
    }
    entry.backend = std::make_shared<Backend>(table, options, environment_);
    plugin.status = PluginStatus::loaded;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::bad_config) throw;
    plugin.status =
        error.code() == ErrorCode::bad_file ? PluginStatus::rejected : PluginStatus::unavailable;
    plugin.reason = error.what();
  }
}

const Registry::Started& Registry::start(std::string_view name) {
  Entry* entry = find(name);
  if (entry == nullptr) {
    std::string known;
    for (const std::string& other : names()) known += (known.empty() ? "" : ", ") + other;
    fail(ErrorCode::not_found, "no backend is named \"{}\"; {}", printable(name),
         known.empty() ? "no plugin was found" : "the backends are " + printable(known));
  }
  const std::lock_guard lock(entry->mutex);
  if (!entry->tried) try_to_start(*entry);
  entry->tried = true;
  return *entry;
}

std::vector<PluginInfo> Registry::plugins() {
  std::vector<PluginInfo> all;
  for (const std::string& name : names()) all.push_back(start(name).plugin);
  all.insert(all.end(), shadowed_.begin(), shadowed_.end());
  return all;
}

}  // namespace hoist::backend
