#include "residency/blueprint.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>
#include <utility>

#include "base/fail.hpp"
#include "hoist/text.hpp"
#include "residency/plan/planner.hpp"

namespace hoist::residency {
namespace {

std::uint64_t sum(const Layout& layout, std::uint64_t GroupLayout::* field) {
  std::uint64_t total = 0;
  for (const GroupLayout& group : layout.groups) total += group.*field;
  return total;
}

const GroupLayout& largest(const Layout& layout) {
  return *std::ranges::max_element(layout.groups, {}, &GroupLayout::footprint);
}

/// Rounded up, so that following the advice is enough.
std::string at_least(std::uint64_t bytes) {
  if (bytes >= mib) return fmt::format("{} MiB", (bytes + mib - 1) / mib);
  return bytes >= kib ? fmt::format("{} KiB", (bytes + kib - 1) / kib) : format_size(bytes);
}

void require_room(const GroupLayout& group, std::uint64_t budget, const Venue& venue) {
  if (group.footprint <= budget) return;
  std::string needs = format_size(group.footprint);
  std::string has = format_size(budget);
  if (needs == has) {
    needs = fmt::format("{} bytes", group.footprint);
    has = fmt::format("{} bytes", budget);
  }
  const bool has_own_limit = budget < venue.pool->room();
  const std::uint64_t taken = has_own_limit ? 0 : venue.pool->stats().reserved_bytes;
  fail(ErrorCode::budget_too_small, "{}: group \"{}\" needs {} but {}; raise {} to at least {}",
       venue.device().id(), printable(group.name), needs,
       taken == 0 ? fmt::format("the budget is {}", has)
                  : fmt::format("only {} of the budget is free", has),
       !has_own_limit && venue.pool->is_capped_by_host() ? "host.memory" : "the budget",
       at_least(taken + group.footprint));
}

bool device_can_widen(const Layout& layout, const Venue& venue) {
  if (venue.device().info().host_addressable || !venue.device().capabilities().convert) {
    return false;
  }
  std::set<std::pair<DType, DType>> pairs;
  for (const GroupLayout& group : layout.groups) {
    for (const Part& part : group.parts) {
      for (const transfer::Segment& segment : part.held->segments()) {
        const DType stored = segment.tensor->dtype;
        if (bits_of(stored) < bits_of(segment.dtype)) pairs.emplace(stored, segment.dtype);
      }
    }
  }
  try {
    for (const auto& [from, to] : pairs) venue.device().prepare_conversion(from, to);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device_lost) throw;
    venue.log(LogLevel::info, "{}; converting on the host", error.what());
    return false;
  }
  return !pairs.empty();
}

/// Scratch comes out of the budget. It never makes a model stream that would have fitted, and
/// takes a sixteenth at most of what one that streams has to spare.
std::uint64_t choose_scratch_share(const Layout& layout, std::uint64_t budget, const Venue& venue) {
  if (!device_can_widen(layout, venue)) return 0;
  constexpr std::uint64_t page = 4 * kib;
  const std::uint64_t whole = sum(layout, &GroupLayout::footprint);
  const std::uint64_t spare =
      whole <= budget ? budget - whole : (budget - largest(layout).footprint) / 16;
  const std::uint64_t wanted =
      std::min(venue.transfers->chunk_bytes(), (largest(layout).footprint / page + 1) * page);
  const std::uint64_t room = std::min(spare, venue.device().info().max_allocation_bytes);
  const std::uint64_t share = std::min(wanted, room / venue.transfer_streams / page * page);
  return share >= wanted / 16 ? share : 0;  // smaller chunks cost more than they save
}

/// Times real loads of the start of the largest group. The first also touches the pages.
double measure_link(const Layout& layout, bool narrow, std::uint64_t budget, const Venue& venue) {
  const Part& part = largest(layout).parts.front();
  const auto& image = narrow && part.narrow ? part.narrow : part.held;
  const std::uint64_t most = std::min(budget, 32 * mib);
  const Buffer probe = venue.pool->allocate(std::min(image->bytes(), most));
  Seconds best = Seconds::max();
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    venue.transfers->load(image, probe, {}).wait();
    best = std::min<Seconds>(best, std::chrono::steady_clock::now() - start);
  }
  return static_cast<double>(probe.bytes()) / best.count();
}

Pass describe_pass(const Layout& layout, std::uint64_t GroupLayout::* on_wire, double bandwidth,
                   Seconds compute) {
  Pass pass{.groups = {}, .steps = {}, .alignment = layout.alignment};
  for (const GroupLayout& group : layout.groups) {
    const auto bytes = static_cast<double>(group.*on_wire);
    pass.groups.push_back({group.footprint, bandwidth > 0 ? bytes / bandwidth : 0});
  }
  double used = 0;
  for (const std::size_t group : layout.order) {
    used += static_cast<double>(layout.groups[group].bytes);
  }
  for (const std::size_t group : layout.order) {
    const double share = used > 0 ? static_cast<double>(layout.groups[group].bytes) / used : 0;
    pass.steps.push_back({group, share * compute.count()});
  }
  return pass;
}

std::string explain(const Plan& plan) {
  const auto streamed = std::ranges::count(plan.groups, false, &PlannedGroup::resident);
  if (streamed == 0) return "the model fits the budget, so all of it stays on the device";
  return fmt::format(
      "the model is {} over the budget, so {} of {} groups are {}",
      format_size(plan.model_bytes - std::min(plan.model_bytes, plan.budget_bytes)), streamed,
      plan.groups.size(),
      plan.ring_bytes > 0
          ? fmt::format("streamed through a ring of {}", format_size(plan.ring_bytes))
          : "loaded on use, being larger than the device's largest allocation");
}

void adopt(const PassPlan& chosen, const Layout& layout, Plan& plan) {
  plan.ring_bytes = chosen.ring_bytes;
  for (std::size_t i = 0; i < layout.groups.size(); ++i) {
    const GroupLayout& group = layout.groups[i];
    const bool resident = chosen.resident[i] == group.footprint;
    plan.groups.push_back({group.name, group.bytes, resident});
    (resident ? plan.resident_bytes : plan.streamed_bytes) += group.bytes;
  }
  plan.reason = explain(plan);
}

}  // namespace

Blueprint draw_blueprint(const Checkpoint& checkpoint, const ModelOptions& options,
                         const Venue& venue) {
  const Seconds compute = options.compute_time.value_or(Seconds{});
  if (!std::isfinite(compute.count()) || compute < Seconds{}) {
    fail(ErrorCode::invalid_argument, "the compute time cannot be {} seconds", compute.count());
  }
  const backend::Description& device = venue.device().description();
  Blueprint blueprint{Layout(checkpoint, options, device.info), {}, 0};
  auto& [layout, plan, scratch_share] = blueprint;
  plan.model_bytes = sum(layout, &GroupLayout::bytes);
  plan.budget_bytes = std::min(venue.pool->room(), options.memory.value_or(UINT64_MAX));
  if (!layout.groups.empty()) require_room(largest(layout), plan.budget_bytes, venue);

  scratch_share = choose_scratch_share(layout, plan.budget_bytes, venue);
  const auto on_wire = scratch_share > 0 ? &GroupLayout::narrow_bytes : &GroupLayout::bytes;
  Seconds link_time{};
  if (sum(layout, &GroupLayout::footprint) > plan.budget_bytes) {
    plan.link_bandwidth = device.link_bandwidth > 0
                              ? device.link_bandwidth
                              : measure_link(layout, scratch_share > 0, plan.budget_bytes, venue);
    const double over =
        1 - static_cast<double>(plan.budget_bytes) / static_cast<double>(plan.model_bytes);
    link_time = Seconds(std::max(over, 0.0) * static_cast<double>(sum(layout, on_wire)) /
                        plan.link_bandwidth);
  }
  plan.bound = std::max(compute, link_time);

  // Without a compute time, plan for the hardest case: compute and link in balance.
  const auto pass_taking = [&](Seconds time) {
    Pass pass = describe_pass(blueprint.layout, on_wire, blueprint.plan.link_bandwidth, time);
    pass.overlaps = device.info.overlaps_copies && options.prefetch;
    return pass;
  };
  const PassPlan chosen = plan_pass(pass_taking(options.compute_time.value_or(link_time)),
                                    {plan.budget_bytes - scratch_share * venue.transfer_streams,
                                     device.info.max_allocation_bytes});
  plan.predicted = std::max(
      compute, Seconds(simulate(pass_taking(compute), chosen.resident, chosen.ring_bytes)));
  adopt(chosen, layout, plan);
  return blueprint;
}

}  // namespace hoist::residency
