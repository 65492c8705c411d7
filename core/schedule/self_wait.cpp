#include "schedule/self_wait.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "schedule/choice.hpp"

namespace hoist::schedule {
namespace {

/// Goes through all that has to happen first, until it meets something behind the caller.
class SelfWaitSearch {
 public:
  SelfWaitSearch(const backend::Stream& caller, unsigned depth, Precedence precedence)
      : caller_(caller), depth_(depth), precedence_(precedence) {}

  bool run(const Node& goal, backend::Domain follower) {
    need(goal, awaited_by(follower, goal));
    while (!open_.empty()) {
      const auto [node, event] = open_.back();
      open_.pop_back();
      if (event == Event::issue ? holds_up_issue(*node) : holds_up_end(*node)) return true;
    }
    return false;
  }

 private:
  enum class Event : std::uint8_t { issue, end };
  using Need = std::pair<const Node*, Event>;

  static Event awaited_by(backend::Domain follower, const Node& leader) {
    return follower && follower == leader.domain() && !leader.failure ? Event::issue : Event::end;
  }

  void need(const Node& node, Event event) {
    if (seen_.emplace(&node, event).second) open_.emplace_back(&node, event);
  }

  bool holds_up_issue(const Node& node) {
    if (node.state >= OperationState::issued) return false;
    for (const Node* leader : node.dependencies) {
      if (leader != nullptr) need(*leader, awaited_by(node.domain(), *leader));
    }
    if (node.kind != Node::Kind::device || node.queue == nullptr) return false;
    const bool is_follower = node.queue == &node.target->following;
    return std::ranges::all_of(node.target->lanes, [&](const Lane* lane) {
      return (is_follower && lane->index == 0) || is_jammed(*lane);
    });
  }

  bool holds_up_end(const Node& node) {
    if (waits_for_caller(node)) return true;
    need(node, Event::issue);
    for (const Node* leader : node.dependencies) {
      if (leader != nullptr) need(*leader, Event::end);
    }
    if (node.kind != Node::Kind::device) return false;
    const std::vector<Lane*>& lanes = node.target->lanes;
    for (const Lane* lane : lanes) {
      const auto place = std::ranges::find(lane->in_flight, &node);
      if (place != lane->in_flight.end() && place != lane->in_flight.begin()) {
        need(**(place - 1), Event::end);
      }
    }
    const bool will_run = !node.has_started() && !node.failure && !node.concluded;
    return will_run && lanes.size() == 1 && lanes.front()->stream.get() == &caller_;
  }

  /// The caller's stream has reached every tick that was marked before its function.
  [[nodiscard]] bool waits_for_caller(const Node& node) const {
    const auto is_later = [&](const backend::Fence& fence) {
      return fence.stream.get() == &caller_ && !caller_.has_reached(fence.tick);
    };
    return node.details && (std::ranges::any_of(node.details->fences, is_later) ||
                            std::ranges::any_of(node.details->followed, is_later));
  }

  [[nodiscard]] bool is_jammed(const Lane& lane) const {
    return !lane.in_flight.empty() && waits_for_caller(*lane.in_flight.front()) &&
           (lane.in_flight.size() >= depth_ || !has_candidates(lane, precedence_));
  }

  const backend::Stream& caller_;
  unsigned depth_;
  Precedence precedence_;
  std::set<Need> seen_;
  std::vector<Need> open_;
};

}  // namespace

bool is_behind(const backend::Stream& caller, const Node& goal, backend::Domain follower,
               unsigned depth, Precedence precedence) {
  return SelfWaitSearch(caller, depth, precedence).run(goal, follower);
}

}  // namespace hoist::schedule
