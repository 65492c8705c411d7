#pragma once

#include <exception>
#include <vector>

#include "schedule/node.hpp"

namespace hoist::schedule {

/// The rules by which operations become ready and end. It has no threads, locks or devices: the
/// scheduler reports what happened, and collects what follows from it.
///
/// Unless it is cancelled itself, an operation ends only after all its dependencies have, even when
/// one has failed. So whoever waits for it knows that nothing behind it still touches memory.
class Graph {
 public:
  /// `node` must still be open: new, or a composite that is adding its parts.
  void depend(const NodePtr& node, Node& dependency);
  /// No more dependencies will be added.
  void close(const NodePtr& node);

  /// Its work has been handed to a device, and finishes at `fence`.
  void issued(const NodePtr& node, backend::Fence fence);
  /// Its own work has finished, or has been skipped.
  void finished(const NodePtr& node);
  /// Concludes it now. It must not have started.
  void cancel(const NodePtr& node);
  /// The work of one of `concluded` has been destroyed.
  void disposed(const NodePtr& node);

  /// The first error stands.
  static void set_error(Node& node, const std::exception_ptr& error, bool cancelled = false);

  // What followed, for the scheduler to take.
  std::vector<NodePtr> ready;
  std::vector<NodePtr> concluded;
  bool progressed = false;  ///< something was issued or has ended
  std::uint64_t ended = 0;

 private:
  void meet(const NodePtr& node);
  void release(const NodePtr& node);
  void announce_issue(Node& node);
  void conclude(NodePtr node);
  void end(Node& node);
  void settle();

  // Worklists instead of recursion: chains may be millions long.
  std::vector<NodePtr> all_met_;
  std::vector<NodePtr> all_ended_;
};

}  // namespace hoist::schedule
