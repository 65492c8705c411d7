// Waiting for operations, changing them, and the scheduler's own life.
#include "schedule/scheduler.hpp"

#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "schedule/dispatcher.hpp"
#include "schedule/running.hpp"

namespace hoist::schedule {

Scheduler::Scheduler(unsigned host_threads, const config::SchedulerSettings& settings)
    : queue_limit_(settings.queue_limit),
      dispatcher_(std::make_unique<Dispatcher>(host_threads, settings)) {}

Scheduler::~Scheduler() = default;

void Scheduler::attach(std::shared_ptr<backend::Stream> compute,
                       std::span<const std::shared_ptr<backend::Stream>> transfer) {
  const Lock lock = dispatcher().acquire();
  dispatcher_->stations.attach(std::move(compute), transfer);
}

bool Scheduler::await(Node& node, std::optional<Seconds> timeout) {
  if (node.has_ended()) return true;
  if (!timeout && Running::current() != nullptr && &Running::current()->node == &node) {
    fail(ErrorCode::invalid_argument, "operation {} cannot wait for itself", node.id);
  }
  Lock lock = dispatcher().acquire();
  return dispatcher_->await(lock, node, {}, timeout);
}

bool Scheduler::order(backend::Stream& stream, Node& node, std::optional<Seconds> timeout) {
  std::vector<backend::Fence> fences;
  if (!node.has_ended()) {
    const backend::Domain domain = stream.device().description().stream_domain;
    Lock lock = dispatcher().acquire();
    if (!dispatcher_->await(lock, node, domain, timeout)) return false;
    if (!node.has_ended()) fences = node.details->fences;
  }
  if (node.has_ended() && node.failure) std::rethrow_exception(node.report());
  for (const backend::Fence& fence : fences) stream.follow(fence);
  return true;
}

void Scheduler::while_blocked(const std::function<void()>& wait) {
  Lock lock = dispatcher().acquire();
  dispatcher_->stand_aside([&] { unlocked(lock, wait); });
}

bool Scheduler::is_busy() {
  const Lock lock = dispatcher().acquire();
  return !dispatcher_->graph.empty();
}

bool Scheduler::cancel(const NodePtr& node) {
  const auto reason = Failure::cancellation(fmt::format("operation {} was cancelled", node->id));
  Lock lock = dispatcher().acquire();
  if (!node->can_be_cancelled()) return false;
  dispatcher_->graph.cancel(*node, reason);
  dispatcher_->dispose_of(lock, {&node, 1});
  dispatcher_->publish(lock);
  return true;
}

void Scheduler::cut_short(const Operation& operation) {
  const NodePtr& whole = Access::node(operation);
  if (cancel(whole) || whole->kind != Node::Kind::composite) return;
  const auto reason = Failure::cancellation(fmt::format("operation {} was cancelled", whole->id));
  std::vector<NodePtr> parts;
  {
    const Lock lock = dispatcher().acquire();
    whole->fail(reason);
    for (const Node* part : whole->dependencies) {
      if (part != nullptr && part->can_be_cancelled())
        parts.push_back(dispatcher_->graph.owner_of(*part));
    }
  }
  for (const NodePtr& part : parts) cancel(part);
}

void Scheduler::raise(const Operation& operation, std::uint8_t priority) {
  Lock lock = dispatcher().acquire();
  dispatcher_->graph.raise(*Access::node(operation), priority);
  dispatcher_->publish(lock);
}

bool Scheduler::step() {
  Lock lock = dispatcher().acquire();
  if (!dispatcher_->is_stepped()) {
    fail(ErrorCode::invalid_argument, "a runtime is stepped only if scheduler.manual is set");
  }
  return dispatcher_->step(lock);
}

Queue Scheduler::host_queue() {
  return Access::make<Queue>(shared_from_this(), &dispatcher().host);
}

Queue Scheduler::queue(const backend::Device& device) {
  const Lock lock = dispatcher().acquire();
  return Access::make<Queue>(shared_from_this(), &dispatcher_->stations.of(device).compute);
}

Queue Scheduler::queue(std::string_view device_type) {
  const Lock lock = dispatcher().acquire();
  return Access::make<Queue>(shared_from_this(), &dispatcher_->stations.of(device_type));
}

void Scheduler::stop() {
  Lock lock(dispatcher_->mutex);
  if (dispatcher_->stopped) return;
  dispatcher_->end_flood(lock);
  dispatcher_->stopped = Failure::cancellation("the runtime has been destroyed");
  dispatcher_->wake_all(lock);
}

void Scheduler::shut_down() {
  stop();
  Lock lock(dispatcher_->mutex);
  dispatcher_->shut_down(lock);
}

Composite::Composite(NodePtr node) : node_(std::move(node)) {
  const Lock lock(scheduler().dispatcher_->mutex);
  Graph::reopen(*node_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory for a worklist runs out
Composite::~Composite() {
  Dispatcher& dispatcher = *scheduler().dispatcher_;
  Lock lock(dispatcher.mutex);
  dispatcher.graph.close(*node_);
  dispatcher.publish(lock);
}

Scheduler& Composite::scheduler() const noexcept { return *node_->scheduler; }

std::uint64_t Composite::id() const noexcept { return node_->id; }

std::uint8_t Composite::priority() const noexcept { return node_->urgency(); }

const std::vector<Operation>& Composite::after() const noexcept { return node_->details->after; }

bool Composite::has_failed() const {
  const Lock lock(scheduler().dispatcher_->mutex);
  return node_->failure != nullptr;
}

void Composite::fail(const std::exception_ptr& error) {
  const Lock lock(scheduler().dispatcher_->mutex);
  node_->fail(error);
}

}  // namespace hoist::schedule
