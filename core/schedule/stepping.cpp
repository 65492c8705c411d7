// Running operations on the application's own threads, where it has asked for that.
#include <algorithm>
#include <deque>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/thread_role.hpp"
#include "schedule/choice.hpp"
#include "schedule/dispatcher.hpp"

namespace hoist::schedule {

bool Dispatcher::can_step(const Lane& lane) const noexcept {
  return lane.computes() && !lane.issuing && has_room(lane);
}

/// Without a lane, it is a host operation.
void Dispatcher::step_on(Lock& lock, Node& node, Lane* lane) {
  const ThreadRole role(&settings_);
  if (lane == nullptr) {
    run(lock, node);
    host_activity = Clock::now();
  } else {
    lane->issuing = true;
    issue(lock, *lane, node);
    lane->issuing = false;
    wake(*lane);
  }
  publish(lock);
}

bool Dispatcher::step(Lock& lock) {
  Node* best = host_paused ? nullptr : host.ready.front();
  Lane* taker = nullptr;
  for (Lane& lane : stations.lanes()) {
    if (!can_step(lane)) continue;
    Node* first = precedence.first_of(best, choose_next(lane, precedence));
    if (std::exchange(best, first) != first) taker = &lane;
  }
  if (best == nullptr) return false;
  step_on(lock, *best, taker);
  return true;
}

/// It and all that it waits for, in the order submitted.
std::deque<NodePtr> Dispatcher::needs_of(Node& goal) {
  std::vector<const Node*> found{&goal};
  std::unordered_set<const Node*> seen{&goal};
  const auto note = [&](const Node* node) {
    if (node != nullptr && seen.insert(node).second) found.push_back(node);
  };
  std::deque<NodePtr> needs;
  while (!found.empty()) {
    const Node* node = found.back();
    found.pop_back();
    needs.push_back(graph.owner_of(*node));
    for (const Node* dependency : node->dependencies) note(dependency);
    for (const auto& [barrier, target] : awaiting_availability_) {
      if (barrier.get() != node) continue;
      for (const Lane* lane : target->lanes) {
        note(lane->target->ready.front());
        note(lane->station->type->ready.front());
      }
    }
  }
  std::ranges::sort(needs, {}, [](const NodePtr& node) { return node->id; });
  return needs;
}

bool Dispatcher::step_among(Lock& lock, std::deque<NodePtr>& nodes) {
  while (!nodes.empty() && nodes.front()->has_started()) nodes.pop_front();
  for (const NodePtr& node : nodes) {
    if (node->queue == nullptr) continue;
    const std::vector<Lane*>& lanes = node->target->lanes;
    const auto lane = std::ranges::find_if(lanes, [&](const Lane* one) { return can_step(*one); });
    if (lane == lanes.end() && (node->target != &host || host_paused)) continue;
    step_on(lock, *node, lane != lanes.end() ? *lane : nullptr);
    return true;
  }
  return false;
}

bool Dispatcher::step_towards(Lock& lock, Node& goal, std::deque<NodePtr>& needs) {
  if (step_among(lock, needs)) return true;
  needs = needs_of(goal);
  return step_among(lock, needs);
}

}  // namespace hoist::schedule
