#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "checkup.hpp"
#include "hoist/units.hpp"

namespace hoist::cli {
namespace {

using Findings = std::vector<Finding>;

void diagnose_config(const Checkup& checkup, Findings& findings) {
  for (const ConfigProblem& problem : checkup.config_problems) {
    findings.push_back({problem.is_warning ? Severity::warning : Severity::problem, "config",
                        to_string(problem), ""});
  }
  if (checkup.config_is_used) return;
  findings.push_back({Severity::problem, "config",
                      "No runtime starts with this config, so the rest is as it would be with the "
                      "built-in defaults.",
                      "Correct it, and ask again."});
}

void diagnose_plugins(const Checkup& checkup, Findings& findings) {
  for (const auto& [name, path, status, reason] : checkup.plugins) {
    const bool is_intended =
        reason.ends_with("plugins.disabled") || reason.ends_with("plugins.allowed");
    if (status != PluginStatus::rejected || is_intended) continue;
    findings.push_back(
        {Severity::warning, "plugin", fmt::format("{} is rejected: {}.", path, reason),
         "Correct that, or remove the file. `hoist conform` tests a plugin by itself."});
  }
}

void diagnose_devices(const Checkup& checkup, Findings& findings) {
  if (!checkup.chosen) {
    findings.push_back({Severity::problem, "device",
                        fmt::format("No device can be chosen: {}.", checkup.reason),
                        "Leave the cpu plugin and its device enabled, as the last resort."});
  }
  for (const auto& [info, memory, fault] : checkup.devices) {
    if (!memory) {
      const bool is_intended = fault.find("disabled") != std::string::npos;
      if (is_intended) continue;
      findings.push_back({Severity::warning, "device", fault + '.',
                          "See whether the vendor's own tools can use it, and whether another "
                          "process has it to itself."});
    } else if (!info.shares_host_memory && memory->driver_free_bytes < info.total_bytes / 2) {
      findings.push_back(
          {Severity::warning, "device",
           fmt::format("{} has only {} of its {} free.", info.id,
                       format_size(memory->driver_free_bytes), format_size(info.total_bytes)),
           "Other processes hold the rest. End them, and more of a model stays resident."});
    }
  }
}

void diagnose_limits(const Checkup& checkup, Findings& findings) {
  const Machine& machine = checkup.machine;
  const std::uint64_t usable = machine.cgroup_bytes.value_or(machine.ram_bytes);
  const std::uint64_t pinned = checkup.host.pinned_budget_bytes;
  if (machine.cgroup_bytes) {
    findings.push_back(
        {Severity::note, "limit",
         fmt::format("A cgroup limits this process to {} of the machine's {}. Weights that do not "
                     "fit are read from disk in every pass.",
                     format_size(usable), format_size(machine.ram_bytes)),
         "If a run is bound by the disk, raise the container's or the service's memory limit."});
  }
  if (pinned == 0) {
    findings.push_back(
        {Severity::warning, "limit",
         "host.pinned is 0, so copies to a GPU come from pageable memory, which is slower.",
         "Leave host.pinned unset, unless pinning harms this machine."});
  } else if (pinned > usable / 4 * 3) {
    findings.push_back({Severity::warning, "limit",
                        fmt::format("host.pinned allows {} of the {} that this process may use, "
                                    "and pinned memory cannot be swapped.",
                                    format_size(pinned), format_size(usable)),
                        "Lower it, or leave it unset."});
  }
  if (machine.memlock_bytes && *machine.memlock_bytes < pinned) {
    findings.push_back({Severity::note, "limit",
                        fmt::format("The memlock limit is {}, below host.pinned. Where it makes "
                                    "pinning fail, Hoist carries on with pageable memory.",
                                    format_size(*machine.memlock_bytes)),
                        "If the log at level info says so, raise it: ulimit -l, "
                        "LimitMEMLOCK= for systemd, or --ulimit memlock=-1 for Docker."});
  }
}

void diagnose_cache(const CacheFolder& cache, Findings& findings) {
  if (cache.is_writable) return;
  findings.push_back(
      {Severity::warning, "cache",
       fmt::format("{}, so every start probes the plugins and measures the links again.",
                   cache.path.empty() ? "There is no cache folder"
                                      : cache.path.native() + " cannot be written"),
       "Set XDG_CACHE_HOME to a folder that this user may write."});
}

}  // namespace

std::vector<Finding> diagnose(const Checkup& checkup) {
  Findings findings;
  diagnose_config(checkup, findings);
  std::ranges::move(diagnose_cards(checkup), std::back_inserter(findings));
  diagnose_plugins(checkup, findings);
  diagnose_devices(checkup, findings);
  diagnose_limits(checkup, findings);
  diagnose_cache(checkup.machine.cache, findings);

  Findings ordered;
  for (const Severity severity : {Severity::problem, Severity::warning, Severity::note}) {
    std::ranges::copy_if(findings, std::back_inserter(ordered),
                         [&](const Finding& finding) { return finding.severity == severity; });
  }
  return ordered;
}

}  // namespace hoist::cli
