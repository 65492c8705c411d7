#include "residency/plan/step_times.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace hoist::residency {
namespace {

/// Of the pass's time, by which the start of some step must move to count as a change.
constexpr double time_tolerance = 0.1;
constexpr unsigned most_patience = 64;

/// Compares running sums, in which the noise of single steps cancels.
bool have_times_moved(std::span<const Pass::Step> steps, std::span<const double> seconds) {
  double total = 0;
  double shift = 0;
  double earliest = 0;
  double latest = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    total += steps[i].probability * steps[i].compute_seconds;
    shift += steps[i].probability * (seconds[i] - steps[i].compute_seconds);
    earliest = std::min(earliest, shift);
    latest = std::max(latest, shift);
  }
  return latest - earliest > time_tolerance * total;
}

}  // namespace

double StepTimes::Samples::typical() const noexcept {
  const auto [low, high] = std::minmax(seconds[0], seconds[1]);
  return count == 1 ? seconds[0] : count == 2 ? low : std::clamp(seconds[2], low, high);
}

bool StepTimes::record(std::uint64_t position, double seconds, Order& order) {
  if (samples_.empty() || !std::isfinite(seconds) || seconds < 0) return false;
  Samples& step = samples_[position % samples_.size()];
  if (std::exchange(last_position_, position) == position && samples_.size() > 1) {
    step.seconds[0] += seconds;
    return false;
  }
  step = {{seconds, step.seconds[0], step.seconds[1]}, step.count + 1};
  return static_cast<double>(++unreviewed_) >= order.length() && review(order);
}

bool StepTimes::review(Order& order) {
  unreviewed_ = 0;
  if (++quiet_reviews_ <= patience_) return false;
  const std::vector<double> seconds = estimates();
  if (is_timed_ && !have_times_moved(order.steps(), seconds)) {
    if (quiet_reviews_ > 4 * (patience_ + 1)) patience_ = 0;
    return false;
  }
  if (is_timed_) patience_ = std::min(2 * patience_ + 1, most_patience);
  quiet_reviews_ = 0;
  is_timed_ = true;
  for (std::size_t i = 0; i < seconds.size(); ++i) order.set_compute_seconds(i, seconds[i]);
  return true;
}

std::vector<double> StepTimes::estimates() const {
  double sum = 0;
  double measured = 0;
  for (const Samples& step : samples_) {
    sum += step.typical();
    measured += step.count > 0 ? 1 : 0;
  }
  std::vector<double> seconds(samples_.size());
  std::ranges::transform(samples_, seconds.begin(), [&](const Samples& step) {
    return step.count > 0 ? step.typical() : sum / std::max(measured, 1.0);
  });
  return seconds;
}

void StepTimes::carry_over(const Order& from, Order& to) {
  double mean = 0;
  for (const Pass::Step& step : from.steps()) {
    mean += step.compute_seconds / static_cast<double>(from.steps().size());
  }
  std::vector<Samples> carried(to.steps().size());
  for (std::size_t i = 0; i < carried.size(); ++i) {
    const std::span<const std::size_t> before = from.steps_of(to.steps()[i].group);
    to.set_compute_seconds(i, before.empty() ? mean : from.steps()[before[0]].compute_seconds);
    if (!before.empty()) carried[i] = samples_[before[0]];
    if (before.empty() && to.steps()[i].is_sure()) is_timed_ = false;
  }
  samples_ = std::move(carried);
  last_position_ = Order::nowhere;
  unreviewed_ = quiet_reviews_ = patience_ = 0;
}

}  // namespace hoist::residency
