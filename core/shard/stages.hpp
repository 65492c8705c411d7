// The planner of stages, for devices that hold one model in different sizes.
#pragma once

#include <span>
#include <vector>

#include "hoist/stages.hpp"

namespace hoist::shard {

struct Candidate {
  const Workload* workload;  ///< with the same steps for all
  DeviceCosts costs;
};

/// These two are as hoist::plan_stages and hoist::assess_stages.
std::vector<Interval> choose_cut(std::span<const Candidate> devices);
std::vector<StagePlan> assess_cut(std::span<const Candidate> devices,
                                  std::span<const Interval> cut);
/// Of the links it asks only whether there are any, so they need not have been measured.
void require_some_cut(std::span<const Candidate> devices);

/// How many times as large every tensor could be, with the device still able to run all the steps.
double headroom(const Candidate& device);

}  // namespace hoist::shard
