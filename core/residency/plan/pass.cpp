#include "residency/plan/pass.hpp"

#include <algorithm>

#include "residency/plan/ring.hpp"

namespace hoist::residency {
namespace {

class Simulation {
 public:
  Simulation(const Pass& pass, const std::vector<std::uint64_t>& resident, std::uint64_t ring_bytes)
      : pass_(pass),
        resident_(resident),
        ring_(ring_bytes, pass.alignment),
        present_(pass.groups.size(), absent) {}

  /// Returns the time at which it ends.
  double run_pass() {
    for (const Pass::Step& step : pass_.steps) {
      if (resident_[step.group] == pass_.groups[step.group].bytes) {
        now_ += step.compute_seconds;
        continue;
      }
      if (present_[step.group] == absent) load(step.group);
      Load& load = loads_[present_[step.group]];
      load.last_read = now_ = std::max(now_, load.arrival) + step.compute_seconds;
      if (!load.in_ring) present_[step.group] = absent;
    }
    return now_;
  }

 private:
  struct Load {
    std::size_t group;
    bool in_ring;
    double arrival;
    double last_read;
  };
  static constexpr std::size_t absent = SIZE_MAX;

  void load(std::size_t group) {
    const std::uint64_t bytes = pass_.groups[group].bytes;
    const double seconds = pass_.groups[group].load_seconds;
    const auto offset = ring_.next(bytes);
    double start = offset && pass_.overlaps ? link_free_ : std::max(link_free_, now_);
    if (offset) {
      ring_.for_each_in(*offset, bytes, [&](std::size_t tenant) {
        start = std::max(start, loads_[tenant].last_read);
        if (present_[loads_[tenant].group] == tenant) present_[loads_[tenant].group] = absent;
      });
      ring_.place(*offset, bytes, loads_.size());
    }
    link_free_ = start + seconds;
    present_[group] = loads_.size();
    loads_.push_back({group, offset.has_value(), link_free_, 0});
  }

  const Pass& pass_;
  const std::vector<std::uint64_t>& resident_;
  Ring<std::size_t> ring_;
  std::vector<Load> loads_;
  std::vector<std::size_t> present_;  // for each group, its load that is still whole
  double now_ = 0;
  double link_free_ = 0;
};

}  // namespace

// Uneven groups wrap round the ring differently in each pass, so several are averaged. A long pass
// averages that out by itself.
double simulate(const Pass& pass, const std::vector<std::uint64_t>& resident,
                std::uint64_t ring_bytes) {
  const int passes = pass.steps.size() > 500 ? 1 : 6;
  Simulation simulation(pass, resident, ring_bytes);
  const double start = simulation.run_pass();
  double end = start;
  for (int i = 0; i < passes; ++i) end = simulation.run_pass();
  return (end - start) / passes;
}

}  // namespace hoist::residency
