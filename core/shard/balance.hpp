// Pure decisions on splits other than a pipeline's cut.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "hoist/split.hpp"
#include "shard/stages.hpp"

namespace hoist::shard {

/// Gives each micro-batch to the replica that would finish it first.
class Dealer {
 public:
  /// What each replica takes for one. If any is 0, they take turns.
  explicit Dealer(std::vector<Seconds> times);

  std::size_t next();
  /// Until all that were dealt are finished.
  [[nodiscard]] Seconds elapsed() const;

 private:
  std::vector<Seconds> times_;
  std::vector<double> counts_;
  bool takes_turns_;
};

Seconds replicas_time(std::vector<Seconds> times, std::size_t batches);

/// Each device's part of every matrix, so that the slowest is as fast as it can be, by its compute
/// or by what it has to stream.
std::vector<double> feature_shares(std::span<const Candidate> devices);

struct SplitChoice {
  Split split;
  std::string reason;
};

/// What Split::automatic stands for, given the best pipeline.
SplitChoice choose_split(std::span<const Candidate> devices, std::span<const StagePlan> pipeline,
                         std::size_t batches);

}  // namespace hoist::shard
