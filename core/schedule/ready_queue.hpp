#pragma once

#include <algorithm>
#include <vector>

#include "schedule/node.hpp"

namespace hoist::schedule {

/// Operations whose dependencies are met: highest priority first, then first submitted.
class ReadyQueue {
 public:
  static bool goes_after(const NodePtr& left, const NodePtr& right) noexcept {
    if (left->priority != right->priority) return left->priority < right->priority;
    return left->turn != right->turn ? left->turn > right->turn : left->id > right->id;
  }

  [[nodiscard]] bool empty() const noexcept { return heap_.empty(); }
  [[nodiscard]] std::size_t size() const noexcept { return heap_.size(); }
  [[nodiscard]] const NodePtr& top() const noexcept { return heap_.front(); }

  void push(NodePtr node) {
    heap_.push_back(std::move(node));
    std::push_heap(heap_.begin(), heap_.end(), goes_after);
  }

  void reorder() { std::make_heap(heap_.begin(), heap_.end(), goes_after); }

  NodePtr pop() {
    std::pop_heap(heap_.begin(), heap_.end(), goes_after);
    NodePtr node = std::move(heap_.back());
    heap_.pop_back();
    return node;
  }

 private:
  std::vector<NodePtr> heap_;
};

}  // namespace hoist::schedule
