#include "schedule/ready_queue.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

namespace hoist::schedule {

bool Precedence::operator()(const Node* left, const Node* right) const noexcept {
  const auto rank = [&](const Node& node) {
    const std::int64_t urgency = node.urgency();
    const std::int64_t first = ageing.count() > 0 ? node.turn - urgency * ageing.count() : -urgency;
    return std::tuple(first, node.turn, node.id);
  };
  return rank(*left) < rank(*right);
}

std::size_t ReadyQueue::count_from(std::uint8_t priority) const noexcept {
  std::size_t count = 0;
  for (std::size_t level = priority; level < levels_.size(); ++level) {
    count += levels_[level].size();
  }
  return count;
}

Node* ReadyQueue::front(Precedence precedence) noexcept {
  if (empty()) return nullptr;
  Node* best = nullptr;
  for (std::size_t word = occupied_.size(); word-- > 0;) {
    for (std::uint64_t bits = occupied_[word]; bits != 0; bits ^= std::bit_floor(bits)) {
      Node* head = &*levels_[word * 64 + std::bit_width(bits) - 1].begin();
      if (precedence.ageing.count() == 0) return head;
      best = precedence.first_of(best, head);
    }
  }
  return best;
}

std::vector<Node*> ReadyQueue::foremost(std::size_t count, Precedence precedence) {
  std::vector<Node*> nodes;
  nodes.reserve(std::min(count, size_));
  while (nodes.size() < count && !empty()) {
    nodes.push_back(front(precedence));
    erase(*nodes.back());
  }
  for (Node* node : nodes) insert(*node);
  return nodes;
}

void ReadyQueue::insert(Node& node) noexcept {
  const std::uint8_t priority = node.urgency();
  Level& level = levels_[priority];
  if (level.empty() || ByTurn()(*level.rbegin(), node)) {
    level.push_back(node);
  } else {
    level.insert(node);
  }
  occupied_[priority / 64] |= std::uint64_t{1} << priority % 64;
  ++size_;
  node.queue = this;
}

void ReadyQueue::erase(Node& node) noexcept {
  const std::uint8_t priority = node.urgency();
  Level& level = levels_[priority];
  level.erase(level.iterator_to(node));
  if (level.empty()) occupied_[priority / 64] &= ~(std::uint64_t{1} << priority % 64);
  --size_;
  node.queue = nullptr;
}

}  // namespace hoist::schedule
