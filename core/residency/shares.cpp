#include "residency/shares.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>

#include "base/arithmetic.hpp"

namespace hoist::residency {

std::vector<std::uint64_t> divide(std::span<const Demand> demands, std::uint64_t bytes) {
  std::vector<std::uint64_t> shares;
  for (const Demand& demand : demands) {
    shares.push_back(demand.least);
    bytes = excess(bytes, demand.least);
  }
  for (const auto level : {&Demand::comfort, &Demand::wanted}) {
    for (std::size_t i = 0; i < demands.size(); ++i) {
      const std::uint64_t more = std::min(bytes, excess(demands[i].*level, shares[i]));
      shares[i] += more;
      bytes -= more;
    }
  }
  return shares;
}

std::vector<bool> spread(std::span<const std::uint64_t> sizes, std::uint64_t bytes) {
  const std::uint64_t total = std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0});
  std::vector<bool> chosen(sizes.size(), total <= bytes);
  if (total <= bytes) return chosen;
  const double share = static_cast<double>(bytes) / static_cast<double>(total);
  std::uint64_t seen = 0;
  std::uint64_t taken = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    seen += sizes[i];
    const auto due = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(seen)));
    chosen[i] = taken + sizes[i] <= std::min(due, bytes);
    if (chosen[i]) taken += sizes[i];
  }
  return chosen;
}

}  // namespace hoist::residency
