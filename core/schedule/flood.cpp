// A flood is host operations that are submitted and finished at about a million a second. Passing
// the mutex between threads would then cost several times what they do. So they gather in the
// inbox, and one worker takes them from there in batches.
#include <thread>
#include <utility>

#include "base/thread_role.hpp"
#include "schedule/dispatcher.hpp"

namespace hoist::schedule {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t sample = 256;
constexpr auto pace_to_begin = 4us;  // for each operation, with the mutex being passed
constexpr auto pace_to_last = 1us;

}  // namespace

Lock Dispatcher::acquire() {
  Lock lock(mutex);
  if (flood_.is_on) collect(lock);
  return lock;
}

void Dispatcher::watch_for_flood() {
  if (flood_.is_on || ++flood_.submitted < sample) return;
  const Clock::time_point now = Clock::now();
  const bool is_fast = now - flood_.since < sample * pace_to_begin && flood_.ran >= sample / 4;
  flood_.since = now;
  flood_.submitted = flood_.ran = 0;
  if (!is_fast || stopped || settings_.manual || settings_.queue_limit > 0) return;
  flood_.is_on = graph.keeps_retired = true;
  inbox.open();
  workers_.start([this] { oversee_flood(); });
}

void Dispatcher::end_flood(Lock& lock) {
  inbox.close();
  flood_.is_on = graph.keeps_retired = false;
  collect(lock);
}

/// Ends the flood when it ebbs, or when the worker has met an operation that takes time.
void Dispatcher::oversee_flood() {
  const ThreadRole role(&flood_);
  Lock lock(mutex);
  while (flood_.is_on) {
    flood_.since = Clock::now();
    flood_.ran = 0;
    flood_.collected = false;
    unlocked(lock, [] { std::this_thread::sleep_for(1ms); });
    if (flood_.ran * pace_to_last < Clock::now() - flood_.since) {
      end_flood(lock);
    } else if (!flood_.collected) {
      collect(lock);
    }
  }
}

void Dispatcher::collect(Lock& lock) {
  auto& [entries, leaders] = flood_.batch;
  inbox.exchange(flood_.batch, graph.retired);
  std::size_t leader = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (i + prefetch_distance < entries.size()) prefetch(entries[i + prefetch_distance].node);
    Node& node = *entries[i].node;
    node.turn = next_turn();
    node.target = &host;
    graph.add(std::move(entries[i].node));
    for (const std::size_t end = leader + entries[i].leaders; leader < end; ++leader) {
      graph.depend(node, *leaders[leader], Bond::result);
    }
    graph.close(node);
  }
  flood_.collected = true;
  flood_.last_batch = entries.size();
  entries.clear();
  leaders.clear();
  publish(lock);
}

/// For the worker that has run out of operations. False if no more came.
bool Dispatcher::await_batch(Lock& lock) {
  ++searching_;
  do {
    if (flood_.last_batch < Inbox::capacity)
      unlocked(lock, [] { std::this_thread::sleep_for(50us); });
    if (flood_.is_on) collect(lock);
  } while (flood_.is_on && !has_host_work());
  --searching_;
  return has_host_work() && runners_ <= crew();
}

}  // namespace hoist::schedule
