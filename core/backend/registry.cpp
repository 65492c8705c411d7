#include "backend/registry.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "backend/table.hpp"
#include "base/fail.hpp"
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

}  // namespace

Registry::Registry(std::shared_ptr<const config::Settings> settings, const fs::path& own_folder,
                   Environment environment)
    : settings_(std::move(settings)), environment_(std::move(environment)) {
  for (const fs::path& folder : settings_->plugins.paths) {
    if (std::error_code ignored; !fs::is_directory(folder, ignored)) {
      environment_.log(LogLevel::warning, "plugins.paths: {} is not a folder",
                       printable(folder.string()));
    }
    search(folder);
  }
  search(own_folder);
  std::ranges::stable_sort(entries_, {}, [&](const Entry& entry) {
    return rank(settings_->plugins.prefer, entry.plugin.name);
  });
}

void Registry::search(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    files.push_back(file->path());
  }
  std::ranges::sort(files);

  for (const fs::path& file : files) {
    const std::string leaf = file.filename();
    if (!leaf.starts_with(prefix) || !leaf.ends_with(suffix)) continue;
    PluginInfo found{leaf.substr(prefix.size(), leaf.size() - prefix.size() - suffix.size()), file,
                     PluginStatus::rejected, ""};
    const auto first = std::ranges::find_if(
        entries_, [&](const Entry& entry) { return entry.plugin.name == found.name; });
    if (first == entries_.end()) {
      entries_.emplace_back().plugin = std::move(found);
    } else if (!fs::equivalent(first->plugin.path, file, error)) {
      found.reason = fmt::format("its name is taken by {}", printable(first->plugin.path));
      shadowed_.push_back(std::move(found));
    }
  }
}

std::vector<std::string> Registry::names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const Entry& entry : entries_) names.push_back(entry.plugin.name);
  return names;
}

void Registry::try_to_start(Entry& entry) const {
  PluginInfo& plugin = entry.plugin;
  try {
    if (std::error_code ignored; !fs::is_regular_file(plugin.path, ignored)) {
      fail(ErrorCode::bad_file, "it is not a regular file");
    }
    const hoist_plugin table = load_table(plugin.path);
    if (plugin.name != table.name) {
      fail(ErrorCode::bad_file, "it calls itself \"{0}\", so the file must be {1}{0}{2}",
           printable(table.name), prefix, suffix);
    }
    const auto options = settings_->backends.find(plugin.name);
    entry.backend = std::make_shared<Backend>(
        table, options == settings_->backends.end() ? config::BackendOptions{} : options->second,
        environment_);
    plugin.status = PluginStatus::loaded;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::bad_config) throw;
    plugin.status =
        error.code() == ErrorCode::bad_file ? PluginStatus::rejected : PluginStatus::unavailable;
    plugin.reason = error.what();
  }
  entry.tried = true;
}

const Registry::Started& Registry::start(std::string_view name) {
  const auto entry = std::ranges::find_if(
      entries_, [&](const Entry& candidate) { return candidate.plugin.name == name; });
  if (entry == entries_.end()) {
    std::string known;
    for (const std::string& other : names()) known += (known.empty() ? "" : ", ") + other;
    fail(ErrorCode::not_found, "no backend is named \"{}\"; {}", printable(name),
         known.empty() ? "no plugin was found" : "the backends are " + printable(known));
  }
  const std::lock_guard lock(mutex_);
  if (!entry->tried) try_to_start(*entry);
  return *entry;
}

std::vector<PluginInfo> Registry::plugins() {
  std::vector<PluginInfo> all;
  for (const std::string& name : names()) all.push_back(start(name).plugin);
  all.insert(all.end(), shadowed_.begin(), shadowed_.end());
  return all;
}

}  // namespace hoist::backend
