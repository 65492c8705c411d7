#include <fmt/core.h>

#include "commands.hpp"
#include "job.hpp"
#include "json.hpp"

namespace hoist::cli {
namespace {

std::string text_of(const PlanReport& report) {
  Table groups("<><");
  groups.add({"GROUP", "SIZE", "PLACE"});
  for (const PlannedGroup& group : report.plan.groups) {
    groups.add({group.name, format_size(group.bytes), group.resident ? "resident" : "streamed"});
  }
  return fmt::format("{}\n{}", groups.text(),
                     summary_of(report).add({"Reason", report.plan.reason}).text());
}

}  // namespace

std::string plan(const Arguments& arguments, const Config& config) {
  const Job job(arguments, config);
  const PlanReport report{job.device.info(),
                          job.runtime.plan(job.checkpoint, job.device, job.options)};
  return arguments.json ? json_of(report) : text_of(report);
}

}  // namespace hoist::cli
