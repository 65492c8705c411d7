// The scheduler's three loops: one runs host operations, one issues to a stream, and one waits for
// a stream. Each is started when it has work and returns when it has none, so that an idle runtime
// uses no CPU.
#include <algorithm>
#include <iterator>
#include <utility>

#include "base/thread_role.hpp"
#include "schedule/scheduler.hpp"

namespace hoist::schedule {
namespace {

/// Stands for the tick of a stream that could not be marked.
constexpr std::uint64_t no_tick = 0;

template <class Body>
std::exception_ptr unlocked(std::unique_lock<std::mutex>& lock, const Body& body) {
  std::exception_ptr error;
  lock.unlock();
  try {
    body();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  return error;
}

}  // namespace

/// Acts on what the graph has concluded. May unlock for a while.
void Scheduler::publish(Lock& lock) {
  while (true) {
    for (NodePtr& node : graph_.ready) enqueue(std::move(node));
    graph_.ready.clear();
    if (std::exchange(graph_.progressed, false) && waiters_ > 0) progressed_.notify_all();
    if (graph_.concluded.empty()) return;

    const std::vector<NodePtr> concluded = std::exchange(graph_.concluded, {});
    lock.unlock();
    for (const NodePtr& node : concluded) node->work = nullptr;
    lock.lock();
    for (const NodePtr& node : concluded) graph_.disposed(node);
  }
}

void Scheduler::enqueue(NodePtr node) {
  ReadyQueue& queue = *node->queue;
  queue.push(std::move(node));
  if (&queue == &host_queue_) {
    wake_host();
  } else {
    wake_emptiest(static_cast<DeviceQueue&>(queue));
  }
}

void Scheduler::wake_host() {
  if (host_queue_.empty() || host_runners_ >= host_threads_) return;
  ++host_runners_;
  workers_.start([this] { run_host(); });
}

void Scheduler::wake(Lane& lane) {
  if (lane.issuing || lane.in_flight >= depth_ || lane.next() == nullptr) return;
  lane.issuing = true;
  workers_.start([this, &lane] { run_lane(lane); });
}

void Scheduler::wake_emptiest(const DeviceQueue& queue) {
  wake(**std::ranges::min_element(
      queue.lanes, {}, [](const Lane* lane) { return std::pair(lane->issuing, lane->in_flight); }));
}

/// Whether an operation just taken from a queue is still to be run.
bool Scheduler::start(const NodePtr& node) {
  if (node->concluded) return false;  // cancelled while it was queued
  node->state = OperationState::running;
  Graph::set_error(*node, stopped_, true);
  if (!node->error) return true;
  graph_.finished(node);
  return false;
}

void Scheduler::run_host() {
  const ThreadRole role(&host_queue_);
  Lock lock(mutex_);
  while (!host_queue_.empty() && host_runners_ <= host_threads_) {
    const NodePtr node = host_queue_.pop();
    if (start(node)) {
      Graph::set_error(*node, unlocked(lock, [&] { node->work(nullptr); }));
      graph_.finished(node);
    }
    publish(lock);
  }
  --host_runners_;
}

void Scheduler::run_lane(Lane& lane) {
  const ThreadRole role(&lane);
  Lock lock(mutex_);
  while (lane.in_flight < depth_ && lane.next() != nullptr) {
    const NodePtr node = lane.next()->pop();
    if (start(node)) {
      ++lane.in_flight;
      const std::vector<backend::Fence> leaders = std::exchange(node->fences, {});
      Graph::set_error(*node, unlocked(lock, [&] {
        for (const backend::Fence& leader : leaders) lane.stream->follow(leader);
        const Site site{lane.stream, lane.index};
        node->work(&site);
      }));
      // Even after an error: some of its work may have been queued.
      track(lock, node, lane.stream, &lane);
    }
    publish(lock);
  }
  lane.issuing = false;
}

/// Marks the stream, and has the operation finish when the stream gets there.
void Scheduler::track(Lock& lock, const NodePtr& node,
                      const std::shared_ptr<backend::Stream>& stream, Lane* lane) {
  std::uint64_t tick = no_tick;
  Graph::set_error(*node, unlocked(lock, [&] { tick = stream->mark(); }));
  graph_.issued(node, {stream, tick});
  const auto [watch, is_new] = watches_.try_emplace(stream.get());
  watch->second.emplace(tick, Pending{node, lane});
  if (is_new) workers_.start([this, stream] { run_watch(stream); });
}

void Scheduler::run_watch(const std::shared_ptr<backend::Stream>& stream) {
  const ThreadRole role(&watches_);
  Lock lock(mutex_);
  auto& pending = watches_.at(stream.get());
  while (!pending.empty()) {
    const auto first = pending.begin();
    const std::uint64_t tick = first->first;
    std::uint64_t reached = no_tick;
    const std::exception_ptr error = unlocked(lock, [&] {
      if (tick == no_tick) stream->drain();
      reached = stream->wait(tick);
    });

    Graph::set_error(*first->second.node, error);
    auto last = std::next(first);
    while (last != pending.end() && last->first != no_tick && last->first <= reached) ++last;
    for (auto entry = first; entry != last; entry = pending.erase(entry)) {
      const auto& [node, lane] = entry->second;
      graph_.finished(node);
      if (lane == nullptr) continue;
      --lane->in_flight;
      wake(*lane);
    }
    publish(lock);
  }
  watches_.erase(stream.get());
}

}  // namespace hoist::schedule
