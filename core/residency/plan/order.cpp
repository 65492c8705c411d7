#include "residency/plan/order.hpp"

#include <algorithm>
#include <numeric>

namespace hoist::residency {
namespace {

void join_steps(Pass::Step& step, const Pass::Step& other) {
  step.compute_seconds += other.compute_seconds;
  step.probability = std::max(step.probability, other.probability);
}

}  // namespace

Order::Order(std::size_t groups, std::span<const Pass::Step> steps)
    : starts_(groups + 1), sure_before_{0} {
  for (const Pass::Step& step : steps) {
    if (steps_.empty() || steps_.back().group != step.group) {
      steps_.push_back(step);
    } else {
      join_steps(steps_.back(), step);
    }
  }
  if (steps_.size() > 1 && steps_.back().group == steps_.front().group) {
    join_steps(steps_.front(), steps_.back());
    steps_.pop_back();
  }

  for (const Pass::Step& step : steps_) {
    ++starts_[step.group];
    sure_before_.push_back(sure_before_.back() + (step.is_sure() ? 1 : 0));
    length_ += step.probability;
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  by_group_.resize(steps_.size());
  for (std::size_t index = steps_.size(); index-- > 0;) {
    by_group_[--starts_[steps_[index].group]] = index;
  }
}

std::uint64_t Order::jump_to(std::size_t group) noexcept {
  const std::span<const std::size_t> own = steps_of(group);
  if (own.empty()) {
    // Where passes differ, there is always another expert that was not seen yet.
    if (is_sure()) ++surprises_;
    return nowhere;
  }
  const auto distance = [&](std::size_t from, std::size_t to) {
    return to >= from ? to - from : to + steps_.size() - from;
  };
  const auto found = std::ranges::lower_bound(own, index_);
  const std::size_t ahead = found == own.end() ? own.front() : *found;
  if (is_any_sure(index_, ahead)) {
    const std::size_t behind = found == own.begin() ? own.back() : found[-1];
    if (!is_any_sure(behind, index_) && distance(behind, index_) <= next_) {
      return next_ - distance(behind, index_);
    }
    ++surprises_;
  }
  next_ += distance(index_, ahead);
  index_ = ahead + 1 == steps_.size() ? 0 : ahead + 1;
  return next_++;
}

bool Order::is_any_sure(std::size_t first, std::size_t end) const noexcept {
  return sure_before_[end] + (first > end ? sure_before_.back() : 0) > sure_before_[first];
}

}  // namespace hoist::residency
