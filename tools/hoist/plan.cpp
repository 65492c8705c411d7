#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <utility>

#include "commands.hpp"
#include "context.hpp"
#include "figures.hpp"
#include "job.hpp"

namespace hoist::cli {
namespace {

struct PlanReport {
  Figures figures;
  std::optional<std::uint64_t> free_streaming_bytes{};  ///< on one device, given a compute time
};

constexpr std::size_t drawing_columns = 64;

std::string place_of(const PlannedGroup& group) {
  if (group.is_resident()) return "resident";
  if (group.resident_bytes == 0) return "streamed";
  return fmt::format("streamed but for {}", format_size(group.resident_bytes));
}

/// The groups from left to right, each as wide as it is large, shaded by how much is resident.
std::string draw_groups(const Plan& plan) {
  double total = 0;
  for (const PlannedGroup& group : plan.groups) total += static_cast<double>(group.bytes);
  std::array<double, drawing_columns> resident{};
  double begin = 0;
  for (const PlannedGroup& group : plan.groups) {
    const double end = begin + static_cast<double>(group.resident_bytes) / total * drawing_columns;
    for (auto column = static_cast<std::size_t>(begin); column < drawing_columns; ++column) {
      const auto left = static_cast<double>(column);
      if (left >= end) break;
      resident[column] += std::min(end, left + 1) - std::max(begin, left);
    }
    begin += static_cast<double>(group.bytes) / total * drawing_columns;
  }
  std::string drawing;
  for (const double share : resident) drawing += share > 0.95 ? '#' : share > 0.05 ? '+' : '.';
  return drawing;
}

std::string draw_budget(const Plan& plan) {
  std::string drawing;
  std::uint64_t bytes = 0;
  for (const auto& [more, mark] :
       {std::pair{plan.resident_bytes, '#'}, {plan.ring_bytes, 'o'}, {plan.workspace_bytes, 'w'}}) {
    bytes += more;
    const double share = static_cast<double>(bytes) / static_cast<double>(plan.budget_bytes);
    drawing.resize(static_cast<std::size_t>(std::ceil(share * drawing_columns)), mark);
  }
  drawing.resize(drawing_columns, ' ');
  return drawing;
}

std::string drawing_of(const Plan& plan) {
  if (plan.model_bytes == 0) return {};
  return fmt::format(
      "Groups  [{}]\n"
      "Budget  [{}]\n"
      "         # resident   + partly   . streamed   o ring   w workspace\n\n",
      draw_groups(plan), draw_budget(plan));
}

std::string advice_on(const PlanReport& report) {
  if (!report.free_streaming_bytes) return "give --compute-ms to learn which budget hides the link";
  return fmt::format("streaming is free, within 2%, from a budget of {}",
                     format_size(*report.free_streaming_bytes));
}

std::string text_of_split(const Figures& figures) {
  std::string drawings;
  for (std::size_t i = 0; i < figures.devices.size(); ++i) {
    const Plan& plan = figures.split.plans[i];
    if (plan.streamed_bytes > 0) drawings += figures.devices[i].id + '\n' + drawing_of(plan);
  }
  return figures.stages() + drawings + figures.summary().text();
}

std::string text_of(const PlanReport& report) {
  if (report.figures.is_split()) return text_of_split(report.figures);
  const Plan& plan = report.figures.total;
  Table groups("<><");
  groups.add({"GROUP", "SIZE", "PLACE"});
  for (const PlannedGroup& group : plan.groups) {
    groups.add({group.name, format_size(group.bytes), place_of(group)});
  }
  Table summary = report.figures.summary();
  summary.add({"Reason", plan.reason});
  if (plan.streamed_bytes > 0 || report.free_streaming_bytes) {
    summary.add({"Advice", advice_on(report)});
  }
  return fmt::format("{}\n{}{}", groups.text(), drawing_of(plan), summary.text());
}

Json json_of(const PlanReport& report) {
  Json json = report.figures.json();
  if (report.free_streaming_bytes) json.add("free_streaming_bytes", *report.free_streaming_bytes);
  Json groups = Json::array();
  for (std::size_t i = 0; i < report.figures.devices.size(); ++i) {
    for (const PlannedGroup& group : report.figures.split.plans[i].groups) {
      groups.push({{"name", group.name},
                   {"device", report.figures.devices[i].id},
                   {"bytes", group.bytes},
                   {"resident", group.is_resident()},
                   {"resident_bytes", group.resident_bytes}});
    }
  }
  return json.add("groups", std::move(groups));
}

PlanReport plan_of(const Job& job) {
  if (job.is_split()) {
    return {{job.devices,
             job.runtime.plan_split(job.checkpoint, job.devices, job.options, job.split),
             job.split.micro_batches}};
  }
  const Device& device = job.devices.front();
  PlanReport report{{device, job.runtime.plan(job.checkpoint, device, job.options)}};
  if (job.options.compute_time) {
    report.free_streaming_bytes =
        job.runtime.free_streaming_budget(job.checkpoint, device, job.options);
  }
  return report;
}

std::string plan_model(const JobRequest& asked, const Context& context) {
  const Job job(asked, context.config);
  PlanReport report = plan_of(job);
  report.figures.automatic = job.automatic;
  return context.json ? json_of(report).document() : text_of(report);
}

}  // namespace

Command plan_command() {
  const auto asked = std::make_shared<JobRequest>();
  return {.name = "plan",
          .summary = "Show which layers would stay on the device",
          .details =
              "It predicts a pass without loading the model. Given --compute-ms, it also says "
              "which budget would hide the link.",
          .examples =
              {{"Predict a pass within 2 GiB",
                "hoist plan model.safetensors --memory 2GiB --compute-ms 40"},
               {"The same for a card that is not here",
                "hoist plan model.safetensors --device sim --set backends.sim.bandwidth=12GB/s"},
               {"Cut it into stages for two cards",
                "hoist plan model.safetensors --device cuda:0 --device rocm:0 --compute-ms 40"}},
          .flags = asked->flags(),
          .run = [asked](const Context& context) { return plan_model(*asked, context); }};
}

}  // namespace hoist::cli
