#include "shard/ensemble.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/thread_role.hpp"
#include "ops/operands.hpp"
#include "residency/preparation.hpp"
#include "shard/balance.hpp"
#include "shard/scatter.hpp"

namespace hoist {
namespace shard {

Ensemble::Ensemble(const Request& request)
    : host_(request.seats.front().facilities().host),
      activation_bytes_(request.split.activation_bytes),
      batches_(request.split.micro_batches),
      proposal_(propose(request)) {
  if (proposal_.plan.split == Split::data) share_one_reading();
  const auto clones = proposal_.models(request);
  std::vector<const residency::Clone*> all;
  all.reserve(clones.size());
  for (const auto& clone : clones) {
    const std::size_t seat = proposal_.shares[all.size()].seat;
    add_station(request.seats[seat], clone, proposal_.plan.stages[seat].steps);
    all.push_back(clone.get());
  }
  residency::prepare(all, std::nullopt, false, request.options.on_progress);
}

/// Replicas load from one copy in host memory, in place of a host tier each, if there is room.
void Ensemble::share_one_reading() {
  const Checkpoint file = proposal_.shares.front().checkpoint;
  if (proposal_.shares.size() < 2 || file.files().empty()) return;
  std::uint64_t bytes = 0;
  for (const TensorInfo& tensor : file.tensors()) bytes += tensor.bytes;
  const std::optional<std::uint64_t> limit = proposal_.shares.front().options.host_memory;
  if (bytes > std::min(limit.value_or(UINT64_MAX), host_.pool->room() / 2)) return;
  reading_ = host_.weights->take(bytes);
  if (!reading_) return;

  const Checkpoint loaded = file.load();
  for (Share& share : proposal_.shares) share.checkpoint = loaded;
  proposal_.plan.reason += "; the file is read once, into host memory";
}

void Ensemble::add_station(const Seat& seat, std::shared_ptr<residency::Clone> clone,
                           Interval steps) {
  const auto order = std::span(proposal_.plan.order).subspan(steps.first, steps.count);
  stages_.push_back({stages_.size(), Access::make<Model>(std::move(clone)), steps,
                     std::vector(order.begin(), order.end())});
  Station& station = stations_.emplace_back(Station{stages_.back(), &seat.facilities().device()});
  if (activation_bytes_ == 0 || proposal_.features) return;
  for (auto* buffers : {&station.inputs, &station.outputs}) {
    for (Buffer& buffer : *buffers) {
      buffer = seat.facilities().pool->allocate(seat.buffer_pitch(activation_bytes_));
    }
  }
}

SplitPlan Ensemble::plan() const {
  std::vector<Plan> plans;
  plans.reserve(stages_.size());
  for (const Stage& stage : stages_) plans.push_back(stage.model.plan());
  return proposal_.completed(plans, batches_);
}

void Ensemble::run(const std::function<void(const Turn&)>& issue, const RunOptions& options) {
  const std::uint64_t bytes = options.activation_bytes.value_or(activation_bytes_);
  if (!issue) fail(ErrorCode::invalid_argument, "a run needs a function, not an empty one");
  if (proposal_.plan.split == Split::tensor) {
    fail(ErrorCode::invalid_argument,
         "the stages of a tensor split take no turns; lease from each, and gather their results");
  }
  if (bytes > activation_bytes_) {
    fail(ErrorCode::invalid_argument,
         "a micro-batch has {} bytes of activations, but the model was loaded for {}", bytes,
         activation_bytes_);
  }
  if (bytes == 0 && (options.feed || options.drain)) {
    fail(ErrorCode::invalid_argument, "there are no activations to feed or drain; give their size");
  }
  if (ThreadRole::served() != nullptr) {
    fail(ErrorCode::invalid_argument,
         "an operation cannot run a split model, whose stages may be waiting for that operation");
  }

  const std::lock_guard turn(run_mutex_);
  Relay relay(*host_.transfers, stations_, issue, options, bytes);
  if (proposal_.plan.split == Split::pipeline) {
    return relay.run([&] { return Interval{0, stations_.size()}; });
  }
  // By the times that the devices have shown, once they have.
  std::vector<Seconds> times;
  times.reserve(stages_.size());
  for (const Stage& stage : stages_) times.push_back(stage.model.plan().predicted);
  Dealer dealer(std::move(times));
  relay.run([&] { return Interval{dealer.next(), 1}; });
}

const Features& Ensemble::features() const {
  if (!proposal_.features) {
    fail(ErrorCode::invalid_argument, "a {} split cuts no tensor", name_of(proposal_.plan.split));
  }
  return *proposal_.features;
}

Operation Ensemble::gather(const std::vector<Tensor>& results,
                           const std::vector<TensorView>& wholes) const {
  std::ignore = this->features();
  if (results.size() != stages_.size()) {
    fail(ErrorCode::invalid_argument, "there are {} results for {} stages", results.size(),
         stages_.size());
  }
  schedule::Scheduler& scheduler = host_.transfers->scheduler();
  OperationOptions behind_streams;
  for (const Stage& stage : stages_) {
    behind_streams.after.push_back(scheduler.record(Access::stream(stage.model.device().stream())));
  }
  std::vector<NamedTensors> pieces;
  std::vector<Interval> runs;
  pieces.reserve(results.size());
  runs.reserve(results.size());
  std::uint64_t features = 0;
  for (const Tensor& result : results) {
    pieces.push_back({{"", result}});
    runs.push_back({features, result.shape().empty() ? 0 : result.shape().back()});
    features += runs.back().count;
  }
  std::vector<ShardPlan> plans;
  plans.reserve(wholes.size());
  for (const TensorView& whole : wholes) {
    if (whole.shape().empty() || whole.shape().back() != features) {
      fail(ErrorCode::invalid_argument, "cannot gather {} features into {}", features,
           format_shape(whole.shape()));
    }
    const ShardPlan plan{whole.shape(), ShardBy::feature, whole.shape().size() - 1, runs};
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Tensor& result = results[i];
      const Shape shape = plan.shape_of(i);
      if (result.dtype() != whole.dtype() || result.shape() != shape || result.is_transposed()) {
        fail(ErrorCode::invalid_argument, "cannot gather result {}, which is {}: it must be {} {}",
             i, ops::describe(result), name_of(whole.dtype()), format_shape(shape));
      }
    }
    plans.push_back(plan);
  }
  std::vector<Operation> joins;
  joins.reserve(wholes.size());
  for (std::size_t i = 0; i < wholes.size(); ++i) {
    joins.push_back(
        shard::gather(*host_.transfers, plans[i], pieces, Whole(wholes[i]), behind_streams));
  }
  return scheduler.barrier(joins);
}

}  // namespace shard

std::span<const Stage> SplitModel::stages() const noexcept { return ensemble_->stages(); }

SplitPlan SplitModel::plan() const { return ensemble_->plan(); }

void SplitModel::run(const std::function<void(const Turn&)>& issue,
                     const RunOptions& options) const {
  ensemble_->run(issue, options);
}

std::span<const Interval> SplitModel::features_of(std::string_view tensor) const {
  return ensemble_->features().of(tensor);
}

Operation SplitModel::gather(const std::vector<Tensor>& results,
                             const std::vector<TensorView>& wholes) const {
  return ensemble_->gather(results, wholes);
}

}  // namespace hoist
