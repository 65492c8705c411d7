#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace hoist::residency {

/// Counts a model's leases into rounds of about one pass, and learns how it takes turns with the
/// other models of its device. Times are ticks of the residency's clock.
class Rhythm {
 public:
  [[nodiscard]] std::uint64_t rounds() const noexcept { return rounds_; }
  /// Counts a step, and says whether a new round is due.
  bool step() noexcept {
    if (steps_left_ > 0) --steps_left_;
    return steps_left_ == 0;
  }

  /// Starts a round, and returns the time since which another model must have been idle to give
  /// way.
  ///
  /// That is the start of the last round, so models that alternate leave each other alone. But one
  /// that ran for many rounds on its last turn is likely to again, and does not wait to find out.
  std::uint64_t begin_round(std::size_t steps, std::uint64_t others_last_use,
                            std::uint64_t now) noexcept {
    ++rounds_;
    steps_left_ = std::max<std::size_t>(steps, 1);
    const std::uint64_t last_began = std::exchange(began_, now);
    if (others_last_use < last_began) {
      ++rounds_alone_;
      return last_began;
    }
    return std::exchange(rounds_alone_, 0) >= 2 ? now : last_began;
  }

 private:
  std::uint64_t rounds_ = 0;
  std::size_t steps_left_ = 0;
  std::uint64_t began_ = 0;
  std::uint64_t rounds_alone_ = 0;
};

}  // namespace hoist::residency
