#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "config/settings.hpp"
#include "schedule/graph.hpp"
#include "schedule/hazards.hpp"
#include "schedule/inbox.hpp"
#include "schedule/spin.hpp"
#include "schedule/targets.hpp"
#include "schedule/workers.hpp"

namespace hoist::schedule {

using Lock = std::unique_lock<BackoffMutex>;

/// The scheduler's state, and the three loops that act on it: one runs host operations, one issues
/// to a stream, and one waits for a stream. Each is started when it has work and returns when it
/// has none, so that an idle runtime uses no CPU.
///
/// Every function but `acquire` expects the mutex held, and those that are given the lock may let
/// go of it.
class Dispatcher {
 public:
  Dispatcher(unsigned host_threads, const config::SchedulerSettings& settings);

  /// Takes the mutex for a caller, who must find all that was submitted in the graph.
  [[nodiscard]] Lock acquire();
  /// Counts a host operation, and opens the inbox if they come and go fast enough.
  void watch_for_flood();
  void end_flood(Lock& lock);

  /// Acts on changes to the graph. Captures are left for a worker to destroy, since the caller may
  /// hold a lock that their destructors take.
  void publish(Lock& lock);
  /// Ends operations that are concluded, destroying their captures on this thread.
  void dispose_of(Lock& lock, std::span<const NodePtr> nodes);
  /// For a change that the graph knows nothing of, such as a device being resumed.
  void wake_all(Lock& lock);

  /// Marks the stream, and has the operation finish when the stream gets there.
  void track(Lock& lock, Node& node, const std::shared_ptr<backend::Stream>& stream);
  [[nodiscard]] bool is_stepped() const noexcept { return settings_.manual && !stopped; }
  /// Runs or issues one of the operations that are left to be stepped, if one is ready.
  bool step(Lock& lock);

  /// Waits until `done`, which only the issue or end of an awaited operation can make true, unless
  /// `is_eager`. False if the time passed first. Inside a stepped function it steps only what
  /// `goal` needs.
  bool block(Lock& lock, std::optional<Seconds> timeout, const std::function<bool()>& done,
             bool is_eager = false, Node* goal = nullptr);
  /// The same until `goal` has ended or can lead a stream of `follower`. Without a timeout, it
  /// throws if that would be a wait of a function on a stream for itself.
  bool await(Lock& lock, Node& goal, backend::Domain follower, std::optional<Seconds> timeout);
  /// Waits without stepping until `done`, as for `block`, or the deadline.
  bool sleep(Lock& lock, Clock::time_point deadline, const std::function<bool()>& done);
  /// Calls `wait`. A host operation lends its place meanwhile, since it may be waiting for another.
  void stand_aside(const std::function<void()>& wait);

  [[nodiscard]] bool is_paused(const Target& target) const noexcept;
  [[nodiscard]] bool is_available(const Target& target) const noexcept;
  /// Closes an open barrier once the target is available.
  void close_when_available(const NodePtr& node, const Target& target);

  [[nodiscard]] std::int64_t next_turn() noexcept;
  void shut_down(Lock& lock);

  const Precedence precedence;
  Inbox inbox;

  BackoffMutex mutex;                // guards all below, and every Node in the graph
  std::shared_ptr<Failure> stopped;  ///< for what is cancelled by stopping
  bool has_shut_down = false;
  bool host_paused = false;
  unsigned host_running = 0;  ///< the application's operations
  Clock::time_point host_activity{};
  Graph graph;
  Hazards hazards;
  Stations stations{precedence};
  Target host{precedence};    ///< the application's host operations
  Target chores{precedence};  ///< Hoist's own, which are never paused or left to be stepped

 private:
  struct Pending {
    Node* node;
    Lane* lane;  ///< null if the work was not the scheduler's
    bool is_marked;
  };
  /// Operations that wait for one stream, by tick. It exists while a thread is watching.
  using Watch = std::multimap<std::uint64_t, Pending>;

  struct Flood {
    bool is_on = false;
    // Since it was last judged.
    Clock::time_point since{};
    std::size_t submitted = 0;
    std::size_t ran = 0;
    bool collected = false;

    Inbox::Batch batch;  ///< kept for its capacity
    std::size_t last_batch = 0;
  };

  // dispatcher.cpp
  void announce();
  void settle(Lock& lock);
  bool start(Node& node);

  // stepping.cpp
  void step_on(Lock& lock, Node& node, Lane* lane);
  [[nodiscard]] bool can_step(const Lane& lane) const noexcept;
  [[nodiscard]] std::deque<NodePtr> needs_of(Node& goal);
  bool step_among(Lock& lock, std::deque<NodePtr>& nodes);
  /// `needs` is kept between calls, to spare a search for each step.
  bool step_towards(Lock& lock, Node& goal, std::deque<NodePtr>& needs);

  // host_loop.cpp
  [[nodiscard]] bool serves_host() const noexcept;
  [[nodiscard]] bool has_host_work() const noexcept;
  /// How many threads may run host operations now.
  [[nodiscard]] unsigned crew() const noexcept { return flood_.is_on ? 1 : host_threads_; }
  void wake_host();
  [[nodiscard]] bool needs_spare() const noexcept;
  Node& next_for_host() noexcept;
  void run_host();
  void run_spare();
  bool linger(Lock& lock);
  void run(Lock& lock, Node& node);

  // flood.cpp
  void collect(Lock& lock);
  bool await_batch(Lock& lock);
  void oversee_flood();

  // lane_loop.cpp
  [[nodiscard]] bool has_room(const Lane& lane) const noexcept;
  void wake(Lane& lane);
  void run_lane(Lane& lane);
  void issue(Lock& lock, Lane& lane, Node& node);
  void start_watching(Node& node, backend::Fence fence, const std::exception_ptr& error,
                      Lane* lane);
  void run_watch(const std::shared_ptr<backend::Stream>& stream);

  // guard.cpp
  void guard(Lane& lane, Node& node);
  void run_guard(Lane& lane);
  void abandon_call(Lock& lock, Lane& lane, const std::exception_ptr& error);

  const unsigned host_threads_;
  const config::SchedulerSettings settings_;
  std::int64_t last_turn_ = 0;

  unsigned runners_ = 0;    // threads in `run_host` that have not stood aside
  unsigned searching_ = 0;  // those of them that are starting or lingering
  unsigned spares_ = 0;     // threads in `run_spare` that have not stood aside
  unsigned lenders_ = 0;    // threads of either kind that have
  Flood flood_;
  bool reaper_due_ = false;
  unsigned eager_waiters_ = 0;
  std::vector<std::pair<NodePtr, const Target*>> awaiting_availability_;
  std::map<const backend::Stream*, Watch> watches_;
  std::condition_variable_any progressed_;
  std::condition_variable_any shutting_down_;
  Workers workers_;

  // Polled without the mutex, so it has a cache line to itself.
  alignas(64) std::atomic<bool> host_called_{false};
};

/// Calls `body` without the lock, and returns what it throws.
template <class Body>
std::exception_ptr unlocked(Lock& lock, const Body& body) {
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

}  // namespace hoist::schedule
