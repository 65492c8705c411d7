// From a request to a proposal: surveys the devices, and asks the pure planners.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "shard/balance.hpp"
#include "shard/proposal.hpp"

namespace hoist::shard {
namespace {

class Proposer {
 public:
  explicit Proposer(const Request& request)
      : request_(request), survey_(request), whole_(survey_.whole()) {
    proposal_.plan.model_bytes = whole_.model_bytes;
    for (const std::size_t group : whole_.order) order().push_back(whole_.group_names[group]);
  }

  Proposal propose() && {
    const Split split = request_.split.split.value_or(Split::automatic);
    survey_.require_room_for_buffers(split == Split::data || split == Split::tensor);
    if (!request_.split.cut.empty()) {
      if (split == Split::data || split == Split::tensor) {
        fail(ErrorCode::invalid_argument, "a cut is for a pipeline, not for a {} split",
             name_of(split));
      }
      given_pipeline();
    } else if (split == Split::data) {
      replicas("");
    } else if (split == Split::tensor) {
      shards();
    } else {
      best_pipeline(split == Split::automatic);
    }
    if (!request_.options.patches.empty()) match_patches();
    return std::move(proposal_);
  }

 private:
  std::vector<std::string>& order() { return proposal_.plan.order; }
  [[nodiscard]] std::size_t seats() const { return request_.seats.size(); }
  [[nodiscard]] Interval all_steps() const { return {0, whole_.order.size()}; }
  [[nodiscard]] StagePlan alone(const Candidate& device) const {
    const Interval steps = all_steps();
    return assess_cut({&device, 1}, {&steps, 1}).front();
  }

  /// The next device's.
  void add(const StagePlan& stage, const Checkpoint& checkpoint, ModelOptions options) {
    const std::size_t seat = proposal_.plan.stages.size();
    proposal_.plan.stages.push_back(stage);
    const bool is_home_of_empty_model = seat == 0 && whole_.order.empty();
    if (stage.steps.count == 0 && !is_home_of_empty_model) return;
    if (options.compute_time || stage.compute > Seconds{}) options.compute_time = stage.compute;
    options.on_progress = nullptr;
    options.memory = request_.memory_on(seat);
    if (request_.split.activation_bytes > 0) {
      options.memory = survey_.candidates()[seat].costs.budget_bytes;
    }
    proposal_.shares.push_back({seat, checkpoint, std::move(options)});
  }

  /// A patch on one name of a tied weight changes it under the others too, in whichever stage.
  void match_patches() {
    proposal_.patches = residency::match_and_warn(whole_, request_.options.patches,
                                                  request_.seats.front().facilities().host.log);
    auto& by_name = proposal_.patches.tensors;
    std::map<std::size_t, std::vector<std::string_view>> names;
    for (const residency::GroupLayout& group : whole_.groups) {
      for (const residency::Member& member : group.members) {
        if (member.piece == 0) names[member.asset].push_back(member.name);
      }
    }
    for (const auto& [asset, tied] : names) {
      const auto patched =
          std::ranges::find_if(tied, [&](std::string_view name) { return by_name.contains(name); });
      if (patched == tied.end()) continue;
      for (const std::string_view name : tied)
        by_name.emplace(name, by_name.find(*patched)->second);
    }
  }

  // Pipelines.

  void given_pipeline() {
    std::ignore = assess_cut(survey_.candidates(), request_.split.cut);
    survey_.measure_links();
    pipeline(assess_cut(survey_.candidates(), request_.split.cut), "the cut was given");
    if (proposal_.shares.empty()) fail(ErrorCode::invalid_argument, "the cut has no steps");
  }

  void best_pipeline(bool may_replicate) {
    require_some_cut(survey_.candidates());
    survey_.measure_links();
    const auto stages = assess_cut(survey_.candidates(), choose_cut(survey_.candidates()));
    if (seats() == 1) return pipeline(stages, "there is one device");
    std::string reason = "the cut makes the slowest stage as fast as it can be";
    if (survey_.candidates().front().costs.compute == Seconds{}) {
      reason += ", taking the devices to be equally fast";
    }
    if (!may_replicate) return pipeline(stages, reason);
    const auto [split, why] =
        choose_split(survey_.candidates(), stages, request_.split.micro_batches);
    split == Split::data ? replicas(why + "; ") : pipeline(stages, why + "; " + reason);
  }

  void pipeline(const std::vector<StagePlan>& stages, std::string reason) {
    for (const StagePlan& stage : stages) {
      add(stage, request_.checkpoint, options_of(stage.steps));
      if (stage.steps.count == 0 && seats() > 1)
        reason += fmt::format("; {} is left out", stage.device);
    }
    proposal_.plan.split = Split::pipeline;
    proposal_.plan.reason = std::move(reason);
  }

  ModelOptions options_of(Interval steps) {
    ModelOptions options = request_.options;
    if (steps == all_steps() || steps.count == 0) return options;
    if (groups_.empty()) list_groups();
    const auto own = std::span(order()).subspan(steps.first, steps.count);
    const std::set<std::string_view> names(own.begin(), own.end());
    options.order.assign(own.begin(), own.end());
    options.groups.clear();
    std::ranges::copy_if(groups_, std::back_inserter(options.groups),
                         [&](const Group& group) { return names.contains(group.name); });
    return options;
  }

  void list_groups() {
    const ModelOptions& options = request_.options;
    groups_ = options.groups.empty() ? group_by_layer(request_.checkpoint) : options.groups;
    const std::set<std::string_view> ordered(order().begin(), order().end());
    for (const Group& group : groups_) {
      if (ordered.contains(group.name)) continue;
      fail(ErrorCode::invalid_argument,
           "{}: group {} is not in the order, so no stage would hold it", whole_.name,
           quote(group.name));
    }
  }

  // Replicas.

  void replicas(const std::string& why) {
    for (const Candidate& device : survey_.candidates()) std::ignore = alone(device);
    survey_.measure_links();
    for (const Candidate& device : survey_.candidates()) {
      add(alone(device), request_.checkpoint, request_.options);
    }
    proposal_.plan.split = Split::data;
    proposal_.plan.reason =
        why + "each device has the whole model, and takes micro-batches by its speed";
  }

  // Shards of every matrix.

  struct Shard {
    Checkpoint checkpoint;
    ModelOptions options;
    Workload workload;
    DeviceCosts costs;

    [[nodiscard]] Candidate candidate() const { return {&workload, costs}; }
    [[nodiscard]] bool fits() const { return headroom(candidate()) >= 1; }
  };

  std::vector<Shard> shards_by(const std::vector<double>& shares) {
    const Features& features = proposal_.features.emplace(request_, whole_, shares);
    const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
    std::vector<Shard> shards;
    shards.reserve(seats());
    for (std::size_t i = 0; i < seats(); ++i) {
      ModelOptions options = request_.options;
      const Checkpoint checkpoint = features.shard(i, options);
      const auto blueprint =
          request_.blueprint(checkpoint, options, request_.seats[i], Purpose::survey);
      DeviceCosts costs = survey_.candidates()[i].costs;
      costs.compute *= shares[i] / sum;
      shards.push_back({checkpoint, options, workload_of(*blueprint, request_.split), costs});
    }
    uncuttable_ = features.uncuttable();
    return shards;
  }

  /// Shares by budget are the likeliest to fit, and so the test of whether any do.
  void shards() {
    if (!request_.options.patches.empty()) {
      fail(ErrorCode::unsupported,
           "{}: a tensor split takes no patches; use a pipeline or replicas", whole_.name);
    }
    std::vector<double> by_budget;
    by_budget.reserve(seats());
    for (const Candidate& device : survey_.candidates()) by_budget.push_back(headroom(device));
    for (const Shard& shard : shards_by(by_budget)) std::ignore = alone(shard.candidate());

    survey_.measure_links();
    std::vector<Shard> shards = shards_by(feature_shares(survey_.candidates()));
    const bool is_by_speed = std::ranges::all_of(shards, &Shard::fits);
    if (!is_by_speed) shards = shards_by(by_budget);
    for (const Shard& shard : shards)
      add(alone(shard.candidate()), shard.checkpoint, shard.options);

    proposal_.plan.split = Split::tensor;
    proposal_.plan.reason =
        fmt::format("each device has some output features of every matrix, by its {}",
                    is_by_speed ? "speed and its budget" : "budget");
    if (uncuttable_ > 0) {
      proposal_.plan.reason +=
          fmt::format("; {} stay whole, having layouts that cannot be cut there", uncuttable_);
    }
    if (request_.split.activation_bytes > 0) {
      proposal_.plan.reason += "; the prediction leaves out the time to gather results";
    }
  }

  const Request& request_;
  Survey survey_;
  const residency::Blueprint& whole_;
  std::vector<Group> groups_;
  std::size_t uncuttable_ = 0;
  Proposal proposal_;
};

}  // namespace

Proposal propose(const Request& request) { return Proposer(request).propose(); }

}  // namespace hoist::shard
