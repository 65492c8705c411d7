#include "figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "job.hpp"

namespace hoist::cli {
namespace {

Plan sum_of(const SplitPlan& split) {
  Plan total;
  for (const Plan& plan : split.plans) {
    total.budget_bytes = std::max(total.budget_bytes, plan.budget_bytes);
    total.resident_bytes += plan.resident_bytes;
    total.streamed_bytes += plan.streamed_bytes;
    total.ring_bytes += plan.ring_bytes;
    total.workspace_bytes += plan.workspace_bytes;
    total.link_bandwidth += plan.link_bandwidth;
  }
  total.model_bytes = split.model_bytes;
  total.predicted = split.predicted;
  total.bound = split.bound;
  total.reason = split.reason;
  return total;
}

std::span<const std::string> groups_in(const SplitPlan& split, const StagePlan& stage) {
  return std::span(split.order).subspan(stage.steps.first, stage.steps.count);
}

Json fields_of(const std::string& device, bool simulated, const Plan& plan) {
  return {{"device", device},
          {"simulated", simulated},
          {"model_bytes", plan.model_bytes},
          {"budget_bytes", plan.budget_bytes},
          {"resident_bytes", plan.resident_bytes},
          {"streamed_bytes", plan.streamed_bytes},
          {"ring_bytes", plan.ring_bytes},
          {"workspace_bytes", plan.workspace_bytes},
          {"link_bytes_per_second", plan.link_bandwidth},
          {"predicted_seconds", plan.predicted.count()},
          {"bound_seconds", plan.bound.count()},
          {"reason", plan.reason}};
}

}  // namespace

Figures::Figures(const Device& device, const Plan& plan) : devices{device.info()}, total(plan) {
  split.plans = {plan};
}

Figures::Figures(const std::vector<Device>& on, SplitPlan plan, std::size_t batches)
    : split(std::move(plan)), micro_batches(batches), total(sum_of(split)) {
  devices.reserve(on.size());
  for (const Device& device : on) devices.push_back(device.info());
}

std::string Figures::stages() const {
  if (!is_split()) return {};
  Table table("<<>>>>>");
  table.add({"DEVICE", "GROUPS", "SIZE", "BUDGET", "STREAMED", "COMPUTE", "TIME"});
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const StagePlan& stage = split.stages[i];
    const auto groups = groups_in(split, stage);
    if (groups.empty()) {
      table.add({stage.device, "none"});
      continue;
    }
    table.add({stage.device, groups.front() + (groups.size() > 1 ? " to " + groups.back() : ""),
               format_size(stage.bytes), format_size(split.plans[i].budget_bytes),
               format_size(stage.streamed_bytes), format_duration(stage.compute),
               format_duration(stage.time)});
  }
  return table.text() + '\n';
}

Table Figures::summary() const {
  Table table("<<");
  for (const DeviceInfo& device : devices) {
    table.add({"Device", fmt::format("{}, {}", device.id, label_of(device))});
  }
  const std::size_t groups = is_split() ? split.order.size() : total.groups.size();
  table.add({"Model", format_size(total.model_bytes) + " in " + count_of(groups, "group")});
  if (automatic && automatic->dtype) {
    table.add({"Dtype", std::string(name_of(*automatic->dtype))});
    for (const std::string& reason : automatic->reasons) table.add({"", "- " + reason});
  }
  if (is_split()) {
    table.add({"Split", fmt::format("{}: {}", name_of(split.split), split.reason)});
  } else {
    table.add({"Budget", format_size(total.budget_bytes)});
  }
  table.add({"Resident", format_size(total.resident_bytes)});
  if (total.streamed_bytes > 0) {
    table.add({"Streamed",
               fmt::format("{} a pass, through {} of {}, at {}", format_size(total.streamed_bytes),
                           is_split() ? "rings" : "a ring", format_size(total.ring_bytes),
                           format_bandwidth(total.link_bandwidth))});
  }
  if (total.workspace_bytes > 0) table.add({"Workspace", format_size(total.workspace_bytes)});
  table.add(
      {"Predicted",
       fmt::format("{} a pass{}; the bound is {}", format_duration(total.predicted),
                   micro_batches > 1 ? fmt::format(" of {} micro-batches", micro_batches) : "",
                   format_duration(total.bound))});
  return table;
}

Json Figures::json() const {
  std::string ids;
  for (const DeviceInfo& device : devices) ids += (ids.empty() ? "" : ",") + device.id;
  Json json = fields_of(ids, std::ranges::any_of(devices, &DeviceInfo::simulated), total);
  if (automatic && automatic->dtype) {
    json.add("dtype", name_of(*automatic->dtype)).add("policy_reasons", automatic->reasons);
  }
  if (!is_split()) return json;
  Json stages = Json::array();
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const StagePlan& stage = split.stages[i];
    stages.push(fields_of(devices[i].id, devices[i].simulated, split.plans[i])
                    .add("groups", groups_in(split, stage))
                    .add("compute_seconds", stage.compute.count())
                    .add("handover_seconds", stage.handover.count()));
  }
  return json.add("split", name_of(split.split))
      .add("micro_batches", micro_batches)
      .add("stages", std::move(stages));
}

}  // namespace hoist::cli
