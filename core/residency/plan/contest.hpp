#pragma once

#include <cstdint>
#include <limits>

#include "residency/plan/planner.hpp"
#include "residency/plan/spreader.hpp"

namespace hoist::residency {

/// Simulates the plans that are entered, and keeps the best. Speed counts most. Among plans that
/// are about as fast, it prefers whole groups, and what suffers least if the figures prove wrong.
class Contest {
 public:
  Contest(const Pass& pass, const PlanLimits& limits);

  /// Gives `resident` what is left of the budget as its ring, up to `ring_bytes`. It cannot win
  /// unless it takes less than `to_beat`. Returns its seconds, or `never` if it had no chance.
  double enter(Residency resident, std::uint64_t ring_bytes, double to_beat = never);

  [[nodiscard]] const PassPlan& best() const noexcept { return best_; }
  /// Rises with each new best.
  [[nodiscard]] unsigned wins() const noexcept { return wins_; }
  /// What may be resident beside `taken` bytes, which the budget has room for.
  [[nodiscard]] std::uint64_t room_beside(std::uint64_t taken) const noexcept;

  static constexpr double never = std::numeric_limits<double>::infinity();

 private:
  const Pass& pass_;
  PlanLimits limits_;
  std::uint64_t model_bytes_;
  Pass hardest_;
  PassPlan best_{.resident = {}, .seconds = never};
  double best_score_ = never;
  unsigned wins_ = 0;
};

}  // namespace hoist::residency
