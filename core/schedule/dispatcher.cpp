#include "schedule/dispatcher.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/thread_role.hpp"
#include "schedule/self_wait.hpp"

namespace hoist::schedule {

Dispatcher::Dispatcher(unsigned host_threads, const config::SchedulerSettings& settings)
    : precedence{std::chrono::round<std::chrono::nanoseconds>(settings.ageing)},
      host_threads_(host_threads),
      settings_(settings) {}

std::int64_t Dispatcher::next_turn() noexcept {
  ++last_turn_;
  if (precedence.ageing.count() > 0) {
    const std::chrono::nanoseconds now = Clock::now().time_since_epoch();
    last_turn_ = std::max(last_turn_, now.count());
  }
  return last_turn_;
}

/// Tells lanes and blocked threads what has changed.
void Dispatcher::announce() {
  for (std::size_t i = 0; i < awaiting_availability_.size();) {
    const auto [node, target] = awaiting_availability_[i];
    if (!node->concluded && !stopped && !is_available(*target)) {
      ++i;
      continue;
    }
    awaiting_availability_.erase(awaiting_availability_.begin() + static_cast<std::ptrdiff_t>(i));
    node->fail(stopped);
    if (!node->concluded) graph.close(*node);
  }
  for (const Target* target : graph.stirred) {
    for (Lane* lane : target->lanes) wake(*lane);
  }
  graph.stirred.clear();
  if (std::exchange(graph.progressed, false) || eager_waiters_ > 0) progressed_.notify_all();
}

void Dispatcher::publish(Lock& lock) {
  announce();
  wake_host();
  if (graph.concluded.empty()) return;
  // With no workers left, all else has ended, and these are the caller's own.
  if (has_shut_down) return settle(lock);
  if (std::exchange(reaper_due_, true)) return;
  workers_.start([this] {
    const ThreadRole role(&graph);
    Lock own(mutex);
    reaper_due_ = false;
    settle(own);
    wake_host();
  });
}

/// Publishes on a thread that holds no other lock. The caller sees to new host work.
void Dispatcher::settle(Lock& lock) {
  announce();
  while (!graph.concluded.empty()) {
    wake_host();
    dispose_of(lock, std::exchange(graph.concluded, {}));
    announce();
  }
}

void Dispatcher::dispose_of(Lock& lock, std::span<const NodePtr> nodes) {
  // These end only after their captures, so one that owns the runtime must not wait for it here,
  // even on the application's own thread.
  const void* served = ThreadRole::served();
  if (served == nullptr) served = is_stepped() ? static_cast<const void*>(&settings_) : &graph;
  const ThreadRole role(served);
  lock.unlock();
  for (const NodePtr& node : nodes) node->drop_captures();
  lock.lock();
  for (const NodePtr& node : nodes) graph.disposed(*node);
}

void Dispatcher::wake_all(Lock& lock) {
  for (Lane& lane : stations.lanes()) wake(lane);
  publish(lock);
}

/// Takes an operation from its queue, and says whether it is still to be run.
bool Dispatcher::start(Node& node) {
  Graph::start(node);
  if (node.kind != Node::Kind::callback) node.fail(stopped);
  if (eager_waiters_ > 0) progressed_.notify_all();
  return !node.failure;
}

void Dispatcher::stand_aside(const std::function<void()>& wait) {
  const void* role = ThreadRole::served();
  if (role != &runners_ && role != &spares_) return wait();
  unsigned& places = role == &runners_ ? runners_ : spares_;
  --places;
  ++lenders_;
  wake_host();
  wait();
  --lenders_;
  ++places;
}

bool Dispatcher::sleep(Lock& lock, Clock::time_point deadline, const std::function<bool()>& done) {
  bool is_done = false;
  stand_aside([&] { is_done = progressed_.wait_until(lock, deadline, done); });
  return is_done;
}

bool Dispatcher::block(Lock& lock, std::optional<Seconds> timeout,
                       const std::function<bool()>& done, bool is_eager, Node* goal) {
  using namespace std::chrono_literals;
  constexpr Seconds year = 24h * 365;
  const Seconds patience = !timeout ? 100 * year : *timeout > 0s ? std::min(*timeout, year) : 0s;
  const auto deadline = Clock::now() + std::chrono::ceil<Clock::duration>(patience);
  // Where the application does the stepping, its wait would otherwise be for itself.
  const void* role = ThreadRole::served();
  const bool steps = is_stepped() && (role == nullptr || role == &settings_);
  const unsigned eager = is_eager || steps ? 1 : 0;
  // An unrelated function would run on top of this one, and might wait for it.
  const bool is_nested = role != nullptr && goal != nullptr;
  std::deque<NodePtr> needs;

  while (!done()) {
    if (Clock::now() >= deadline) return false;
    if (steps && is_stepped() && (is_nested ? step_towards(lock, *goal, needs) : step(lock))) {
      continue;
    }
    eager_waiters_ += eager;
    stand_aside([&] { progressed_.wait_until(lock, deadline); });
    eager_waiters_ -= eager;
  }
  return true;
}

bool Dispatcher::await(Lock& lock, Node& goal, backend::Domain follower,
                       std::optional<Seconds> timeout) {
  goal.awaited = true;
  const auto done = [&] { return goal.has_ended() || goal.can_lead(follower); };
  const backend::Stream* caller = backend::Stream::calling();
  if (timeout || caller == nullptr) return block(lock, timeout, done, false, &goal);

  // What it waits for is known only bit by bit, as parts are added and issued.
  while (!block(lock, std::chrono::milliseconds(20), done, false, &goal)) {
    if (!is_behind(*caller, goal, follower, settings_.depth, precedence)) continue;
    fail(ErrorCode::invalid_argument,
         "{}: a function on a stream cannot wait for a lease or an operation that is queued behind "
         "it; wait before queuing the function, or on another thread",
         caller->device().id());
  }
  return true;
}

bool Dispatcher::is_paused(const Target& target) const noexcept {
  if (&target == &host) return host_paused;
  return std::ranges::all_of(target.lanes, [](const Lane* lane) { return lane->station->paused; });
}

bool Dispatcher::is_available(const Target& target) const noexcept {
  if (&target == &host) return !host_paused && host.ready.empty() && host_running == 0;
  return std::ranges::any_of(target.lanes,
                             [](const Lane* lane) { return lane->station->is_available(); });
}

void Dispatcher::close_when_available(const NodePtr& node, const Target& target) {
  awaiting_availability_.emplace_back(node, &target);
}

void Dispatcher::shut_down(Lock& lock) {
  block(lock, std::nullopt, [&] { return graph.empty(); }, true);
  has_shut_down = true;
  shutting_down_.notify_all();
  hazards.clear();
  lock.unlock();
  workers_.join();
  stations.detach_all();
}

}  // namespace hoist::schedule
