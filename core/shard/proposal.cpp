#include "shard/proposal.hpp"

#include <algorithm>

#include "residency/preparation.hpp"
#include "shard/balance.hpp"

namespace hoist::shard {

std::vector<std::shared_ptr<residency::Clone>> Proposal::models(const Request& request) const {
  std::vector<std::shared_ptr<residency::Clone>> clones;
  clones.reserve(shares.size());
  for (const auto& [index, checkpoint, options] : shares) {
    const Seat& seat = request.seats[index];
    const auto base = residency::Clone::make(
        std::make_shared<residency::Model>(
            request.blueprint(checkpoint, options, seat, Purpose::load), seat.venue),
        seat.device);
    clones.push_back(options.patches.empty() ? base : base->with_resolved(patches));
  }
  return clones;
}

SplitPlan Proposal::completed(const std::vector<Plan>& plans, std::size_t batches) const {
  SplitPlan whole = plan;
  whole.plans.resize(whole.stages.size());
  std::vector<Seconds> times;
  std::vector<Seconds> bounds;
  times.reserve(shares.size());
  bounds.reserve(shares.size());
  Seconds compute{};
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const Plan& own = whole.plans[shares[i].seat] = plans[i];
    StagePlan& stage = whole.stages[shares[i].seat];
    stage.bytes = own.model_bytes;
    stage.streamed_bytes = own.streamed_bytes;
    stage.compute = own.compute;
    stage.streaming = Seconds(
        own.streamed_bytes > 0 ? static_cast<double>(own.streamed_bytes) / own.link_bandwidth : 0);
    stage.time = std::max(own.predicted, stage.streaming + stage.handover);
    times.push_back(stage.time);
    bounds.push_back(own.bound);
    compute += own.compute;
  }

  if (whole.split == Split::data) {
    whole.predicted = replicas_time(times, batches);
    whole.bound = replicas_time(bounds, batches);
    return whole;
  }
  whole.predicted = static_cast<double>(batches) * std::ranges::max(times);
  whole.bound = static_cast<double>(batches) * std::ranges::max(bounds);
  if (whole.split == Split::pipeline) {
    whole.predicted = pipeline_time(whole.stages, batches);
    whole.bound = std::max(whole.bound, compute);
  }
  return whole;
}

SplitPlan foresee(const Request& request) {
  const Proposal proposal = propose(request);
  std::vector<Plan> plans;
  plans.reserve(proposal.shares.size());
  for (const auto& clone : proposal.models(request)) plans.push_back(residency::foresee(*clone));
  return proposal.completed(plans, request.split.micro_batches);
}

}  // namespace hoist::shard
