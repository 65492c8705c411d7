#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.hpp"
#include "backend/probe.hpp"
#include "backend/services.hpp"
#include "config/settings.hpp"
#include "hoist/device_info.hpp"

namespace hoist::backend {

/// The plugins of one runtime. They are found by file name alone, and each is tried, loaded and
/// started only when first asked for, so using one backend never wakes another's driver.
class Registry {
 public:
  struct Started {
    PluginInfo plugin;
    std::shared_ptr<Backend> backend;  ///< null unless the plugin is loaded
  };

  /// Searches `own_folder` and then `plugins.paths`. The first file with a name keeps it. Throws if
  /// one of `plugins.required` does not load.
  Registry(std::shared_ptr<const config::Settings> settings,
           const std::filesystem::path& own_folder, Environment environment);

  /// Starts one more plugin. If it is rejected, throws and leaves its name free.
  PluginInfo add(const std::filesystem::path& file);

  /// Each once, most preferred first.
  [[nodiscard]] std::vector<std::string> names() const;
  /// Throws only for an unknown name, or for options that the plugin refuses.
  const Started& start(std::string_view name);
  /// Starts them all. Files that lost their name to another are listed as rejected.
  std::vector<PluginInfo> plugins();

 private:
  struct Entry : Started {
    std::mutex mutex;  // guards the status, reason and backend until `tried`, and `tried`
    bool tried = false;
  };

  void search(const std::filesystem::path& folder);
  void start_required();
  Entry* find(std::string_view name);
  void try_to_start(Started& entry) const;

  std::shared_ptr<const config::Settings> settings_;
  Environment environment_;
  Probe probe_;
  std::vector<PluginInfo> shadowed_;
  std::mutex add_mutex_;      // lets one `add` run at a time; taken first
  mutable std::mutex mutex_;  // guards which entries there are
  std::deque<Entry> entries_;
};

}  // namespace hoist::backend
