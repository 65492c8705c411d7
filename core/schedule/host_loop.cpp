// The loop that runs host operations. Threads join it one at a time, each called by the last when
// that finds more than it can take.
#include "base/thread_role.hpp"
#include "schedule/dispatcher.hpp"
#include "schedule/running.hpp"

namespace hoist::schedule {

bool Dispatcher::serves_host() const noexcept {
  return stopped || !(host_paused || settings_.manual);
}

bool Dispatcher::has_host_work() const noexcept {
  return !chores.ready.empty() || (!host.ready.empty() && serves_host());
}

void Dispatcher::wake_host() {
  if (!has_host_work()) return;
  if (searching_ > 0) {
    if (!host_called_.load(std::memory_order_relaxed)) {
      host_called_.store(true, std::memory_order_relaxed);
    }
  } else if (runners_ < crew()) {
    ++runners_;
    ++searching_;
    workers_.start([this] { run_host(); });
  } else if (spares_ == 0 && needs_spare()) {
    ++spares_;
    workers_.start([this] { run_spare(); });
  }
}

bool Dispatcher::needs_spare() const noexcept { return !chores.ready.empty() && host_running > 0; }

Node& Dispatcher::next_for_host() noexcept {
  Node* chore = chores.ready.front();
  Node* function = serves_host() ? host.ready.front() : nullptr;
  // A chore may end the wait of one who has stood aside, where a function may only add another.
  const bool is_owed = lenders_ > 0 && chore != nullptr && function != nullptr &&
                       chore->urgency() >= function->urgency();
  return *(is_owed ? chore : precedence.first_of(chore, function));
}

void Dispatcher::run_host() {
  const ThreadRole role(&runners_);
  Lock lock(mutex);
  --searching_;
  while (runners_ <= crew() && (has_host_work() || linger(lock))) run(lock, next_for_host());
  --runners_;
  wake_host();
}

/// Keeps transfers going while the application's functions take up the crew.
void Dispatcher::run_spare() {
  const ThreadRole role(&spares_);
  Lock lock(mutex);
  while (spares_ == 1 && needs_spare()) run(lock, *chores.ready.front());
  --spares_;
  wake_host();
}

/// Stays for about as long as waking a thread takes, in case more work comes.
bool Dispatcher::linger(Lock& lock) {
  using namespace std::chrono_literals;
  host_activity = Clock::now();
  if (flood_.is_on) return await_batch(lock);
  if (searching_ > 0) return false;
  ++searching_;
  host_called_.store(false, std::memory_order_relaxed);
  lock.unlock();
  for (int poll = 0; poll < 8; ++poll) {
    spin_for(4us);
    if (host_called_.load(std::memory_order_relaxed)) break;
  }
  lock.lock();
  --searching_;
  return has_host_work() && runners_ <= crew();
}

void Dispatcher::run(Lock& lock, Node& node) {
  if (start(node)) {
    const bool counts = node.target == &host;
    if (counts) ++host_running;
    wake_host();
    node.fail(unlocked(lock, [&] {
      {
        const Running running(node);
        node.work();
      }
      // The common case ends here, without another turn at the lock. A composite goes on.
      if (node.kind != Node::Kind::composite) node.drop_captures();
    }));
    if (counts) --host_running;
    ++flood_.ran;
  }
  graph.finished(node);
  settle(lock);
}

}  // namespace hoist::schedule
