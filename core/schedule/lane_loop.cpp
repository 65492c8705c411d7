// The loop that issues operations to a stream, and the one that waits for them to finish.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <span>
#include <thread>
#include <utility>

#include "backend/validation/scope.hpp"
#include "base/thread_role.hpp"
#include "schedule/choice.hpp"
#include "schedule/dispatcher.hpp"
#include "schedule/running.hpp"

namespace hoist::schedule {
namespace {

/// Returns what that throws.
std::exception_ptr queue_work(Node& node, const Site& site, std::span<const backend::Fence> leaders,
                              const DeviceWork& work) noexcept try {
  backend::validation::Validator* validator = site.stream->device().validator();
  const bool declares = validator != nullptr && !node.is_transfer && node.has_regions();
  const backend::validation::Scope scope(
      validator, [&] { return node.is_public ? fmt::format("operation {}", node.id) : ""; });
  const Running running(node, site.stream.get());
  for (const backend::Fence& leader : leaders) site.stream->follow(leader);
  work(site);
  // Operations that it has submitted may be using its memory in its place.
  if (declares && running.nested.empty()) {
    backend::validation::declare(*site.stream, "declared work", node.details->reads,
                                 node.details->writes);
  }
  return nullptr;
} catch (...) {
  return std::current_exception();
}

std::exception_ptr dropped_by(const backend::Stream& stream) {
  return std::make_exception_ptr(Error(
      ErrorCode::failed, stream.device().id() + ": earlier work on the operation's stream failed"));
}

/// For a thread that has been written off, and whose call has returned after all.
[[noreturn]] void park(Lock& lock) {
  lock.unlock();
  for (;;) std::this_thread::sleep_for(std::chrono::hours(24));
}

}  // namespace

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
  if (!start(node)) {
    graph.finished(node);
    return settle(lock);
  }
  Details& details = *node.details;
  lane.take(node, Clock::now());
  details.followed = std::exchange(details.fences, {});
  publish(lock);

  // This thread has its own of all that it uses, since the operation may be ended without it.
  const std::vector<backend::Fence> leaders = details.followed;
  DeviceWork work = std::exchange(details.issue, nullptr);
  backend::Fence end{lane.stream};
  if (!lane.computes()) guard(lane, node);
  const bool is_guarded = lane.in_hand != nullptr;
  std::exception_ptr error;
  const std::exception_ptr mark_error = unlocked(lock, [&] {
    // Each transfer has heard of its own failure. The application may not have.
    if (!lane.computes()) end.stream->renew();
    const std::uint64_t generation = end.stream->generation();
    error = queue_work(node, {end.stream, lane.index}, leaders, work);
    end.tick = end.stream->mark();  // even after an error: some of its work may have been queued
    if (!error && end.stream->generation() != generation) error = dropped_by(*end.stream);
  });
  if (is_guarded && lane.issuer != std::this_thread::get_id()) park(lock);

  lane.in_hand = nullptr;
  details.issue = std::move(work);
  node.fail(error);
  start_watching(node, std::move(end), mark_error, &lane);
  settle(lock);
}

void Dispatcher::track(Lock& lock, Node& node, const std::shared_ptr<backend::Stream>& stream) {
  backend::Fence end{stream};
  const std::exception_ptr error = unlocked(lock, [&] { end.tick = stream->mark(); });
  start_watching(node, std::move(end), error, nullptr);
}

/// With an `error`, the stream could not be marked.
void Dispatcher::start_watching(Node& node, backend::Fence fence, const std::exception_ptr& error,
                                Lane* lane) {
  node.fail(error);
  graph.issued(node, fence);

  const auto [entry, is_new] = watches_.try_emplace(fence.stream.get());
  Watch& pending = entry->second;
  // Without a tick of its own, it goes behind all that the stream is known to hold.
  if (error && !pending.empty()) fence.tick = pending.rbegin()->first;
  pending.emplace(fence.tick, Pending{&node, lane, !error});
  if (is_new) workers_.start([this, stream = std::move(fence.stream)] { run_watch(stream); });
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
