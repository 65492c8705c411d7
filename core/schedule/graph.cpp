#include "schedule/graph.hpp"

#include <algorithm>
#include <utility>

namespace hoist::schedule {
namespace {

bool can_follow(const Node& node, const Node& dependency) {
  return dependency.state == OperationState::issued && !dependency.error && node.domain &&
         node.domain == dependency.domain;
}

/// Keeps the latest tick of each stream.
void merge_fences(Node& node, const Node& dependency) {
  for (const backend::Fence& fence : dependency.fences) {
    const auto known = std::ranges::find(node.fences, fence.stream, &backend::Fence::stream);
    if (known == node.fences.end()) {
      node.fences.push_back(fence);
    } else {
      known->tick = std::max(known->tick, fence.tick);
    }
  }
}

NodePtr take_last(std::vector<NodePtr>& nodes) {
  NodePtr node = std::move(nodes.back());
  nodes.pop_back();
  return node;
}

}  // namespace

void Graph::set_error(Node& node, const std::exception_ptr& error, bool cancelled) {
  if (node.error || !error) return;
  node.error = error;
  node.cancelled = cancelled;
}

void Graph::depend(const NodePtr& node, Node& dependency) {
  if (dependency.has_ended()) {
    set_error(*node, dependency.error, dependency.cancelled);
    return;
  }
  const bool met = can_follow(*node, dependency);
  if (met) {
    merge_fences(*node, dependency);
  } else {
    ++node->unmet;
  }
  ++node->unended;
  dependency.dependents.push_back({node, met});
}

void Graph::close(const NodePtr& node) {
  meet(node);
  settle();
}

void Graph::issued(const NodePtr& node, backend::Fence fence) {
  node->fences.clear();
  node->fences.push_back(std::move(fence));
  announce_issue(*node);
  settle();
}

void Graph::finished(const NodePtr& node) {
  release(node);
  settle();
}

void Graph::cancel(const NodePtr& node) {
  conclude(node);
  settle();
}

void Graph::disposed(const NodePtr& node) {
  end(*node);
  settle();
}

void Graph::meet(const NodePtr& node) {
  if (--node->unmet == 0) all_met_.push_back(node);
}

void Graph::release(const NodePtr& node) {
  if (--node->unended == 0) all_ended_.push_back(node);
}

void Graph::announce_issue(Node& node) {
  node.state = OperationState::issued;
  progressed = true;
  for (Node::Edge& edge : node.dependents) {
    if (edge.met || edge.dependent->concluded || !can_follow(*edge.dependent, node)) continue;
    edge.met = true;
    merge_fences(*edge.dependent, node);
    meet(edge.dependent);
  }
}

void Graph::conclude(NodePtr node) {
  node->concluded = true;
  if (node->work) {
    concluded.push_back(std::move(node));
  } else {
    end(*node);
  }
}

void Graph::end(Node& node) {
  node.fences.clear();
  node.state = !node.error      ? OperationState::done
               : node.cancelled ? OperationState::cancelled
                                : OperationState::failed;
  ++ended;
  progressed = true;
  for (const Node::Edge& edge : std::exchange(node.dependents, {})) {
    if (edge.dependent->concluded) continue;
    set_error(*edge.dependent, node.error, node.cancelled);
    if (!edge.met) meet(edge.dependent);
    release(edge.dependent);
  }
}

void Graph::settle() {
  while (!all_met_.empty() || !all_ended_.empty()) {
    if (all_met_.empty()) {
      conclude(take_last(all_ended_));
      continue;
    }
    NodePtr node = take_last(all_met_);
    if (node->error) {
      release(node);
    } else if (node->state == OperationState::waiting && node->queue != nullptr) {
      node->state = OperationState::ready;
      ready.push_back(std::move(node));
    } else {
      // A barrier, or a composite with all its parts: it stands for what it has gathered.
      announce_issue(*node);
      release(node);
    }
  }
}

}  // namespace hoist::schedule
