#include "schedule/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/thread_role.hpp"

namespace hoist::schedule {
namespace {

std::exception_ptr cancellation(const std::string& reason) {
  return std::make_exception_ptr(Error(ErrorCode::cancelled, reason));
}

std::function<void(const Site*)> on_device(Scheduler::DeviceWork work) {
  return [work = std::move(work)](const Site* site) { work(*site); };
}

}  // namespace

void Scheduler::attach(std::shared_ptr<backend::Stream> compute,
                       std::span<const std::shared_ptr<backend::Stream>> transfer) {
  const Lock lock(mutex_);
  queues_.attach(std::move(compute), transfer);
}

NodePtr Scheduler::make_node(std::function<void(const Site*)> work, std::uint8_t priority) {
  auto node = std::make_shared<Node>();
  node->scheduler = shared_from_this();
  node->work = std::move(work);
  node->priority = priority;
  return node;
}

Operation Scheduler::admit(Lock& lock, NodePtr node, std::span<const Operation> after,
                           Composite* whole) {
  for (const Operation& dependency : after) {
    if (Access::node(dependency)->scheduler.get() != this) {
      fail(ErrorCode::invalid_argument, "operation {} belongs to another runtime", dependency.id());
    }
  }
  node->id = ++last_id_;
  node->turn = whole != nullptr ? whole->node_->turn : node->id;
  Graph::set_error(*node, stopped_, true);
  for (const Operation& dependency : after) graph_.depend(node, *Access::node(dependency));
  if (whole != nullptr) graph_.depend(whole->node_, *node);
  graph_.close(node);
  publish(lock);
  return Access::make<Operation>(std::move(node));
}

Operation Scheduler::submit(HostWork work, const OperationOptions& options, Composite* whole) {
  const NodePtr node =
      make_node([work = std::move(work)](const Site*) { work(); }, options.priority);
  node->queue = &host_queue_;
  Lock lock(mutex_);
  return admit(lock, node, options.after, whole);
}

Operation Scheduler::submit(const backend::Device& device, backend::Stream::Purpose purpose,
                            DeviceWork work, const OperationOptions& options, Composite* whole) {
  const NodePtr node = make_node(on_device(std::move(work)), options.priority);
  Lock lock(mutex_);
  DeviceQueue& queue = queues_.of(device, purpose);
  node->queue = &queue;
  node->domain = queue.domain;
  return admit(lock, node, options.after, whole);
}

Operation Scheduler::submit(std::string_view device_type, DeviceWork work,
                            const OperationOptions& options) {
  const NodePtr node = make_node(on_device(std::move(work)), options.priority);
  Lock lock(mutex_);
  DeviceQueue& queue = queues_.of(device_type);
  node->queue = &queue;
  node->domain = queue.domain;
  return admit(lock, node, options.after, nullptr);
}

Operation Scheduler::compose(backend::Domain domain,
                             std::function<void(std::shared_ptr<Composite>)> start,
                             const OperationOptions& options) {
  const NodePtr node = make_node({}, options.priority);
  node->work = [self = std::weak_ptr(node), start = std::move(start),
                after = options.after](const Site*) {
    const auto composite = std::make_shared<Composite>(self.lock(), after);
    try {
      start(composite);
    } catch (...) {
      composite->fail(std::current_exception());  // before it can count as issued
    }
  };
  node->queue = &host_queue_;
  node->domain = domain;
  Lock lock(mutex_);
  return admit(lock, node, options.after, nullptr);
}

Operation Scheduler::barrier(std::span<const Operation> after) {
  const NodePtr node = make_node({}, 0);
  if (!after.empty()) node->domain = Access::node(after.front())->domain;
  Lock lock(mutex_);
  return admit(lock, node, after, nullptr);
}

Operation Scheduler::record(const std::shared_ptr<backend::Stream>& stream) {
  const NodePtr node = make_node({}, 0);
  node->domain = stream->device().description().stream_domain;
  node->state = OperationState::running;
  Lock lock(mutex_);
  node->id = ++last_id_;
  if (shut_down_) {
    lock.unlock();
    stream->drain();
    lock.lock();
    Graph::set_error(*node, stopped_, true);
    graph_.finished(node);
  } else {
    track(lock, node, stream, nullptr);
  }
  publish(lock);
  return Access::make<Operation>(node);
}

bool Scheduler::lend_place() {
  if (ThreadRole::served() != &host_queue_) return false;
  --host_runners_;
  wake_host();
  return true;
}

void Scheduler::while_blocked(const std::function<void()>& wait) {
  Lock lock(mutex_);
  const bool lent = lend_place();
  lock.unlock();
  wait();
  lock.lock();
  if (lent) ++host_runners_;
}

bool Scheduler::is_busy() {
  const Lock lock(mutex_);
  return graph_.ended != last_id_;
}

bool Scheduler::block(Lock& lock, std::optional<Seconds> timeout,
                      const std::function<bool()>& done) {
  if (done()) return true;
  const bool lent = lend_place();
  ++waiters_;
  if (timeout) {
    constexpr Seconds year = std::chrono::hours(24 * 365);
    progressed_.wait_for(lock, *timeout > Seconds{} ? std::min(*timeout, year) : Seconds{}, done);
  } else {
    progressed_.wait(lock, done);
  }
  --waiters_;
  if (lent) ++host_runners_;
  return done();
}

bool Scheduler::await(Node& node, std::optional<Seconds> timeout) {
  if (node.has_ended()) return true;
  Lock lock(mutex_);
  return block(lock, timeout, [&] { return node.has_ended(); });
}

void Scheduler::order(backend::Stream& stream, Node& node) {
  std::vector<backend::Fence> fences;
  if (!node.has_ended()) {
    const bool shares = node.domain == stream.device().description().stream_domain;
    const auto can_follow = [&] {
      return shares && node.state == OperationState::issued && !node.error;
    };
    Lock lock(mutex_);
    block(lock, std::nullopt, [&] { return node.has_ended() || can_follow(); });
    if (can_follow()) fences = node.fences;
  }
  if (node.has_ended() && node.error) std::rethrow_exception(node.error);
  for (const backend::Fence& fence : fences) stream.follow(fence);
}

bool Scheduler::cancel(const NodePtr& node) {
  Lock lock(mutex_);
  if (node->concluded || node->state > OperationState::ready) return false;
  Graph::set_error(*node, cancellation(fmt::format("operation {} was cancelled", node->id)), true);
  graph_.cancel(node);
  publish(lock);
  return true;
}

void Scheduler::raise(const Operation& operation, std::uint8_t priority) {
  Node& node = *Access::node(operation);
  const Lock lock(mutex_);
  if (node.priority >= priority) return;
  node.priority = priority;
  if (node.queue != nullptr) node.queue->reorder();
}

void Scheduler::stop() {
  const Lock lock(mutex_);
  if (!stopped_) stopped_ = cancellation("the runtime has been destroyed");
}

void Scheduler::shut_down() {
  stop();
  Lock lock(mutex_);
  block(lock, std::nullopt, [&] { return graph_.ended == last_id_; });
  shut_down_ = true;
  lock.unlock();
  workers_.join();
  queues_.detach_all();
}

// Reopens the operation, and keeps it from ending when its start returns.
Composite::Composite(NodePtr node, std::vector<Operation> after)
    : node_(std::move(node)), after_(std::move(after)) {
  const Scheduler::Lock lock(scheduler().mutex_);
  node_->unmet = 1;
  ++node_->unended;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory for a queue entry runs out
Composite::~Composite() {
  Scheduler::Lock lock(scheduler().mutex_);
  scheduler().graph_.close(node_);
  scheduler().publish(lock);
}

bool Composite::has_failed() const {
  const Scheduler::Lock lock(scheduler().mutex_);
  return node_->error != nullptr;
}

void Composite::fail(const std::exception_ptr& error) {
  const Scheduler::Lock lock(scheduler().mutex_);
  Graph::set_error(*node_, error);
}

}  // namespace hoist::schedule
