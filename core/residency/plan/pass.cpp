#include "residency/plan/pass.hpp"

#include <algorithm>
#include <numeric>

#include "residency/plan/ring.hpp"

namespace hoist::residency {
namespace {

class Simulation {
 public:
  Simulation(const Pass& pass, const std::vector<std::uint64_t>& resident, std::uint64_t ring_bytes)
      : pass_(pass),
        resident_(resident),
        ring_(ring_bytes, pass.alignment),
        present_(pass.groups.size(), absent) {
    loads_.reserve(2 * pass.steps.size());
  }

  /// Returns the time at which it ends.
  double run_pass() {
    for (const Pass::Step& step : pass_.steps) {
      if (step.is_sure()) {
        take(step);
      } else {
        maybe_take(step);
      }
    }
    return now_;
  }

 private:
  struct Load {
    std::size_t group;
    double arrival;
    double last_read;
  };
  static constexpr std::size_t absent = SIZE_MAX;

  void take(const Pass::Step& step) {
    if (prefetch_waits_) link_free_ = now_;
    prefetch_waits_ = false;
    if (stretch(step.group) == 0) {
      now_ += step.compute_seconds;
      return;
    }
    const std::size_t latest = present_[step.group];
    Load& load = latest == absent || latest < first_intact_ ? start(step.group) : loads_[latest];
    load.last_read = now_ = std::max(now_, load.arrival) + step.compute_seconds;
  }

  /// Nothing is prefetched beyond such a step, so the link is idle and all of its load is waited
  /// for. That it may still be in the ring from an earlier pass is not counted on, and nor is
  /// anything that it may overwrite.
  void maybe_take(const Pass::Step& step) {
    now_ += step.probability * (load_seconds(step.group) + step.compute_seconds);
    if (stretch(step.group) == 0) return;
    prefetch_waits_ = true;
    first_intact_ = loads_.size();
  }

  Load& start(std::size_t group) {
    const std::uint64_t bytes = stretch(group);
    const auto offset = ring_.next(bytes);
    if (!offset || !pass_.overlaps) link_free_ = std::max(link_free_, now_);
    if (offset) {
      ring_.for_each_in(*offset, bytes, [&](std::size_t tenant) {
        link_free_ = std::max(link_free_, loads_[tenant].last_read);
        if (present_[loads_[tenant].group] == tenant) present_[loads_[tenant].group] = absent;
      });
      ring_.place(*offset, bytes, loads_.size());
      present_[group] = loads_.size();
    }
    link_free_ += load_seconds(group);
    return loads_.emplace_back(Load{group, link_free_, 0});
  }

  [[nodiscard]] std::uint64_t stretch(std::size_t group) const {
    return pass_.groups[group].bytes - resident_[group];
  }

  [[nodiscard]] double load_seconds(std::size_t group) const {
    return pass_.groups[group].seconds_to_load(stretch(group));
  }

  const Pass& pass_;
  const std::vector<std::uint64_t>& resident_;
  Ring<std::size_t> ring_;
  std::vector<Load> loads_;
  std::vector<std::size_t> present_;  // for each group, its load that is still whole in the ring
  std::size_t first_intact_ = 0;      // of the loads
  double now_ = 0;
  double link_free_ = 0;
  bool prefetch_waits_ = false;  // for the next sure step to be leased
};

}  // namespace

std::uint64_t PassPlan::resident_bytes() const noexcept {
  return std::reduce(resident.begin(), resident.end());
}

// Uneven groups wrap round the ring differently in each pass, so several are averaged. A long pass
// averages that out by itself.
double simulate(const Pass& pass, const std::vector<std::uint64_t>& resident,
                std::uint64_t ring_bytes) {
  const int passes = pass.steps.size() > 500 ? 1 : pass.steps.size() > 40 ? 2 : 6;
  Simulation simulation(pass, resident, ring_bytes);
  const double start = simulation.run_pass();
  double end = start;
  for (int i = 0; i < passes; ++i) end = simulation.run_pass();
  return (end - start) / passes;
}

double compute_seconds(const Pass& pass) {
  double seconds = 0;
  for (const Pass::Step& step : pass.steps) {
    seconds += std::min(step.probability, 1.0) * step.compute_seconds;
  }
  return seconds;
}

}  // namespace hoist::residency
