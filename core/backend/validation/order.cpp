#include "backend/validation/order.hpp"

#include <algorithm>
#include <utility>

namespace hoist::backend::validation {

Order::Timeline* Order::timeline_of(Id stream) {
  const auto found = timelines_.find(stream);
  return found != timelines_.end() ? &found->second : nullptr;
}

const Clock& Order::clock_of(Id stream) const {
  static const Clock start;
  const auto found = timelines_.find(stream);
  return found != timelines_.end() ? found->second.clock : start;
}

std::optional<Order::Finding> Order::find_concurrent(Id stream, const Test& test) const {
  const Clock& clock = clock_of(stream);
  for (const auto& [other, timeline] : timelines_) {
    const auto known = clock.find(other);
    const auto& pending = timeline.pending;
    auto next = pending.upper_bound(known != clock.end() ? known->second : 0);
    for (; next != pending.end(); ++next) {
      const Work& work = next->second;
      for (const Use& use : work.uses) {
        if (test(work, use)) return Finding{work, use};
      }
    }
  }
  return std::nullopt;
}

std::size_t Order::size() const noexcept {
  std::size_t total = 0;
  for (const auto& [id, timeline] : timelines_) {
    total += timeline.pending.size() + timeline.marks.size();
  }
  return total;
}

void Order::open(Id stream) { timelines_.try_emplace(stream); }

void Order::close(Id stream) {
  finish(clock_of(stream));
  timelines_.erase(stream);
  for (auto& [id, timeline] : timelines_) timeline.clock.erase(stream);
}

std::uint64_t Order::queue(Id stream, Work work) {
  Timeline* timeline = timeline_of(stream);
  if (timeline == nullptr) return 0;
  auto& pending = timeline->pending;
  if (pending.size() == most_pending) pending.erase(pending.begin());
  const std::uint64_t position = ++timeline->clock[stream];
  pending.emplace(position, std::move(work));
  return position;
}

void Order::withdraw(Id stream, std::uint64_t position) {
  if (Timeline* timeline = timeline_of(stream)) timeline->pending.erase(position);
}

// Another thread may already have seen the tick reached.
void Order::mark(Id stream, std::uint64_t tick) {
  Timeline* timeline = timeline_of(stream);
  if (timeline == nullptr) return;
  auto& marks = timeline->marks;
  marks.emplace(tick, timeline->clock);
  reach(stream, marks.size() > most_pending ? marks.begin()->first : 0);
}

void Order::follow(Id stream, Id leader, std::uint64_t tick) {
  Timeline* behind = timeline_of(stream);
  const Timeline* ahead = timeline_of(leader);
  if (behind == nullptr || ahead == nullptr) return;
  const auto mark = ahead->marks.find(tick);
  if (mark == ahead->marks.end()) return;  // it has been reached
  for (const auto& [id, position] : mark->second) {
    if (timelines_.contains(id)) behind->clock[id] = std::max(behind->clock[id], position);
  }
}

void Order::reach(Id stream, std::uint64_t tick) {
  Timeline* timeline = timeline_of(stream);
  if (timeline == nullptr) return;
  timeline->reached = std::max(timeline->reached, tick);
  auto& marks = timeline->marks;
  while (!marks.empty() && marks.begin()->first <= timeline->reached) {
    finish(marks.begin()->second);
    marks.erase(marks.begin());
  }
}

void Order::finish(const Clock& clock) {
  for (const auto& [id, position] : clock) {
    if (Timeline* timeline = timeline_of(id)) {
      timeline->pending.erase(timeline->pending.begin(), timeline->pending.upper_bound(position));
    }
  }
}

}  // namespace hoist::backend::validation
