#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "hoist/units.hpp"

namespace hoist::trace {

/// How much of a window of time lies in at least one of some intervals.
class Coverage {
 public:
  Coverage(Seconds start, Seconds end) : start_(start), end_(end) {}

  /// Returns how much of the interval is inside the window.
  Seconds add(Seconds start, Seconds end) {
    start = std::max(start, start_);
    end = std::min(end, end_);
    if (start >= end) return {};
    intervals_.emplace_back(start, end);
    return end - start;
  }

  [[nodiscard]] Seconds total() {
    std::ranges::sort(intervals_);
    Seconds covered{};
    Seconds reached = start_;
    for (const auto& [start, end] : intervals_) {
      if (end > reached) covered += end - std::max(start, reached);
      reached = std::max(reached, end);
    }
    return covered;
  }

 private:
  Seconds start_;
  Seconds end_;
  std::vector<std::pair<Seconds, Seconds>> intervals_;
};

}  // namespace hoist::trace
