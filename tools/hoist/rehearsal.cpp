#include "rehearsal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "checksum.hpp"
#include "console.hpp"

namespace hoist::cli {
namespace {

using Clock = std::chrono::steady_clock;

double ratio(std::uint64_t part, std::uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

/// A device's part in the rehearsal. One thread at a time uses it.
struct Player {
  Model model;
  std::vector<PlannedGroup> groups = model.plan().groups;
  std::size_t turns = 0;  ///< in this pass
  Checksummer checksummer{};
  std::vector<ReadBack> tensors{};
};

class Rehearsal {
 public:
  Rehearsal(const Job& job, const std::vector<Patch>& patches, Recording& recording)
      : job_(job), recording_(recording) {
    bar_.show("loading", 0);
    ModelOptions options = job.options;
    options.compute_time = compute_;
    options.patches = patches;
    if (job.is_split()) {
      const SplitModel& model =
          split_.emplace(job.runtime.load_split(job.checkpoint, job.devices, options, job.split));
      plan_ = model.plan();
      for (const Stage& stage : model.stages()) players_.push_back({stage.model});
    } else {
      players_.push_back({job.runtime.load(job.checkpoint, job.devices.front(), options)});
      plan_.model_bytes = players_.front().model.plan().model_bytes;
    }
    for (const Player& player : players_) recording.watch(player.model);
  }

  RunReport run(unsigned passes, bool verify) {
    std::vector<Pass> times;
    times.reserve(passes);
    // A trace would show reading back as computing.
    const bool verifies_apart = verify && recording_.is_asked_for();
    for (unsigned pass = 1; pass <= passes; ++pass) {
      label_ = fmt::format("pass {} of {}", pass, passes);
      reads_back_ = verify && !verifies_apart && pass == passes;
      leases_ = passes * leases_in_a_pass();
      times.push_back(timed_pass());
    }

    const Model& first = players_.front().model;
    RunReport report{
        .figures = split_ ? Figures(job_.devices, split_->plan(), job_.split.micro_batches)
                          : Figures(first.device(), first.plan()),
        .passes = std::move(times)};
    report.figures.automatic = job_.automatic;
    report.judgement = recording_.finish(report.passes);
    report.unmatched_keys.assign(first.unmatched_keys().begin(), first.unmatched_keys().end());
    for (const Device& device : job_.devices) {
      report.peak_bytes = std::max(report.peak_bytes, device.memory().peak_bytes);
    }
    if (verifies_apart) {
      label_ = "reading back";
      reads_back_ = true;
      leased_ = 0;
      leases_ = leases_in_a_pass();
      timed_pass();
    }
    if (verify) report.tensors = join_stages(job_, split_, read_back());
    return report;
  }

 private:
  Pass timed_pass() {
    for (Player& player : players_) player.turns = 0;
    if (!split_) {
      play(players_.front());
    } else if (plan_.split == Split::tensor) {
      for (std::size_t batch = 0; batch < job_.split.micro_batches; ++batch) play_together(*split_);
    } else {
      split_->run([this](const Turn& turn) { play(players_[turn.stage.index]); },
                  {.micro_batches = job_.split.micro_batches});
    }
    for (const Player& player : players_) player.model.device().stream().synchronize();

    const auto end = Clock::now();
    const Seconds time = end - std::exchange(start_, end);
    const ModelStats before = std::exchange(totals_, {});
    for (const Player& player : players_) {
      const ModelStats stats = player.model.stats();
      totals_.bytes_moved += stats.bytes_moved;
      totals_.bytes_read += stats.bytes_read;
    }
    return {.time = time,
            .stall = std::max(time - kernels_time(), Seconds::zero()),
            .bytes_moved = totals_.bytes_moved - before.bytes_moved,
            .bytes_read = totals_.bytes_read - before.bytes_read,
            .reads_back = reads_back_};
  }

  void play(Player& player) {
    for (std::size_t group = 0; group < player.groups.size(); ++group) play(player, group);
    ++player.turns;
  }

  void play(Player& player, std::size_t group) {
    const Device& device = player.model.device();
    const Stream stream = device.stream();
    const Lease lease = player.model.lease(group, stream);
    const std::vector<Weight> weights = lease.weights();  // which decodes those that are packed
    const double share = plan_.model_bytes > 0
                             ? ratio(player.groups[group].bytes, plan_.model_bytes)
                             : ratio(1, player.groups.size());
    if (compute_ > Seconds::zero()) stream.occupy(compute_ * share);
    if (reads_back_ && player.turns == 0) {
      for (const Weight& weight : weights) {
        player.tensors.push_back({std::string(weight.name), weight.dtype,
                                  player.checksummer.of_buffer(job_.runtime, weight.buffer, stream),
                                  weight.buffer.bytes(), device.info().id});
      }
    }
    const std::lock_guard lock(bar_mutex_);
    bar_.show(label_, std::min(ratio(++leased_, leases_), 1.0));
  }

  /// The shards of a group run side by side, and then each device gets all of their results.
  void play_together(const SplitModel& model) {
    const std::uint64_t each = job_.split.activation_bytes / players_.size();
    std::vector<Tensor> results;
    std::vector<TensorView> wholes;
    results.reserve(players_.size());
    wholes.reserve(players_.size());
    for (const Player& player : players_) {
      const Device& device = player.model.device();
      results.push_back(Tensor::empty(DType::u8, {each}, device));
      wholes.push_back(Tensor::empty(DType::u8, {each * players_.size()}, device).view());
    }
    for (std::size_t group = 0; group < plan_.order.size(); ++group) {
      for (Player& player : players_) play(player, group);
      if (each > 0) model.gather(results, wholes).wait();
    }
    for (Player& player : players_) ++player.turns;
  }

  /// What the pass would have taken if nothing had had to move.
  [[nodiscard]] Seconds kernels_time() const {
    if (!split_) return compute_;
    std::vector<StagePlan> stages;
    Seconds busiest{};
    for (const StagePlan& stage : plan_.stages) {
      if (stage.steps.count == 0) continue;
      busiest = std::max(busiest, players_[stages.size()].turns * stage.compute);
      stages.push_back({.device = stage.device, .compute = stage.compute, .time = stage.compute});
    }
    return plan_.split == Split::pipeline ? pipeline_time(stages, job_.split.micro_batches)
                                          : busiest;
  }

  [[nodiscard]] std::uint64_t leases_in_a_pass() const {
    if (!split_) return players_.front().groups.size();
    return job_.split.micro_batches * plan_.order.size() *
           (plan_.split == Split::tensor ? players_.size() : 1);
  }

  /// A replica that was dealt nothing is read now.
  std::vector<std::vector<ReadBack>> read_back() {
    std::vector<std::vector<ReadBack>> stages;
    stages.reserve(players_.size());
    for (Player& player : players_) {
      if (player.turns == 0) play(player);
      stages.push_back(std::move(player.tensors));
    }
    return stages;
  }

  const Job& job_;
  Recording& recording_;
  const Seconds compute_ = job_.options.compute_time.value_or(Seconds::zero());
  Clock::time_point start_ = Clock::now();  // of this pass
  std::optional<SplitModel> split_;
  SplitPlan plan_;  // as it was loaded
  std::vector<Player> players_;
  ModelStats totals_;
  bool reads_back_ = false;

  std::string label_;
  std::uint64_t leases_ = 0;
  std::mutex bar_mutex_;  // guards the two below
  ProgressBar bar_;
  std::uint64_t leased_ = 0;
};

}  // namespace

RunReport rehearse(const Job& job, const std::vector<Patch>& patches, unsigned passes, bool verify,
                   Recording& recording) {
  return Rehearsal(job, patches, recording).run(passes, verify);
}

}  // namespace hoist::cli
