// The public Queue. Its target is the host's, a device's compute target, or a type's.
#include "hoist/queue.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "base/thread_role.hpp"
#include "schedule/admission.hpp"
#include "schedule/running.hpp"

namespace hoist {
namespace {

using schedule::Dispatcher;
using schedule::Lane;
using schedule::Lock;
using schedule::Node;
using schedule::Target;

bool belongs_to(const Node& node, const Target& target) {
  return node.target == &target || std::ranges::any_of(target.lanes, [&](const Lane* lane) {
           return node.target == lane->target ||
                  (node.details && std::ranges::count(node.details->stations, lane->station) > 0);
         });
}

/// Whether it is aimed at the type of the target's devices, and could still go to one of them.
bool may_come_to(const Node& node, const Target& target) {
  return !node.has_started() && !target.lanes.empty() &&
         node.target == target.lanes.front()->station->type;
}

}  // namespace

void schedule::Scheduler::retry_as_operations_end(const backend::Device& device,
                                                  const std::function<bool()>& retry) {
  constexpr std::chrono::seconds patience{2};
  const Running* own = Running::current();
  if (own == nullptr && ThreadRole::served() != nullptr) return;  // it may be holding up a stream
  Lock lock = dispatcher().acquire();
  const Station& station = dispatcher_->stations.of(device);
  // What has not started may be waiting for the caller.
  const bool all_will_start = own == nullptr && !station.paused && !dispatcher_->is_stepped();
  std::vector<NodePtr> pending = dispatcher_->graph.select([&](const Node& node) {
    if (!node.is_public || node.has_ended()) return false;
    if (!belongs_to(node, station.compute) && !may_come_to(node, station.compute)) return false;
    return all_will_start || node.state == OperationState::issued ||
           (node.is_transfer && !station.paused && (own == nullptr || node.has_started()));
  });
  for (const NodePtr& node : pending) node->awaited = true;
  const bool is_in_a_chain = own != nullptr || !pending.empty();

  const auto has_ended = [](const NodePtr& node) { return node->has_ended(); };
  const auto one_has_ended = [&] { return std::erase_if(pending, has_ended) > 0; };
  while (!pending.empty() && dispatcher_->sleep(lock, Clock::now() + patience, one_has_ended)) {
    lock.unlock();
    if (retry()) return;
    lock.lock();
  }
  lock.unlock();

  // A worker that served one of those may let go of its buffers a moment after it has ended.
  for (int nap = 0; is_in_a_chain && nap < 200 && !retry(); ++nap) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

QueueStatus Queue::status() const {
  Dispatcher& dispatcher = scheduler_->dispatcher();
  const Lock lock = dispatcher.acquire();
  QueueStatus status{.length = target_->backlog,
                     .paused = dispatcher.is_paused(*target_),
                     .available = dispatcher.is_available(*target_)};
  if (target_ == &dispatcher.host) {
    status.running = dispatcher.host_running;
    status.last_activity = dispatcher.host_activity;
  }
  for (const Lane* lane : target_->lanes) {
    if (lane->target != target_) status.length += lane->target->backlog;
    status.running += lane->in_flight.size();
    status.pending_transfers += lane->station->transfers;
    status.last_activity = std::max(status.last_activity, lane->station->last_activity);
  }
  if (status.running > 0) status.last_activity = schedule::Clock::now();
  return status;
}

std::size_t Queue::clear() const {
  const auto reason = schedule::Failure::cancellation("its queue was cleared");
  Dispatcher& dispatcher = scheduler_->dispatcher();
  Lock lock = dispatcher.acquire();
  const std::vector<schedule::NodePtr> doomed = dispatcher.graph.select([&](const Node& node) {
    return node.is_public && node.can_be_cancelled() && belongs_to(node, *target_);
  });
  for (const schedule::NodePtr& node : doomed) dispatcher.graph.cancel(*node, reason);
  dispatcher.dispose_of(lock, doomed);
  dispatcher.publish(lock);
  return doomed.size();
}

void Queue::pause() const { set_paused(true); }

void Queue::resume() const { set_paused(false); }

void Queue::set_paused(bool paused) const {
  Dispatcher& dispatcher = scheduler_->dispatcher();
  Lock lock = dispatcher.acquire();
  if (target_ == &dispatcher.host) dispatcher.host_paused = paused;
  for (const Lane* lane : target_->lanes) lane->station->paused = paused;
  dispatcher.wake_all(lock);
}

Operation Queue::available() const {
  schedule::Scheduler::Admission entry(*scheduler_, Node::Kind::barrier, 0);
  entry.begin();
  entry.enter(nullptr);
  entry.dispatcher.close_when_available(entry.node, *target_);
  return entry.leave_open();
}

Operation Queue::drained() const {
  schedule::Scheduler::Admission entry(*scheduler_, Node::Kind::barrier, 0);
  schedule::Graph& graph = entry.dispatcher.graph;
  entry.begin();
  entry.enter(nullptr);
  const auto is_held = [&](const Node& node) {
    return belongs_to(node, *target_) || may_come_to(node, *target_);
  };
  for (const schedule::NodePtr& node : graph.select(is_held)) {
    graph.depend(*entry.node, *node, schedule::Bond::order);
  }
  return entry.finish();
}

}  // namespace hoist
