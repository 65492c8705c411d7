#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include "schedule/node.hpp"

namespace hoist::schedule {

/// Which of two ready operations goes first: the higher priority, then the earlier turn.
struct Precedence {
  /// If not zero, turns are times of submission, and waiting this long is worth one priority.
  std::chrono::nanoseconds ageing{};

  [[nodiscard]] auto rank(const Node& node) const noexcept {
    const std::int64_t urgency = node.urgency();
    const std::int64_t first = ageing.count() > 0 ? node.turn - urgency * ageing.count() : -urgency;
    return std::tuple(first, node.turn, node.id);
  }
  bool operator()(const Node& left, const Node& right) const noexcept {
    return rank(left) < rank(right);
  }
  /// Either may be null.
  [[nodiscard]] Node* first_of(Node* left, Node* right) const noexcept {
    return left == nullptr || (right != nullptr && (*this)(*right, *left)) ? right : left;
  }
};

/// Operations whose dependencies are met. Most become ready in the order of their turns, and join a
/// plain line for their priority, at a cost that does not grow with its length. The others are
/// kept sorted.
class ReadyQueue {
 public:
  explicit ReadyQueue(Precedence precedence) : precedence_(precedence), late_(precedence) {}

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Null if it is empty.
  [[nodiscard]] Node* front() noexcept { return empty() ? nullptr : find_front(); }
  /// The first ones, in order.
  [[nodiscard]] std::vector<Node*> foremost(std::size_t count);

  void insert(Node& node) noexcept;
  void erase(Node& node) noexcept;

 private:
  using Line = boost::intrusive::list<Node, boost::intrusive::base_hook<LineHook>,
                                      boost::intrusive::constant_time_size<false>>;

  Node* find_front() noexcept;

  Precedence precedence_;
  std::size_t size_ = 0;
  std::array<std::uint64_t, 4> occupied_{};  // a bit for each line
  boost::intrusive::multiset<Node, boost::intrusive::compare<Precedence>> late_;
  std::array<Line, 256> lines_;
};

}  // namespace hoist::schedule
