#include "residency/outlook.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "base/arithmetic.hpp"

namespace hoist::residency {
namespace {

double real(std::uint64_t bytes) { return static_cast<double>(bytes); }

/// Of the streamed bytes, the share that comes from the checkpoint in every pass.
double share_from_checkpoint(const Blueprint& blueprint, const Facilities& facilities,
                             std::uint64_t budget) {
  if (!facilities.has_host_tier()) return 1;
  const std::uint64_t streamed = excess(blueprint.whole_bytes, budget);
  if (streamed == 0 || blueprint.is_in_memory()) return 0;
  const std::uint64_t tier = std::min(facilities.host.weights->figures().limit,
                                      blueprint.options.host_memory.value_or(UINT64_MAX));
  return real(excess(streamed, tier)) / real(streamed);
}

Caching likely_caching(const Blueprint& blueprint, const Facilities& facilities,
                       std::uint64_t budget) {
  const double bytes = real(excess(blueprint.whole_bytes, budget)) *
                       share_from_checkpoint(blueprint, facilities, budget);
  return bytes <= real(facilities.host.pool->room()) ? Caching::keep : Caching::bypass;
}

std::string explain(const Plan& plan) {
  if (plan.streamed_bytes == 0) {
    return "the model fits the budget, so all of it stays on the device";
  }
  const auto streamed =
      std::ranges::count_if(plan.groups, [](const auto& group) { return !group.is_resident(); });
  const std::uint64_t over = excess(plan.model_bytes + plan.workspace_bytes, plan.budget_bytes);
  return fmt::format(
      "{}, so {} of {} groups are {}",
      over > 0 ? fmt::format("the model is {} over the budget", format_size(over))
               : "the device's mode or alignment leaves no room for all of the model",
      streamed, plan.groups.size(),
      plan.ring_bytes > 0 ? fmt::format("streamed, in whole or in part, through a ring of {}",
                                        format_size(plan.ring_bytes))
                          : "loaded on use, being larger than the device's largest allocation");
}

}  // namespace

std::vector<Pass::Step> declared_steps(const Blueprint& blueprint) {
  double used = 0;
  for (const std::size_t group : blueprint.order) used += real(blueprint.groups[group].bytes);
  const double compute = blueprint.options.compute_time.value_or(Seconds{}).count();
  std::vector<Pass::Step> steps;
  for (const std::size_t group : blueprint.order) {
    const double share =
        used > 0 ? real(blueprint.groups[group].bytes) / used : 1 / real(blueprint.order.size());
    steps.push_back({group, share * compute});
  }
  return steps;
}

void measure_links(const Blueprint& blueprint, const Facilities& facilities, std::uint64_t budget) {
  const std::uint64_t room = std::min(budget, facilities.pool->room());
  if (!facilities.is_written_in_place()) facilities.transfers().link(facilities.device(), room);
  if (share_from_checkpoint(blueprint, facilities, budget) > 0) {
    facilities.transfers().link(blueprint.checkpoint,
                                likely_caching(blueprint, facilities, budget));
  }
}

double bandwidth_within(const Blueprint& blueprint, const Facilities& facilities,
                        std::uint64_t budget) {
  transfer::Engine& transfers = facilities.transfers();
  double seconds_a_byte = 0;
  if (!facilities.is_written_in_place()) {
    seconds_a_byte = 1 / transfers.estimate(facilities.device()).bandwidth;
  }
  if (const double share = share_from_checkpoint(blueprint, facilities, budget); share > 0) {
    const transfer::Link file =
        transfers.estimate(blueprint.checkpoint, likely_caching(blueprint, facilities, budget));
    seconds_a_byte = std::max(seconds_a_byte, share / file.bandwidth);
  }
  return 1 / seconds_a_byte;
}

Outlook::Outlook(const Blueprint& blueprint, const Patching& patching, const Facilities& facilities,
                 const History& history, std::uint64_t budget)
    : bandwidth(bandwidth_within(blueprint, facilities, budget)),
      knows_compute(blueprint.options.compute_time || history.is_timed()) {
  pass.alignment = blueprint.alignment;
  pass.overlaps = facilities.device().info().overlaps_copies && blueprint.options.prefetch;
  pass.shares_processors = facilities.device().info().host_addressable;
  for (const Unit& unit : blueprint.units) {
    const std::uint64_t wire = patching.wire_bytes(blueprint.within(unit, 0, unit.bytes()));
    pass.groups.push_back(
        {unit.bytes(), real(wire) / bandwidth, {unit.bounds.begin() + 1, unit.bounds.end() - 1}});
  }
  // A group's kernels run once its last unit is there. Those of a group without bytes join the
  // step before.
  double early = 0;
  for (const Pass::Step& step : history.steps()) {
    const std::vector<std::size_t>& units = blueprint.groups[step.group].units;
    for (const std::size_t unit : units) pass.steps.push_back({unit, 0, step.probability});
    (pass.steps.empty() ? early : pass.steps.back().compute_seconds) += step.compute_seconds;
  }
  if (!pass.steps.empty()) pass.steps.back().compute_seconds += early;
  compute = pass.steps.empty() ? early : compute_seconds(pass);
}

double Outlook::link_seconds(std::uint64_t budget) const {
  std::vector<double> chance(pass.groups.size());
  for (const Pass::Step& step : pass.steps) {
    chance[step.group] = std::max(chance[step.group], std::min(step.probability, 1.0));
  }
  double bytes = 0;
  double seconds = 0;
  for (std::size_t unit = 0; unit < chance.size(); ++unit) {
    bytes += chance[unit] * real(pass.groups[unit].bytes);
    seconds += chance[unit] * pass.groups[unit].load_seconds;
  }
  return bytes > real(budget) ? seconds * (1 - real(budget) / bytes) : 0;
}

Pass Outlook::balanced(std::uint64_t budget) const {
  Pass assumed = pass;
  if (knows_compute) return assumed;
  double bytes = 0;
  for (const Pass::Step& step : pass.steps) {
    bytes += step.probability * real(pass.groups[step.group].bytes);
  }
  const double seconds = link_seconds(budget);
  for (Pass::Step& step : assumed.steps) {
    step.compute_seconds = seconds * real(pass.groups[step.group].bytes) / bytes;
  }
  return assumed;
}

PassPlan Outlook::choose(const PlanLimits& limits, const PassPlan* current) const {
  return plan_pass(balanced(std::min(limits.budget, limits.most_resident)), limits, current);
}

PassPlan Outlook::shed_homes(const PassPlan& current, std::uint64_t bytes,
                             const std::vector<bool>& held) const {
  Pass whole = balanced(excess(current.bytes(), bytes));
  for (std::size_t unit = 0; unit < whole.groups.size(); ++unit) {
    std::erase_if(whole.groups[unit].cuts,
                  [&](std::uint64_t cut) { return cut != current.resident[unit]; });
  }
  return shed(whole, current, bytes, held);
}

Plan describe(const Blueprint& blueprint, const Outlook& outlook, const PassPlan& chosen,
              std::uint64_t budget, std::uint64_t workspace) {
  Plan plan;
  plan.model_bytes = blueprint.model_bytes;
  plan.budget_bytes = budget;
  plan.ring_bytes = chosen.ring_bytes;
  plan.workspace_bytes = workspace;
  for (std::size_t unit = 0; unit < blueprint.units.size(); ++unit) {
    plan.resident_bytes += blueprint.payload(blueprint.units[unit], chosen.resident[unit]);
  }
  plan.streamed_bytes = plan.model_bytes - plan.resident_bytes;
  for (std::size_t index = 0; index < blueprint.groups.size(); ++index) {
    PlannedGroup& group = plan.groups.emplace_back(PlannedGroup{blueprint.group_names[index]});
    for (const std::size_t unit : blueprint.groups[index].units) {
      group.bytes += blueprint.payload(blueprint.units[unit], blueprint.units[unit].bytes());
      group.resident_bytes += blueprint.payload(blueprint.units[unit], chosen.resident[unit]);
    }
  }

  plan.compute = plan.predicted = plan.bound = Seconds(outlook.compute);
  if (plan.streamed_bytes > 0) {
    plan.link_bandwidth = outlook.bandwidth;
    plan.bound = std::max(plan.bound, Seconds(outlook.link_seconds(budget)));
    plan.predicted = std::max(plan.predicted,
                              Seconds(simulate(outlook.pass, chosen.resident, chosen.ring_bytes)));
  }
  plan.reason = explain(plan);
  return plan;
}

}  // namespace hoist::residency
