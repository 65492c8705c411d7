// The loop that issues operations to a stream, and the one that waits for them to finish.
#include <algorithm>
#include <iterator>
#include <utility>

#include "base/thread_role.hpp"
#include "schedule/choice.hpp"
#include "schedule/dispatcher.hpp"
#include "schedule/running.hpp"

namespace hoist::schedule {

bool Dispatcher::has_room(const Lane& lane) const noexcept {
  return lane.in_flight.size() < settings_.depth && (stopped || !lane.station->paused);
}

void Dispatcher::wake(Lane& lane) {
  if (lane.issuing || !has_room(lane) || (lane.computes() && is_stepped())) return;
  if (!has_candidates(lane, precedence)) return;
  lane.issuing = true;
  workers_.start([this, &lane] { run_lane(lane); });
}

void Dispatcher::run_lane(Lane& lane) {
  using namespace std::chrono_literals;
  const ThreadRole role(&lane);
  Lock lock(mutex);
  std::chrono::microseconds nap = 100us;
  while (has_room(lane) && has_candidates(lane, precedence)) {
    if (Node* node = choose_next(lane, precedence)) {
      issue(lock, lane, *node);
      wake_host();
      nap = 100us;
      continue;
    }
    // Another device should be free sooner. That changes if it takes longer than expected.
    ++eager_waiters_;
    progressed_.wait_for(lock, nap);
    --eager_waiters_;
    nap = std::min<std::chrono::microseconds>(2 * nap, 50ms);
  }
  lane.issuing = false;
}

void Dispatcher::issue(Lock& lock, Lane& lane, Node& node) {
  // What was behind it in the queue may suit other lanes.
  graph.stirred.push_back(node.target);
  if (start(node)) {
    Details& details = *node.details;
    lane.take(node, Clock::now());
    details.followed = std::exchange(details.fences, {});
    publish(lock);
    node.fail(unlocked(lock, [&] {
      const Running running(node, lane.stream.get());
      for (const backend::Fence& leader : details.followed) lane.stream->follow(leader);
      details.issue({lane.stream, lane.index});
    }));
    // Even after an error: some of its work may have been queued.
    track(lock, node, lane.stream, &lane);
  } else {
    graph.finished(node);
  }
  settle(lock);
}

void Dispatcher::track(Lock& lock, Node& node, const std::shared_ptr<backend::Stream>& stream,
                       Lane* lane) {
  std::uint64_t tick = 0;
  const std::exception_ptr error = unlocked(lock, [&] { tick = stream->mark(); });
  node.fail(error);
  graph.issued(node, {stream, tick});

  const auto [entry, is_new] = watches_.try_emplace(stream.get());
  Watch& watch = entry->second;
  // Without a tick of its own, it goes behind all that the stream is known to hold.
  if (error && !watch.empty()) tick = watch.rbegin()->first;
  watch.emplace(tick, Pending{&node, lane, !error});
  if (is_new) workers_.start([this, stream] { run_watch(stream); });
}

void Dispatcher::run_watch(const std::shared_ptr<backend::Stream>& stream) {
  const ThreadRole role(&watches_);
  Lock lock(mutex);
  Watch& watch = watches_.at(stream.get());
  while (!watch.empty()) {
    auto entry = watch.begin();
    const std::uint64_t tick = entry->first;
    const Pending first = entry->second;
    std::uint64_t reached = 0;
    first.node->fail(unlocked(lock, [&] {
      if (first.is_marked) {
        reached = stream->wait(tick);
      } else {
        stream->drain();
      }
    }));

    const Clock::time_point now = Clock::now();
    do {
      const auto [node, lane, is_marked] = entry->second;
      if (lane != nullptr) {
        lane->give_up(*node, now);
        graph.stirred.push_back(lane->target);
      }
      graph.finished(*node);
      entry = watch.erase(entry);
    } while (entry != watch.end() && entry->second.is_marked && entry->first <= reached);
    settle(lock);
    wake_host();
  }
  watches_.erase(stream.get());
}

}  // namespace hoist::schedule
