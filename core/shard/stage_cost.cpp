#include "shard/stage_cost.hpp"

#include <algorithm>
#include <utility>

namespace hoist::shard {

Run::Run(const Workload& workload, Interval steps)
    : workload_(&workload), counted_in_(workload.weights.size()), steps_{steps.first, 0} {
  for (const Workload::Step& step : workload.steps) whole_work_ += step.work;
  while (steps_.count < steps.count) extend();
}

void Run::restart(std::uint64_t first) noexcept {
  ++restarts_;
  steps_ = {first, 0};
  bytes_ = largest_ = largest_tensor_ = workspace_ = 0;
  work_ = 0;
}

void Run::extend() noexcept {
  const Workload::Step& step = workload_->steps[steps_.first + steps_.count++];
  std::uint64_t own = 0;
  for (const std::size_t weight : step.weights) {
    own += workload_->weights[weight];
    if (std::exchange(counted_in_[weight], restarts_) != restarts_) {
      bytes_ += workload_->weights[weight];
    }
  }
  largest_ = std::max(largest_, own);
  largest_tensor_ = std::max(largest_tensor_, step.largest_tensor_bytes);
  workspace_ = std::max(workspace_, step.workspace_bytes);
  work_ +=
      whole_work_ > 0 ? step.work / whole_work_ : 1 / static_cast<double>(workload_->steps.size());
}

std::uint64_t Run::need(const DeviceCosts& device) const noexcept {
  return workspace_ + (device.weight_bandwidth > 0 ? largest_ : bytes_);
}

// A stage that streams gives two steps' worth of its room to a ring, which is what lets it load one
// while it runs the other. Activations arrive by the same link as weights.
StagePlan Run::on(const DeviceCosts& device) const {
  StagePlan stage{
      .device = {}, .steps = steps_, .bytes = bytes_, .compute = device.compute * work_};
  bool overlaps = device.overlaps_copies;
  if (const std::uint64_t room = device.budget_bytes - workspace_; bytes_ > room) {
    stage.streamed_bytes = bytes_ - room + std::min(room, (overlaps ? 2 : 1) * largest_);
    overlaps = overlaps && room / 2 >= largest_;
    stage.streaming = Seconds(static_cast<double>(stage.streamed_bytes) / device.weight_bandwidth);
  }
  if (steps_.first > 0 && steps_.count > 0 && device.compute > Seconds{}) {
    stage.handover = device.activation_latency;
    if (device.activation_bandwidth > 0) {
      stage.handover +=
          Seconds(static_cast<double>(workload_->activation_bytes) / device.activation_bandwidth);
    }
  }
  const Seconds link = stage.streaming + stage.handover;
  stage.time = overlaps ? std::max(stage.compute, link) : stage.compute + link;
  return stage;
}

}  // namespace hoist::shard
