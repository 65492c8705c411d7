#include "shard/balance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "shard/stage_cost.hpp"

namespace hoist {

std::string_view name_of(Split split) noexcept {
  switch (split) {
    case Split::automatic: return "auto";
    case Split::pipeline: return "pipeline";
    case Split::data: return "data";
    case Split::tensor: break;
  }
  return "tensor";
}

Split parse_split(std::string_view name) {
  for (const Split split : {Split::automatic, Split::pipeline, Split::data, Split::tensor}) {
    if (lower_case(trim(name)) == name_of(split)) return split;
  }
  fail(ErrorCode::invalid_argument, "{} is no split; use auto, pipeline, data or tensor",
       quote(name));
}

namespace shard {
namespace {

Run whole_pass(const Candidate& device) {
  return Run(*device.workload, {0, device.workload->steps.size()});
}

/// The largest part of the model that a device gets through in that time.
double share_within(const Candidate& device, double bytes, double most, double seconds) {
  // The rest is for what every device holds whole, and for rounding to blocks.
  constexpr double usable = 15.0 / 16;
  const DeviceCosts& costs = device.costs;
  const double room = static_cast<double>(costs.budget_bytes) * usable;
  return std::min({seconds / std::max(costs.compute.count(), 1e-9),
                   (room + seconds * costs.weight_bandwidth) / bytes, most * usable});
}

}  // namespace

Dealer::Dealer(std::vector<Seconds> times)
    : times_(std::move(times)),
      counts_(times_.size()),
      takes_turns_(std::ranges::count(times_, Seconds{}) > 0) {}

std::size_t Dealer::next() {
  const auto finish = [&](std::size_t i) {
    return (counts_[i] + 1) * (takes_turns_ ? 1 : times_[i].count());
  };
  std::size_t first = 0;
  for (std::size_t i = 1; i < times_.size(); ++i) {
    if (finish(i) < finish(first)) first = i;
  }
  ++counts_[first];
  return first;
}

Seconds Dealer::elapsed() const {
  Seconds longest{};
  for (std::size_t i = 0; i < times_.size(); ++i) {
    longest = std::max(longest, counts_[i] * times_[i]);
  }
  return longest;
}

Seconds replicas_time(std::vector<Seconds> times, std::size_t batches) {
  // So many are dealt as evenly as any more would be.
  const std::size_t dealt = std::min(batches, 1024 * times.size());
  Dealer dealer(std::move(times));
  for (std::size_t batch = 0; batch < dealt; ++batch) dealer.next();
  return dealer.elapsed() * static_cast<double>(batches) /
         static_cast<double>(std::max<std::size_t>(dealt, 1));
}

std::vector<double> feature_shares(std::span<const Candidate> devices) {
  std::vector<std::pair<double, double>> sizes;
  sizes.reserve(devices.size());
  for (const Candidate& device : devices) {
    sizes.emplace_back(std::max<std::uint64_t>(whole_pass(device).bytes(), 1), headroom(device));
  }
  std::vector<double> shares(devices.size());
  const auto suffices = [&](double seconds) {
    for (std::size_t i = 0; i < devices.size(); ++i) {
      shares[i] = share_within(devices[i], sizes[i].first, sizes[i].second, seconds);
    }
    return std::accumulate(shares.begin(), shares.end(), 0.0) >= 1;
  };
  double too_short = 0;
  double enough = 1e9;
  for (int halving = 0; halving < 128; ++halving) {
    const double seconds = (too_short + enough) / 2;
    (suffices(seconds) ? enough : too_short) = seconds;
  }
  suffices(enough);
  return shares;
}

SplitChoice choose_split(std::span<const Candidate> devices, std::span<const StagePlan> pipeline,
                         std::size_t batches) {
  std::vector<Seconds> times;
  times.reserve(devices.size());
  for (const Candidate& device : devices) {
    DeviceCosts resident = device.costs;
    resident.weight_bandwidth = 0;
    if (headroom({device.workload, resident}) < 1) {
      return {Split::pipeline, fmt::format("the model does not fit {}", resident.name)};
    }
    times.push_back(resident.compute);
  }
  if (batches < 2) return {Split::pipeline, "one micro-batch cannot keep replicas busy"};
  if (pipeline_time(pipeline, batches) < replicas_time(std::move(times), batches) * 0.99) {
    return {Split::pipeline,
            fmt::format("{} micro-batches do not divide well among replicas", batches)};
  }
  return {Split::data,
          fmt::format("the model fits every device, and there are {} micro-batches", batches)};
}

}  // namespace shard
}  // namespace hoist
