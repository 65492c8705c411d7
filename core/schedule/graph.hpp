#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "schedule/node.hpp"

namespace hoist::schedule {

/// The rules by which operations become ready, enter their target's queue, and end. It has no
/// threads or locks: the scheduler reports what happened, and collects what follows from it.
///
/// Unless it is cancelled itself, an operation ends only after all its dependencies have, even when
/// one has failed. So whoever waits for it knows that nothing behind it still touches memory.
class Graph {
 public:
  /// Takes in an operation that is still open for dependencies.
  void add(NodePtr node);
  /// `node` must be open: new, or a composite that is adding its parts.
  void depend(Node& node, Node& dependency, Bond bond);
  /// No more dependencies will be added.
  void close(Node& node);
  /// Opens a composite that has started, and keeps it from ending until it is closed again.
  static void reopen(Node& node);
  /// Counts a transfer among a device's.
  static void involve(Node& node, Station& station);

  /// Lends a priority to an operation and all that it waits for.
  void raise(Node& node, std::uint8_t priority);

  /// Takes it out of its queue.
  static void start(Node& node);
  /// Its work has been handed to a device, and finishes at `fence`.
  void issued(Node& node, backend::Fence fence);
  /// Its own work has finished, or has been skipped.
  void finished(Node& node);
  /// Concludes it now, for the caller to dispose of. It must not have started.
  void cancel(Node& node, const std::shared_ptr<Failure>& reason);
  /// The captures of a concluded operation have been destroyed.
  void disposed(Node& node);

  /// The graph owns an operation until it retires, and so uses plain pointers itself.
  [[nodiscard]] const NodePtr& owner_of(const Node& node) const noexcept {
    return seats_[node.seat];
  }
  [[nodiscard]] bool empty() const noexcept { return vacant_.size() == seats_.size(); }
  /// Those that have not retired and pass the test, in no order.
  [[nodiscard]] std::vector<NodePtr> select(const std::function<bool(const Node&)>& test) const;

  // What followed, for the scheduler to take.
  std::vector<NodePtr> concluded;  ///< their captures are to be destroyed
  std::vector<Target*> stirred;    ///< their lanes may have something new to take
  std::vector<NodePtr> retired;    ///< only while `keeps_retired`; else they are let go at once
  bool keeps_retired = false;
  bool progressed = false;  ///< something awaited was issued or has ended

 private:
  void meet(Node& node);
  void release(Node& node);
  void enqueue(Node& node);
  static void leave_backlog(Node& node);
  void announce_issue(Node& node);
  void conclude(Node& node);
  void end(Node& node);
  void let_go(Node& node, Node::Edge& edge);
  void retire(Node& node);
  void settle();

  std::vector<NodePtr> seats_;
  std::vector<std::uint32_t> vacant_;
  // Worklists instead of recursion: chains may be millions long.
  std::vector<Node*> all_met_;
  std::vector<Node*> all_ended_;
  std::vector<Node*> to_raise_;
};

}  // namespace hoist::schedule
