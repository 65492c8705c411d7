#include "schedule/graph.hpp"

#include <algorithm>
#include <utility>

#include "schedule/targets.hpp"

namespace hoist::schedule {
namespace {

constexpr std::size_t kept_seats = 16384;

bool shares_failure(Bond bond) { return bond == Bond::result || bond == Bond::data; }
bool outlasts_end(Bond bond) { return bond == Bond::data || bond == Bond::order; }

/// Keeps the latest tick of each stream.
void merge_fences(Node& node, const Node& dependency) {
  std::vector<backend::Fence>& fences = node.details->fences;
  for (const backend::Fence& fence : dependency.details->fences) {
    const auto known = std::ranges::find(fences, fence.stream, &backend::Fence::stream);
    if (known == fences.end()) {
      fences.push_back(fence);
    } else {
      known->tick = std::max(known->tick, fence.tick);
    }
  }
}

Node& take_last(std::vector<Node*>& nodes) {
  Node* node = nodes.back();
  nodes.pop_back();
  return *node;
}

}  // namespace

void Graph::add(NodePtr node) {
  if (node->is_public && !node->is_transfer) ++node->target->backlog;
  if (vacant_.empty()) {
    vacant_.push_back(static_cast<std::uint32_t>(seats_.size()));
    seats_.emplace_back();
  }
  node->seat = vacant_.back();
  vacant_.pop_back();
  NodePtr& seat = seats_[node->seat];
  seat = std::move(node);
}

std::vector<NodePtr> Graph::select(const std::function<bool(const Node&)>& test) const {
  std::vector<NodePtr> chosen;
  for (const NodePtr& node : seats_) {
    if (node && test(*node)) chosen.push_back(node);
  }
  return chosen;
}

void Graph::depend(Node& node, Node& dependency, Bond bond) {
  if (outlasts_end(bond) ? dependency.retired : dependency.has_ended()) {
    if (shares_failure(bond)) node.fail(dependency.failure);
    return;
  }
  const bool met = dependency.can_lead(node.domain());
  if (met) {
    merge_fences(node, dependency);
  } else {
    ++node.unmet;
  }
  ++node.unended;
  const auto slot = static_cast<std::uint32_t>(node.dependencies.size());
  node.dependencies.push_back(&dependency);
  dependency.dependents.push_back({&node, slot, bond, met});
  if (bond != Bond::outcome) raise(dependency, node.urgency());
}

void Graph::close(Node& node) {
  meet(node);
  settle();
}

void Graph::reopen(Node& node) {
  node.unmet = 1;
  ++node.unended;
}

void Graph::involve(Node& node, Station& station) {
  std::vector<Station*>& stations = node.details->stations;
  if (std::ranges::count(stations, &station) > 0) return;
  stations.push_back(&station);
  ++station.transfers;
  if (node.is_public) ++station.transfer.backlog;
}

// No dependency is less urgent than its dependents, so the search ends where it meets enough.
void Graph::raise(Node& node, std::uint8_t priority) {
  if (node.urgency() >= priority) return;
  to_raise_.push_back(&node);
  while (!to_raise_.empty()) {
    Node& next = take_last(to_raise_);
    if (next.urgency() >= priority) continue;
    ReadyQueue* queue = next.queue;
    if (queue != nullptr) queue->erase(next);
    next.priority.store(priority, std::memory_order_relaxed);
    if (queue != nullptr) queue->insert(next);
    if (next.kind == Node::Kind::device && next.state >= OperationState::ready) {
      stirred.push_back(next.target);
    }
    for (Node* dependency : next.dependencies) {
      if (dependency != nullptr) to_raise_.push_back(dependency);
    }
  }
}

void Graph::start(Node& node) {
  node.queue->erase(node);
  leave_backlog(node);
  node.become(OperationState::running);
}

void Graph::issued(Node& node, backend::Fence fence) {
  node.details->fences = {std::move(fence)};
  announce_issue(node);
  settle();
}

void Graph::finished(Node& node) {
  release(node);
  settle();
}

void Graph::cancel(Node& node, const std::shared_ptr<Failure>& reason) {
  const bool was_queued = node.queue != nullptr;
  if (was_queued) node.queue->erase(node);
  if (node.kind == Node::Kind::device) stirred.push_back(node.target);
  node.fail(reason);
  node.concluded = true;
  leave_backlog(node);
  // One that has failed with all its dependencies met has given up its own share already.
  if (node.unmet > 0 || was_queued) --node.unended;
}

void Graph::disposed(Node& node) {
  end(node);
  settle();
}

void Graph::meet(Node& node) {
  if (--node.unmet == 0) all_met_.push_back(&node);
}

void Graph::release(Node& node) {
  if (--node.unended == 0) {
    all_ended_.push_back(&node);
  } else if (node.kind == Node::Kind::device && !node.follows() && !node.concluded) {
    // Its stream has nothing left to wait for, which may free it or its lane.
    if (node.queue != nullptr) {
      node.queue->erase(node);
      node.target->ready.insert(node);
    }
    stirred.push_back(node.target);
  }
}

void Graph::enqueue(Node& node) {
  node.become(OperationState::ready);
  node.target->queue_for(node).insert(node);
  if (node.kind == Node::Kind::device) stirred.push_back(node.target);
}

void Graph::leave_backlog(Node& node) {
  if (node.is_public && !node.is_transfer) --node.target->backlog;
}

void Graph::announce_issue(Node& node) {
  node.become(OperationState::issued);
  progressed |= node.awaited;
  for (Node::Edge& edge : node.dependents) {
    Node& dependent = *edge.dependent;
    if (edge.met || dependent.concluded || !node.can_lead(dependent.domain())) continue;
    edge.met = true;
    merge_fences(dependent, node);
    meet(dependent);
  }
}

void Graph::conclude(Node& node) {
  node.concluded = true;
  if (!node.has_started()) leave_backlog(node);
  if (node.has_captures()) {
    concluded.push_back(owner_of(node));
  } else {
    end(node);
  }
}

void Graph::end(Node& node) {
  if (node.details) {
    node.details->fences.clear();
    node.details->followed.clear();
  }
  node.become(!node.failure             ? OperationState::done
              : node.failure->cancelled ? OperationState::cancelled
                                        : OperationState::failed);
  progressed |= node.awaited;
  if (node.unended == 0) return retire(node);
  for (Node::Edge& edge : node.dependents) {
    if (!outlasts_end(edge.bond)) let_go(node, edge);
  }
}

void Graph::let_go(Node& node, Node::Edge& edge) {
  Node& dependent = *std::exchange(edge.dependent, nullptr);
  dependent.dependencies[edge.slot] = nullptr;
  if (shares_failure(edge.bond)) dependent.fail(node.failure);
  if (!edge.met && !dependent.concluded) meet(dependent);
  release(dependent);
}

void Graph::retire(Node& node) {
  for (Node::Edge& edge : node.dependents) {
    if (edge.dependent != nullptr) let_go(node, edge);
  }
  node.dependents.clear();
  if (node.is_transfer) {
    for (Station* station : node.details->stations) {
      --station->transfers;
      if (node.is_public) --station->transfer.backlog;
    }
  }
  node.retired = true;
  vacant_.push_back(node.seat);
  NodePtr last = std::move(seats_[node.seat]);
  if (keeps_retired) retired.push_back(std::move(last));
  if (empty() && seats_.size() > kept_seats) {
    seats_ = std::vector<NodePtr>();
    vacant_ = std::vector<std::uint32_t>();
  }
}

void Graph::settle() {
  while (!all_met_.empty() || !all_ended_.empty()) {
    if (all_met_.empty()) {
      Node& node = take_last(all_ended_);
      if (!node.concluded) {
        conclude(node);
      } else if (node.has_ended()) {
        retire(node);
      }
      continue;
    }
    Node& node = take_last(all_met_);
    if (node.failure) {
      release(node);
    } else if (node.state == OperationState::waiting && node.target != nullptr) {
      enqueue(node);
    } else {
      // A barrier, or a composite with all its parts: it stands for what it has gathered.
      announce_issue(node);
      release(node);
    }
  }
}

}  // namespace hoist::schedule
