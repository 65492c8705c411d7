#include "schedule/ready_queue.hpp"

#include <algorithm>
#include <bit>

namespace hoist::schedule {

Node* ReadyQueue::find_front() noexcept {
  Node* best = late_.empty() ? nullptr : &*late_.begin();
  for (std::size_t word = occupied_.size(); word-- > 0;) {
    for (std::uint64_t bits = occupied_[word]; bits != 0; bits ^= std::bit_floor(bits)) {
      best = precedence_.first_of(best, &lines_[word * 64 + std::bit_width(bits) - 1].front());
      if (precedence_.ageing.count() == 0) return best;
    }
  }
  return best;
}

std::vector<Node*> ReadyQueue::foremost(std::size_t count) {
  std::vector<Node*> nodes;
  nodes.reserve(std::min(count, size_));
  while (nodes.size() < count && !empty()) {
    nodes.push_back(front());
    erase(*nodes.back());
  }
  for (Node* node : nodes) insert(*node);
  return nodes;
}

void ReadyQueue::insert(Node& node) noexcept {
  const std::uint8_t priority = node.urgency();
  Line& line = lines_[priority];
  node.is_late = !line.empty() && precedence_(node, line.back());
  if (node.is_late) {
    late_.insert(node);
  } else {
    line.push_back(node);
    occupied_[priority / 64] |= std::uint64_t{1} << priority % 64;
  }
  ++size_;
  node.queue = this;
}

void ReadyQueue::erase(Node& node) noexcept {
  if (node.is_late) {
    late_.erase(late_.iterator_to(node));
  } else {
    const std::uint8_t priority = node.urgency();
    Line& line = lines_[priority];
    line.erase(line.iterator_to(node));
    if (line.empty()) occupied_[priority / 64] &= ~(std::uint64_t{1} << priority % 64);
  }
  --size_;
  node.queue = nullptr;
}

}  // namespace hoist::schedule
