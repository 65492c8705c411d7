// A config as it comes out on this machine.
#include <optional>
#include <set>

#include "backend/registry.hpp"
#include "base/access.hpp"
#include "base/machine.hpp"
#include "base/shared_object.hpp"
#include "config/render.hpp"
#include "runtime/budgets.hpp"

namespace hoist {
namespace {

config::Assignments with_host_budgets(const Config& config) {
  const config::Settings& settings = *Access::settings(config);
  config::Assignments assignments = settings.provenance->assignments;
  const auto fill_in = [&](const char* name, std::uint64_t bytes) {
    const config::Path path{"host", name};
    const config::Assignment derived{config::find_key(path), {}, {"this machine's RAM"}};
    const auto [place, is_derived] = assignments.try_emplace(path, derived);
    config::Size& size = place->second.value.size;
    if (is_derived || size.share) size.bytes = bytes;
  };
  const runtime::HostBudgets budgets =
      runtime::host_budgets(settings.host, usable_memory(), Policy(config));
  fill_in("memory", budgets.memory);
  fill_in("pinned", budgets.pinned);
  fill_in("weights", budgets.weights);
  return assignments;
}

/// The memory of the devices that a key is about, if they are here and all have the same.
std::optional<std::uint64_t> total_for(const config::Path& key, const config::Settings& settings,
                                       backend::Registry& registry) try {
  std::set<std::uint64_t> totals;
  for (const std::string& id :
       key[0] == "devices" ? config::Path{key[1]} : settings.models.at(key[1]).devices) {
    const auto [name, selector] = config::parse_device_name(id, settings.plugins);
    const auto& started = registry.start(name).backend;
    if (!started) return std::nullopt;
    for (const backend::Description& device : started->devices()) {
      const DeviceInfo& info = device.info;
      if (selector.empty() || selector == std::to_string(info.index) || selector == info.uuid) {
        totals.insert(info.total_bytes);
      }
    }
  }
  return totals.size() == 1 ? std::optional(*totals.begin()) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;  // `check` says what is wrong with the plugin
}

/// Starts only the plugins whose devices are given a percentage.
config::Assignments with_all_budgets(const Config& config) {
  config::Assignments assignments = with_host_budgets(config);
  const auto settings = std::make_shared<config::Settings>(*Access::settings(config));
  settings->plugins.required.clear();
  backend::Registry registry(settings, library_folder() / "hoist",
                             {Log(LogLevel::off), processor_count(), usable_memory()});
  for (auto& [key, assignment] : assignments) {
    config::Size& size = assignment.value.size;
    if (!size.share || key[0] == "host") continue;
    if (const auto total = total_for(key, *settings, registry)) size.bytes = size.of(*total);
  }
  return assignments;
}

}  // namespace

std::vector<Setting> Config::show() const { return config::list_of(with_host_budgets(*this)); }

std::string Config::to_toml() const { return config::toml_of(with_host_budgets(*this)); }

std::string Config::to_json() const { return config::json_of(with_all_budgets(*this)); }

}  // namespace hoist
