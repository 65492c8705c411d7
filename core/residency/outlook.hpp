// A model as the planner sees it, and the planner's answer as the application does.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hoist/plan.hpp"
#include "residency/plan/history.hpp"
#include "residency/plan/planner.hpp"
#include "residency/weights/patching.hpp"

namespace hoist::residency {

/// The declared order, with any declared compute time shared among its steps by size.
std::vector<Pass::Step> declared_steps(const Blueprint& blueprint);

/// Measures the links that streaming within `budget` would use, unless they are known. It blocks.
void measure_links(const Blueprint& blueprint, const Facilities& facilities, std::uint64_t budget);
/// Bytes a second to the device, as known now. What the host tier cannot hold is slowed by the
/// file.
double bandwidth_within(const Blueprint& blueprint, const Facilities& facilities,
                        std::uint64_t budget);

struct Outlook {
  /// The steps of `history` name groups; those of `pass` name units.
  Outlook(const Blueprint& blueprint, const Patching& patching, const Facilities& facilities,
          const History& history, std::uint64_t budget);

  /// Without a compute time it plans for the hardest case: compute and link in balance.
  [[nodiscard]] PassPlan choose(const PlanLimits& limits, const PassPlan* current) const;
  /// Which homes to drop, whole, to free about `bytes`.
  [[nodiscard]] PassPlan shed_homes(const PassPlan& current, std::uint64_t bytes,
                                    const std::vector<bool>& held) const;
  /// The least time that the link needs for a pass.
  [[nodiscard]] double link_seconds(std::uint64_t budget) const;

  Pass pass;
  double bandwidth;
  bool knows_compute;
  double compute;  ///< seconds

 private:
  [[nodiscard]] Pass balanced(std::uint64_t budget) const;
};

/// `workspace` is all of the budget that is neither resident nor ring.
Plan describe(const Blueprint& blueprint, const Outlook& outlook, const PassPlan& chosen,
              std::uint64_t budget, std::uint64_t workspace);

}  // namespace hoist::residency
