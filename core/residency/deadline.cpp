#include "residency/deadline.hpp"

#include <algorithm>
#include <utility>

#include "base/progress.hpp"

namespace hoist::residency {

Deadline::Deadline(Seconds timeout) {
  constexpr Seconds year = std::chrono::hours(24 * 365);
  at_ = Clock::now() + std::chrono::ceil<Clock::duration>(
                           timeout > Seconds{} ? std::min(timeout, year) : Seconds{});
}

Deadline Deadline::never(std::function<void()> check_in) {
  Deadline deadline;
  deadline.check_in_ = std::move(check_in);
  deadline.due_ = Clock::now() + progress_interval;
  return deadline;
}

std::optional<Seconds> Deadline::left() const {
  if (!at_) return std::nullopt;
  return *at_ - Clock::now();
}

std::optional<Seconds> Deadline::patience() const {
  return check_in_ ? Seconds(due_ - Clock::now()) : left();
}

void Deadline::check_in() const {
  if (!check_in_ || Clock::now() < due_) return;
  check_in_();
  due_ = Clock::now() + progress_interval;
}

void Deadline::check_in(Lock& lock) const {
  if (!check_in_ || Clock::now() < due_) return;
  const Unlocked unlocked(lock);
  check_in();
}

}  // namespace hoist::residency
