#pragma once

#include <boost/intrusive/set.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "schedule/node.hpp"

namespace hoist::schedule {

/// Which of two ready operations goes first: the higher priority, then the earlier turn.
struct Precedence {
  /// If not zero, turns are times of submission, and waiting this long is worth one priority.
  std::chrono::nanoseconds ageing{};

  [[nodiscard]] bool operator()(const Node* left, const Node* right) const noexcept;
  /// Either may be null.
  [[nodiscard]] Node* first_of(Node* left, Node* right) const noexcept {
    return left == nullptr || (right != nullptr && (*this)(right, left)) ? right : left;
  }
};

/// Operations whose dependencies are met. Each priority has a level of its own, so the cost does
/// not grow with the length while operations become ready in about the order of their turns.
class ReadyQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  /// How many have at least this priority.
  [[nodiscard]] std::size_t count_from(std::uint8_t priority) const noexcept;

  /// Null if it is empty.
  [[nodiscard]] Node* front(Precedence precedence) noexcept;
  /// The first ones, in order.
  [[nodiscard]] std::vector<Node*> foremost(std::size_t count, Precedence precedence);

  void insert(Node& node) noexcept;
  void erase(Node& node) noexcept;

 private:
  struct ByTurn {
    bool operator()(const Node& left, const Node& right) const noexcept {
      return left.turn != right.turn ? left.turn < right.turn : left.id < right.id;
    }
  };
  using Level = boost::intrusive::multiset<Node, boost::intrusive::compare<ByTurn>>;

  std::size_t size_ = 0;
  std::array<std::uint64_t, 4> occupied_{};  // a bit for each level
  std::array<Level, 256> levels_;
};

}  // namespace hoist::schedule
