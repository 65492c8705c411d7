#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "backend/backend.hpp"
#include "backend/services.hpp"
#include "config/settings.hpp"
#include "hoist/device_info.hpp"

namespace hoist::backend {

/// The plugins of one runtime. They are found by file name alone, and each is loaded and started
/// only when first asked for, so using one backend never wakes another's driver.
class Registry {
 public:
  struct Started {
    PluginInfo plugin;
    std::shared_ptr<Backend> backend;  ///< null unless the plugin is loaded
  };

  /// Searches `plugins.paths` and then `own_folder`. The first file with a name wins.
  Registry(std::shared_ptr<const config::Settings> settings,
           const std::filesystem::path& own_folder, Environment environment);

  /// Each once, most preferred first.
  [[nodiscard]] std::vector<std::string> names() const;

  /// Throws only for an unknown name, or for options that the plugin refuses.
  const Started& start(std::string_view name);
  /// Starts them all. Files that lost their name to another are listed as rejected.
  std::vector<PluginInfo> plugins();

 private:
  struct Entry : Started {
    bool tried = false;
  };

  void search(const std::filesystem::path& folder);
  void try_to_start(Entry& entry) const;

  std::shared_ptr<const config::Settings> settings_;
  Environment environment_;
  std::mutex mutex_;  // guards the contents of untried entries
  std::vector<Entry> entries_;
  std::vector<PluginInfo> shadowed_;
};

}  // namespace hoist::backend
