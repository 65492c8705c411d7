// A config as it comes out on this machine.
#include "base/access.hpp"
#include "base/machine.hpp"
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

}  // namespace

std::vector<Setting> Config::show() const { return config::list_of(with_host_budgets(*this)); }

std::string Config::to_toml() const { return config::toml_of(with_host_budgets(*this)); }

std::string Config::to_json() const { return config::json_of(with_host_budgets(*this)); }

}  // namespace hoist
