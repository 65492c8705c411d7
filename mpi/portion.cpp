// A pipeline over all ranks: its plan, and one rank's part in running it.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <iterator>
#include <numeric>
#include <ranges>
#include <utility>

#include "refuse.hpp"
#include "state.hpp"

namespace hoist::mpi {
namespace {

/// DeviceCosts, as they travel.
struct Offer {
  std::array<char, 64> name{};
  std::uint64_t budget_bytes = 0;
  Seconds compute{};
  double weight_bandwidth = 0;
  bool overlaps_copies = true;
  Seconds activation_latency{};
  double activation_bandwidth = 0;
  std::uint64_t max_allocation_bytes = 0;
};

/// StagePlan, as it travels.
struct Verdict {
  Interval steps;
  std::uint64_t bytes = 0;
  std::uint64_t streamed_bytes = 0;
  std::array<Seconds, 4> times{};
};

TensorView as_view(const Buffer& buffer) { return {buffer, DType::u8, {buffer.bytes()}}; }

/// What the ranks must agree on for one cut to serve them all.
void require_same_pass(const Job& job, const Workload& workload, const SplitOptions& split) {
  std::string groups;
  for (const Workload::Step& step : workload.steps) groups += step.group + '\n';
  if (job.exchange(job.rank() == 0 ? groups : "").front() != groups) {
    refuse(ErrorCode::invalid_argument, "the {} steps of its pass are not those of rank 0",
           workload.steps.size());
  }
  const std::uint64_t first = exchange_records(job, std::vector{split.activation_bytes})[0].at(0);
  if (first != split.activation_bytes) {
    refuse(ErrorCode::invalid_argument,
           "its activations take {} bytes, but those of rank 0 take {}", split.activation_bytes,
           first);
  }
}

/// Settles an automatic dtype among the devices of all ranks.
ModelOptions with_one_dtype(const Job& job, const Runtime& runtime, const Checkpoint& checkpoint,
                            const std::vector<Device>& devices, ModelOptions options) {
  std::vector<std::optional<DType>> own;
  own.reserve(devices.size());
  for (const Device& device : devices) {
    own.push_back(runtime.choose(checkpoint, device, options).dtype);
  }
  std::vector<std::optional<DType>> all;
  std::ranges::copy(exchange_records(job, own) | std::views::join, std::back_inserter(all));
  if (std::exchange(options.auto_dtype, false)) options.dtype = common_dtype(all);
  return options;
}

/// How long activations take from the last device of the rank before to the first of this one: half
/// of the quickest of three round trips. The pairs take turns.
Seconds time_handover(const Job& job, const std::vector<Device>& devices, std::uint64_t bytes) {
  constexpr int trips = 3;
  const std::uint64_t probe = std::min(bytes, 4 * mib);
  Seconds quickest = job.rank() > 0 ? Seconds::max() : Seconds{};
  for (int trip = 0; trip < trips && job.rank() > 0; ++trip) {
    const TensorView ball = as_view(devices.front().allocate(probe));
    const auto start = std::chrono::steady_clock::now();
    const Operation there = job.send(devices.front(), ball, job.rank() - 1);
    job.receive(devices.front(), ball, job.rank() - 1).wait();
    quickest = std::min<Seconds>(quickest, std::chrono::steady_clock::now() - start);
    there.wait();
  }
  for (int trip = 0; trip < trips && job.rank() + 1 < job.ranks(); ++trip) {
    const TensorView ball = as_view(devices.back().allocate(probe));
    job.receive(devices.back(), ball, job.rank() + 1);
    job.send(devices.back(), ball, job.rank() + 1).wait();
  }
  return quickest / 2 * static_cast<double>(bytes) / static_cast<double>(probe);
}

/// The devices of all ranks, and in `stages` whose each is.
std::vector<DeviceCosts> pool_costs(const Job& job, const std::vector<DeviceCosts>& own,
                                    std::vector<RankedStage>& stages) {
  std::vector<Offer> offers;
  offers.reserve(own.size());
  for (const DeviceCosts& device : own) {
    offers.push_back({{},
                      device.budget_bytes,
                      device.compute,
                      device.weight_bandwidth,
                      device.overlaps_copies,
                      device.activation_latency,
                      device.activation_bandwidth,
                      device.max_allocation_bytes});
    device.name.copy(offers.back().name.data(), offers.back().name.size() - 1);
  }
  std::vector<DeviceCosts> all;
  for (int rank = 0; const std::vector<Offer>& given : exchange_records(job, offers)) {
    for (const Offer& offer : given) {
      stages.push_back({rank, {offer.name.data()}});
      all.push_back({fmt::format("{} of rank {}", offer.name.data(), rank), offer.budget_bytes,
                     offer.compute, offer.weight_bandwidth, offer.overlaps_copies,
                     offer.activation_latency, offer.activation_bandwidth,
                     offer.max_allocation_bytes});
    }
    ++rank;
  }
  return all;
}

/// Rank 0 plans for all, since another's devices may hold the same weights in other sizes.
void agree_on_cut(const Job& job, const Workload& workload, const std::vector<DeviceCosts>& devices,
                  const std::vector<Interval>& cut, std::vector<RankedStage>& stages) {
  std::vector<Verdict> verdicts;
  if (job.rank() == 0) {
    for (const StagePlan& plan :
         cut.empty() ? plan_stages(workload, devices) : assess_stages(workload, devices, cut)) {
      verdicts.push_back({plan.steps,
                          plan.bytes,
                          plan.streamed_bytes,
                          {plan.compute, plan.streaming, plan.handover, plan.time}});
    }
  }
  verdicts = exchange_records(job, verdicts).front();
  std::uint64_t steps = 0;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const auto& [run, bytes, streamed, times] = verdicts.at(i);
    StagePlan& plan = stages[i].plan;
    plan = {plan.device, run, bytes, streamed, times[0], times[1], times[2], times[3]};
    steps += run.count;
  }
  if (steps != workload.steps.size()) {
    refuse(ErrorCode::invalid_argument, "the cut has {} of the pass's {} steps", steps,
           workload.steps.size());
  }
}

void find_neighbours(Portion& portion, int own) {
  std::vector<int> busy;
  for (const auto& [rank, plan] : portion.stages) {
    if (plan.steps.count > 0 && (busy.empty() || busy.back() != rank)) busy.push_back(rank);
  }
  portion.first = busy.at(0);
  portion.last = busy.back();
  const auto place = std::ranges::find(busy, own);
  if (place == busy.end()) return;
  if (own != portion.first) portion.previous = *std::prev(place);
  if (own != portion.last) portion.next = *std::next(place);
}

/// A message takes its host memory when it is submitted, and a run submits far ahead. So each of
/// these first waits for the one that is `depth` before it.
RunOptions::Move paced(std::size_t depth, std::function<Operation(const TensorView&)> message) {
  return [depth, message = std::move(message), latest = std::deque<Operation>()](
             std::size_t /*batch*/, const Buffer& buffer) mutable {
    if (latest.size() == depth) {
      latest.front().wait();
      latest.pop_front();
    }
    return latest.emplace_back(message(as_view(buffer)));
  };
}

/// A run would wait for its messages before it threw, and they for the news.
template <class Result, class... Arguments>
std::function<Result(Arguments...)> watched(Mailbox& mailbox,
                                            std::function<Result(Arguments...)> function) {
  if (!function) return nullptr;
  return [&mailbox, function = std::move(function)](Arguments... arguments) {
    try {
      return function(arguments...);
    } catch (...) {
      mailbox.fail(std::current_exception());
      throw;
    }
  };
}

}  // namespace

Portion Job::load(const Checkpoint& checkpoint, const std::vector<Device>& devices,
                  const ModelOptions& options, const SplitOptions& split) const {
  if (devices.empty()) refuse(ErrorCode::invalid_argument, "every rank needs a device");
  if (split.split == Split::data || split.split == Split::tensor) {
    refuse(ErrorCode::unsupported, "ranks form a pipeline; a {} split stays within one rank",
           name_of(*split.split));
  }
  require_same(checkpoint);
  const Runtime& runtime = *state_->runtime;
  SplitOptions own = split;
  own.split = Split::pipeline;
  own.cut.clear();
  const ModelOptions settled = with_one_dtype(*this, runtime, checkpoint, devices, options);
  const Workload workload = runtime.workload(checkpoint, devices.front(), settled, own);
  require_same_pass(*this, workload, split);

  std::vector<DeviceCosts> costs = runtime.costs(checkpoint, devices, settled, own);
  if (split.activation_bytes > 0) {
    costs.front().activation_latency = time_handover(*this, devices, split.activation_bytes);
    costs.front().activation_bandwidth = 0;
  }
  Portion portion;
  portion.model_bytes = std::reduce(workload.weights.begin(), workload.weights.end());
  agree_on_cut(*this, workload, pool_costs(*this, costs, portion.stages), split.cut,
               portion.stages);
  find_neighbours(portion, rank());

  for (const auto& [owner, plan] : portion.stages) {
    if (owner == rank()) own.cut.push_back(plan.steps);
  }
  if (std::ranges::any_of(own.cut, [](Interval steps) { return steps.count > 0; })) {
    portion.model = runtime.load_split(checkpoint, devices, settled, own);
  }
  return portion;
}

void Job::run(const Portion& portion, const std::function<void(const Turn&)>& issue,
              RunOptions options) const try {
  if (!portion.model) return;
  const std::span<const Stage> stages = portion.model->stages();
  // One micro-batch for each stage, one that arrives and one that leaves.
  const std::size_t depth = stages.size() + 2;
  if (portion.previous) {
    options.feed = paced(depth, [&, from = *portion.previous](const TensorView& input) {
      return receive(stages.front().model.device(), input, from);
    });
  }
  if (portion.next) {
    options.drain = paced(depth, [&, to = *portion.next](const TensorView& output) {
      return send(stages.back().model.device(), output, to);
    });
  }
  Mailbox& mailbox = *state_->mailbox;
  options.feed = watched(mailbox, std::move(options.feed));
  options.drain = watched(mailbox, std::move(options.drain));
  portion.model->run(watched(mailbox, issue), options);
} catch (...) {
  state_->mailbox->fail(std::current_exception());
  throw;
}

}  // namespace hoist::mpi
