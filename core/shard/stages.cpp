#include "shard/stages.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "shard/stage_cost.hpp"

namespace hoist {
namespace shard {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
/// Stands for an unknown compute time. It evens a cut out, but never at the price of streaming.
constexpr Seconds token_compute{1e-6};

bool is_amount(double value) { return std::isfinite(value) && value >= 0; }

void validate(const Workload& workload) {
  for (const Workload::Step& step : workload.steps) {
    if (!is_amount(step.work)) {
      fail(ErrorCode::invalid_argument, "the work of step {} cannot be {}", quote(step.group),
           step.work);
    }
    for (const std::size_t weight : step.weights) {
      if (weight < workload.weights.size()) continue;
      fail(ErrorCode::invalid_argument, "step {} reads weight {}, but there are {}",
           quote(step.group), weight, workload.weights.size());
    }
  }
}

void validate(std::span<const Candidate> devices) {
  if (devices.empty()) fail(ErrorCode::invalid_argument, "a split needs at least one device");
  const bool knows_compute = devices.front().costs.compute > Seconds{};
  for (const auto& [workload, costs] : devices) {
    validate(*workload);
    if (!is_amount(costs.compute.count()) || !is_amount(costs.activation_latency.count()) ||
        !is_amount(costs.weight_bandwidth) || !is_amount(costs.activation_bandwidth)) {
      fail(ErrorCode::invalid_argument, "{}: times and bandwidths must be finite and not negative",
           printable(costs.name));
    }
    if ((costs.compute > Seconds{}) != knows_compute) {
      fail(ErrorCode::invalid_argument, "{}: give a compute time for every device, or for none",
           printable(costs.name));
    }
  }
}

struct Cut {
  std::vector<Interval> runs;
  double cost = never;
};

/// The cut whose stages' costs `join` to the least, among those where none is above `limit`. A
/// stage costs no less for having more steps. Of equals, the earlier devices get more.
Cut cheapest(std::span<const Candidate> devices, double limit, const auto& cost, const auto& join) {
  const std::size_t steps = devices.front().workload->steps.size();
  std::vector<double> before(steps + 1, never);  // of so many steps on the devices so far
  before[0] = 0;
  std::vector firsts(devices.size(), std::vector<std::size_t>(steps + 1));

  for (std::size_t device = 0; device < devices.size(); ++device) {
    std::vector<double> after(steps + 1, never);
    Run run(*devices[device].workload);
    for (std::size_t first = 0; first <= steps; ++first) {
      if (before[first] == never) continue;
      run.restart(first);
      double own = 0;
      for (std::size_t end = first; own <= limit && own < never; ++end) {
        if (const double total = join(before[first], own); total <= after[end]) {
          after[end] = total;
          firsts[device][end] = first;
        }
        if (end == steps) break;
        run.extend();
        own = cost(run, devices[device].costs);
      }
    }
    before = std::move(after);
  }

  Cut cut{std::vector<Interval>(devices.size()), before[steps]};
  for (std::size_t device = devices.size(), end = steps; device-- > 0;) {
    cut.runs[device] = {firsts[device][end], end - firsts[device][end]};
    end = firsts[device][end];
  }
  return cut;
}

/// The cut whose costliest stage costs least, and then the most even of those.
Cut most_even(std::span<const Candidate> devices, const auto& cost) {
  // Any one cut bounds the search, which then looks only at stages of about the right length.
  const std::size_t steps = devices.front().workload->steps.size();
  double limit = 0;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const std::size_t first = i * steps / devices.size();
    const Run run(*devices[i].workload, {first, (i + 1) * steps / devices.size() - first});
    limit = std::max(limit, cost(run, devices[i].costs));
  }
  limit = cheapest(devices, limit, cost, std::ranges::max).cost;
  const auto add_square = [](double sum, double own) { return sum + own * own; };
  return {cheapest(devices, limit, cost, add_square).runs, limit};
}

std::uint64_t shortfall(const Run& run, const DeviceCosts& device) {
  return std::max(excess(run.need(device), device.budget_bytes),
                  excess(run.largest_tensor(), device.max_allocation_bytes));
}

/// `context` says why this is the run.
[[noreturn]] void refuse_run(const Candidate& device, const Run& run, std::string_view context) {
  const auto& [workload, costs] = device;
  const auto [first, count] = run.steps();
  std::string share = quote(workload->steps[first].group);
  if (count > 1) share += " to " + quote(workload->steps[first + count - 1].group);
  const std::uint64_t missing = shortfall(run, costs);
  if (run.largest_tensor() > costs.max_allocation_bytes) {
    fail(ErrorCode::unsupported,
         "{}: its share, {}, has a tensor of {} but the device's largest allocation is {}{}",
         printable(costs.name), share, format_size(run.largest_tensor()),
         format_size(costs.max_allocation_bytes), context);
  }
  fail(ErrorCode::budget_too_small,
       "{}: its share, {}, needs {} {} but the budget leaves {}{}; it is {} short ({} bytes)",
       printable(costs.name), share, format_size(run.need(costs)),
       costs.weight_bandwidth > 0 ? "for its largest group" : "to be wholly resident",
       format_size(costs.budget_bytes), context, format_size(missing), missing);
}

std::vector<Candidate> candidates_of(const Workload& workload,
                                     std::span<const DeviceCosts> devices) {
  std::vector<Candidate> candidates;
  candidates.reserve(devices.size());
  for (const DeviceCosts& costs : devices) candidates.push_back({&workload, costs});
  return candidates;
}

}  // namespace

double headroom(const Candidate& device) {
  const auto times = [](std::uint64_t room, std::uint64_t bytes) {
    return static_cast<double>(std::max<std::uint64_t>(room, 1)) /
           static_cast<double>(std::max<std::uint64_t>(bytes, 1));
  };
  const Run all(*device.workload, {0, device.workload->steps.size()});
  return std::min(times(device.costs.budget_bytes, all.need(device.costs)),
                  times(device.costs.max_allocation_bytes, all.largest_tensor()));
}

void require_some_cut(std::span<const Candidate> devices) {
  validate(devices);
  const auto missing = [](const Run& run, const DeviceCosts& costs) {
    return static_cast<double>(shortfall(run, costs));
  };
  if (std::ranges::any_of(devices, [](const auto& device) { return headroom(device) > 1; })) return;
  const Cut closest = most_even(devices, missing);
  if (closest.cost == 0) return;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const Run run(*devices[i].workload, closest.runs[i]);
    if (missing(run, devices[i].costs) < closest.cost) continue;
    refuse_run(devices[i], run, devices.size() > 1 ? ", and no cut comes closer" : "");
  }
}

std::vector<Interval> choose_cut(std::span<const Candidate> devices) {
  require_some_cut(devices);
  std::vector<Candidate> assumed(devices.begin(), devices.end());
  for (auto& [workload, costs] : assumed) {
    if (costs.compute > Seconds{}) continue;
    costs.compute = token_compute;
    costs.activation_latency = {};
    costs.activation_bandwidth = 0;
  }
  const auto time = [](const Run& run, const DeviceCosts& costs) {
    return shortfall(run, costs) > 0 ? never : run.on(costs).time.count();
  };
  return most_even(assumed, time).runs;
}

std::vector<StagePlan> assess_cut(std::span<const Candidate> devices,
                                  std::span<const Interval> cut) {
  validate(devices);
  if (cut.size() != devices.size()) {
    fail(ErrorCode::invalid_argument, "the cut has {} stages for {} devices", cut.size(),
         devices.size());
  }
  const std::size_t steps = devices.front().workload->steps.size();
  std::vector<StagePlan> stages;
  stages.reserve(cut.size());
  std::optional<std::uint64_t> next;
  for (std::size_t i = 0; i < cut.size(); ++i) {
    const auto [first, count] = cut[i];
    if (count > 0 && (first > steps || count > steps - first || first != next.value_or(first))) {
      fail(ErrorCode::invalid_argument,
           "{}: cannot have {} steps from step {} on; stages follow one another, in a pass of {}",
           printable(devices[i].costs.name), count, first, steps);
    }
    if (count > 0) next = first + count;
    const Run run(*devices[i].workload, cut[i]);
    if (shortfall(run, devices[i].costs) > 0) refuse_run(devices[i], run, "");
    stages.emplace_back(run.on(devices[i].costs)).device = devices[i].costs.name;
  }
  return stages;
}

}  // namespace shard

std::vector<StagePlan> plan_stages(const Workload& workload, std::span<const DeviceCosts> devices) {
  const std::vector<shard::Candidate> candidates = shard::candidates_of(workload, devices);
  return shard::assess_cut(candidates, shard::choose_cut(candidates));
}

std::vector<StagePlan> assess_stages(const Workload& workload, std::span<const DeviceCosts> devices,
                                     std::span<const Interval> cut) {
  return shard::assess_cut(shard::candidates_of(workload, devices), cut);
}

// The first micro-batch meets every stage in turn, and the others follow at the slowest one's pace.
Seconds pipeline_time(std::span<const StagePlan> stages, std::size_t micro_batches) {
  if (micro_batches == 0) return {};
  Seconds first{};
  Seconds slowest{};
  for (const StagePlan& stage : stages) {
    first += std::max(stage.time, stage.handover + stage.compute);
    slowest = std::max(slowest, stage.time);
  }
  return first + static_cast<double>(micro_batches - 1) * slowest;
}

}  // namespace hoist
