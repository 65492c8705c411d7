// Dividing an extent in proportion to weights.
#include "shard/division.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>

#include "base/fail.hpp"

namespace hoist {
namespace {

/// Holds any count of blocks exactly, on x86-64.
using Precise = long double;

Precise checked_sum(std::span<const double> weights) {
  for (const double weight : weights) {
    if (!std::isfinite(weight) || weight < 0) {
      fail(ErrorCode::invalid_argument, "a share cannot have the weight {}", weight);
    }
  }
  const Precise sum = std::accumulate(weights.begin(), weights.end(), Precise{0});
  if (sum == 0) fail(ErrorCode::invalid_argument, "a division needs a weight above zero");
  return sum;
}

/// The share, from number `first` on, that has the least ratio to its weight once it gets `more`.
std::size_t lightest_with(std::uint64_t more, std::span<const std::uint64_t> counts,
                          std::span<const double> weights, std::size_t first = 0) {
  const auto load = [&](std::size_t i) {
    return weights[i] > 0 ? static_cast<Precise>(counts[i] + more) / weights[i] : HUGE_VALL;
  };
  std::size_t lightest = first;
  for (std::size_t i = first + 1; i < counts.size(); ++i) {
    if (load(i) < load(lightest)) lightest = i;
  }
  return lightest;
}

/// Each gets its quota, rounded down, and each block that is left goes where it weighs least.
std::vector<std::uint64_t> apportion(std::uint64_t blocks, std::span<const double> weights) {
  const Precise sum = checked_sum(weights);
  std::vector<std::uint64_t> counts(weights.size());
  std::uint64_t left = blocks;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const Precise quota = static_cast<Precise>(blocks) * (weights[i] / sum);
    counts[i] = quota < static_cast<Precise>(left) ? static_cast<std::uint64_t>(quota) : left;
    left -= counts[i];
  }
  for (; left > 0; --left) ++counts[lightest_with(1, counts, weights)];
  return counts;
}

}  // namespace

std::vector<Interval> divide_extent(std::uint64_t extent, std::span<const double> weights,
                                    std::uint64_t block) {
  if (block == 0) fail(ErrorCode::invalid_argument, "cannot divide {} into blocks of 0", extent);
  std::vector<std::uint64_t> counts = apportion(extent / block, weights);
  std::size_t last = 0;  // that has a block
  for (std::size_t i = 0; i < counts.size(); ++i) {
    counts[i] *= block;
    if (counts[i] > 0) last = i;
  }
  const std::uint64_t rest = extent % block;
  counts[lightest_with(rest, counts, weights, last)] += rest;

  std::vector<Interval> runs;
  runs.reserve(weights.size());
  std::uint64_t first = 0;
  for (const std::uint64_t count : counts) {
    runs.push_back({first, count});
    first += count;
  }
  return runs;
}

}  // namespace hoist
