// A driver may block while it is given a copy: if the host memory is not pinned, or its queue is
// full. Nobody waits for that operation's tick yet, so a thread of its own keeps the deadline.
#include <cstdint>
#include <utility>

#include "backend/quarantine.hpp"
#include "base/thread_role.hpp"
#include "schedule/dispatcher.hpp"

namespace hoist::schedule {

void Dispatcher::guard(Lane& lane, Node& node) {
  if (lane.stream->device().timeout() == Seconds{}) return;
  lane.in_hand = &node;
  lane.issuer = std::this_thread::get_id();
  if (!std::exchange(lane.is_guarded, true)) workers_.start([this, &lane] { run_guard(lane); });
}

void Dispatcher::run_guard(Lane& lane) {
  const ThreadRole role(&lane.is_guarded);
  const backend::Device& device = *lane.station->device;
  backend::Vigil vigil(device.timeout());
  std::uint64_t watched = 0;
  Lock lock(mutex);
  while (!shutting_down_.wait_for(lock, vigil.interval(), [&] { return has_shut_down; }) &&
         lane.in_hand != nullptr) {
    if (std::exchange(watched, lane.in_hand->id) != lane.in_hand->id) {
      vigil = backend::Vigil(device.timeout());
      continue;
    }
    const std::exception_ptr error = unlocked(lock, [&] { lane.stream->keep_vigil(vigil); });
    if (error && device.is_stuck() && lane.in_hand != nullptr) abandon_call(lock, lane, error);
  }
  lane.is_guarded = false;
}

void Dispatcher::abandon_call(Lock& lock, Lane& lane, const std::exception_ptr& error) {
  Node& node = *std::exchange(lane.in_hand, nullptr);
  backend::quarantine(graph.owner_of(node));  // and with it the scheduler, if the call returns
  workers_.write_off(std::exchange(lane.issuer, {}));
  lane.issuing = false;
  lane.give_up(node, Clock::now());
  graph.stirred.push_back(lane.target);
  node.fail(error);
  graph.finished(node);
  settle(lock);
  wake_host();
}

}  // namespace hoist::schedule
