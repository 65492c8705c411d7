#include "job.hpp"

#include <fmt/core.h>

#include "console.hpp"

namespace hoist::cli {

Checkpoint open_checkpoint(const std::string& path) {
  Checkpoint checkpoint = Checkpoint::open(path);
  for (const std::string& warning : checkpoint.warnings()) write_warning(warning);
  return checkpoint;
}

Job::Job(const Arguments& arguments, const Config& config)
    : checkpoint(open_checkpoint(arguments.model)),
      runtime(config),
      device(arguments.device ? runtime.device(*arguments.device) : runtime.best_device()),
      options{.dtype = arguments.dtype, .compute_time = arguments.compute_time} {
  if (!arguments.memory) return;
  const std::uint64_t wanted = parse_size(*arguments.memory, device.info().total_bytes);
  device.set_budget(wanted);
  if (const std::uint64_t granted = device.memory().budget_bytes; granted < wanted) {
    write_warning(fmt::format(
        "{}: --memory is {}, but {} limits the budget to {}", device.info().id, format_size(wanted),
        granted < device.info().total_bytes ? "host.memory" : "the device's size",
        format_size(granted)));
  }
}

std::string label_of(const DeviceInfo& device) {
  const bool needs_label = device.simulated && !device.name.starts_with("Simulated");
  return needs_label ? device.name + " (simulated)" : device.name;
}

Table summary_of(const PlanReport& report) {
  const Plan& plan = report.plan;
  Table table("<<");
  table.add({"Device", fmt::format("{}, {}", report.device.id, label_of(report.device))})
      .add({"Model", fmt::format("{} in {}", format_size(plan.model_bytes),
                                 count_of(plan.groups.size(), "group"))})
      .add({"Budget", format_size(plan.budget_bytes)})
      .add({"Resident", format_size(plan.resident_bytes)});
  if (plan.streamed_bytes > 0) {
    table.add(
        {"Streamed",
         fmt::format("{} a pass, through a ring of {}, at {}", format_size(plan.streamed_bytes),
                     format_size(plan.ring_bytes), format_bandwidth(plan.link_bandwidth))});
  }
  if (plan.workspace_bytes > 0) table.add({"Workspace", format_size(plan.workspace_bytes)});
  table.add({"Predicted", fmt::format("{} a pass; the bound is {}", format_duration(plan.predicted),
                                      format_duration(plan.bound))});
  return table;
}

}  // namespace hoist::cli
