#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "residency/plan/pass.hpp"

namespace hoist::residency {

/// The steps of a pass, and where in them the application is. Positions count from 0.
class Order {
 public:
  static constexpr std::uint64_t nowhere = UINT64_MAX;

  /// Joins steps of one group in a row, round the end of the pass too.
  Order(std::size_t groups, std::span<const Pass::Step> steps);

  /// Goes to the nearest step of `group`, and returns its position.
  std::uint64_t follow(std::size_t group) noexcept {
    if (steps_.empty() || steps_[index_].group != group) return jump_to(group);
    if (++index_ == steps_.size()) index_ = 0;
    return next_++;
  }

  [[nodiscard]] std::uint64_t next() const noexcept { return next_; }
  /// How often `follow` has skipped a sure step, or met a stranger where all steps are sure.
  [[nodiscard]] std::uint64_t surprises() const noexcept { return surprises_; }
  [[nodiscard]] bool is_sure() const noexcept { return sure_before_.back() == steps_.size(); }
  /// The leases that a pass is expected to take.
  [[nodiscard]] double length() const noexcept { return length_; }

  [[nodiscard]] const std::vector<Pass::Step>& steps() const noexcept { return steps_; }
  /// The rising indices of a group's steps.
  [[nodiscard]] std::span<const std::size_t> steps_of(std::size_t group) const noexcept {
    return std::span(by_group_).subspan(starts_[group], starts_[group + 1] - starts_[group]);
  }
  void set_compute_seconds(std::size_t index, double seconds) noexcept {
    steps_[index].compute_seconds = seconds;
  }

 private:
  std::uint64_t jump_to(std::size_t group) noexcept;
  /// Whether any step from `first` on, going round, and before `end` is sure.
  [[nodiscard]] bool is_any_sure(std::size_t first, std::size_t end) const noexcept;

  std::vector<Pass::Step> steps_;
  std::vector<std::size_t> by_group_;     // indices of steps
  std::vector<std::size_t> starts_;       // of each group in by_group_, and the end
  std::vector<std::size_t> sure_before_;  // each step, and the end
  double length_ = 0;
  std::size_t index_ = 0;  // of the step at next_
  std::uint64_t next_ = 0;
  std::uint64_t surprises_ = 0;
};

}  // namespace hoist::residency
