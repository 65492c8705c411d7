#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/access.hpp"
#include "schedule/dispatcher.hpp"
#include "schedule/scheduler.hpp"

namespace hoist::schedule {

/// The device that holds a region; null for the host.
const backend::Device* home_of(const Region& region);

/// The way of a new operation into the graph. All that may throw or allocate much comes first,
/// without the lock.
class Scheduler::Admission {
 public:
  Admission(Scheduler& scheduler, Node::Kind kind, std::uint8_t priority)
      : dispatcher(scheduler.dispatcher()),
        node(std::make_shared<Node>(scheduler.shared_from_this(), kind, priority)) {}

  Details& details();
  /// Copies the memory that it declares, and notes the streams that any of it was allocated for.
  void declare(const OperationOptions& options);

  /// Throws if these are not operations of the same runtime.
  void check(std::span<const Operation> after) const;
  /// Checks them, and takes the lock.
  void begin(std::span<const Operation> after = {});
  /// Waits until the target's backlog is below the limit.
  void await_room(const Target& target);
  /// Counts it as a transfer of `device`, if any, and of those whose memory it declares. One that
  /// declares memory is the application's, and waits for room.
  void count_as_transfer(Station* device = nullptr);
  /// Puts it into the graph, open for more dependencies.
  void enter(Target* target, std::span<const Operation> after = {}, Node* whole = nullptr);
  /// Closes it, and sets off what follows.
  Operation finish();
  Operation leave_open();

  Dispatcher& dispatcher;
  NodePtr node;
  Lock lock;  ///< let go before the node is

 private:
  std::vector<Hazard> find_hazards();
  void infer_dependencies();
  void follow_stream_of(const Region& region);

  std::vector<Operation> behind_streams_;
};

}  // namespace hoist::schedule
