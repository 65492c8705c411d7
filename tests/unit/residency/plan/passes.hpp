// Passes for the planner's tests, and references that share no code with it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "residency/plan/pass.hpp"

namespace hoist::residency::passes {

using Sizes = std::vector<std::uint64_t>;

inline std::uint64_t sum(const Sizes& sizes) { return std::reduce(sizes.begin(), sizes.end()); }

/// On a link of one byte a second, with compute shared by size, and each group in equal `parts`.
inline Pass pass_of(const Sizes& sizes, double compute_seconds, std::uint64_t parts = 1) {
  Pass pass;
  const auto total = static_cast<double>(sum(sizes));
  for (const std::uint64_t size : sizes) {
    pass.steps.push_back({pass.groups.size(), compute_seconds * static_cast<double>(size) / total});
    pass.groups.push_back({size, static_cast<double>(size)});
    for (std::uint64_t part = 1; part < parts && size >= parts; ++part) {
      pass.groups.back().cuts.push_back(size * part / parts);
    }
  }
  return pass;
}

inline Sizes uneven_sizes(std::mt19937& random, std::size_t count) {
  Sizes sizes(count);
  for (std::uint64_t& size : sizes) {
    size = random();  // apart, since compilers differ in which operand they work out first
    size = 1 + size % (random() % 4 == 0 ? 900 : 90);
  }
  return sizes;
}

/// Flux's proportions.
inline Sizes large_then_small() {
  Sizes sizes(57, 500);
  std::fill_n(sizes.begin(), 19, 1200);
  return sizes;
}

inline Sizes sizes_of(const Pass& pass) {
  Sizes sizes;
  for (const Pass::Group& group : pass.groups) sizes.push_back(group.bytes);
  return sizes;
}

/// The usual policies: the first groups resident if `keeps_first`, and the others loaded into
/// `buffers` buffers in turn. For a `pass_of`. Infinite if the budget has no room for the buffers.
inline double seconds_with_buffers(const Pass& pass, std::uint64_t budget, std::size_t buffers,
                                   bool keeps_first) {
  const Sizes sizes = sizes_of(pass);
  std::uint64_t taken = buffers * std::ranges::max(sizes);
  if (taken > budget) return 1e300;
  std::size_t kept = 0;
  while (keeps_first && (taken += sizes[kept]) <= budget) ++kept;

  std::vector<double> free_at(buffers);
  std::size_t loads = 0;
  double now = 0;
  double link = 0;
  double start = 0;
  for (int round = 0; round < 8; ++round) {
    if (round == 2) start = now;
    for (const Pass::Step& step : pass.steps) {
      if (step.group < kept) {
        now += step.compute_seconds;
        continue;
      }
      double& buffer = free_at[loads++ % buffers];
      link = std::max(link, buffers == 1 ? now : buffer) + pass.groups[step.group].load_seconds;
      buffer = now = std::max(now, link) + step.compute_seconds;
    }
  }
  return (now - start) / 6;
}

}  // namespace hoist::residency::passes
