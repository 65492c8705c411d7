#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "residency/plan/order.hpp"

namespace hoist::residency {

/// The measured compute times of an order's steps. An order is told of them once a pass has been
/// measured, and again when they have really changed.
class StepTimes {
 public:
  explicit StepTimes(const Order& order) : samples_(order.steps().size()) {}

  /// Returns whether it changed the times in `order`.
  bool record(std::uint64_t position, double seconds, Order& order);
  /// Gives the steps of `to` the times that their groups had in `from`.
  void carry_over(const Order& from, Order& to);

  [[nodiscard]] bool is_timed() const noexcept { return is_timed_; }

 private:
  /// The last few of a step, the newest first.
  struct Samples {
    std::array<double, 3> seconds{};
    std::size_t count = 0;

    /// Not swayed by one slow run, such as the first.
    [[nodiscard]] double typical() const noexcept;
  };

  bool review(Order& order);
  /// For each step; the mean of the others for one that has no sample.
  [[nodiscard]] std::vector<double> estimates() const;

  std::vector<Samples> samples_;
  std::uint64_t last_position_ = Order::nowhere;
  std::size_t unreviewed_ = 0;  // samples
  bool is_timed_ = false;
  // Times that never settle are published ever more rarely.
  unsigned quiet_reviews_ = 0;
  unsigned patience_ = 0;
};

}  // namespace hoist::residency
