// A timeline for backends whose streams are host threads.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "hoist/plugin.h"
#include "hoist/plugin/error.hpp"

namespace hoist::plugin {

/// Runs tasks in order on a thread of its own, and keeps the [mark], [wait] and [follow] rules. A
/// task that throws fails the queue for good. The destructor waits for what is queued.
class WorkerQueue {
 public:
  using Task = std::function<void()>;

  WorkerQueue() : thread_([state = state_.get()] { state->work(); }) {}
  WorkerQueue(const WorkerQueue&) = delete;
  WorkerQueue& operator=(const WorkerQueue&) = delete;

  ~WorkerQueue() {
    {
      const std::lock_guard lock(state_->mutex);
      state_->closing = true;
    }
    state_->queued.notify_one();
    thread_.join();
  }

  /// Once the queue has failed, `instead` is called in place of `task`. It must not throw.
  void push(Task task, Task instead = {}) {
    {
      const std::lock_guard lock(state_->mutex);
      state_->entries.push_back({std::move(task), std::move(instead), state_->marked});
    }
    state_->queued.notify_one();
  }

  /// Queues a sleep. One always lasts a little too long, so the next is cut by as much.
  void pause(std::chrono::nanoseconds duration) {
    push([this, duration] {
      constexpr Clock::duration most_credit = std::chrono::microseconds(200);
      const auto end = Clock::now() + duration - overslept_;
      std::this_thread::sleep_until(end);
      overslept_ = std::min(Clock::now() - end, most_credit);
    });
  }

  std::uint64_t mark() {
    const std::lock_guard lock(state_->mutex);
    ++state_->marked;
    state_->advance();
    return state_->marked;
  }

  std::uint64_t wait(std::uint64_t tick, std::chrono::nanoseconds timeout) {
    return state_->wait(tick, timeout);
  }

  void follow(const WorkerQueue& leader, std::uint64_t tick) {
    push([leader = leader.state_, tick] {
      while (leader->wait(tick, std::chrono::hours(1)) < tick) {
      }
    });
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    Task task;
    Task instead;
    std::uint64_t after_tick;  // the last tick marked before it was queued
  };

  // Shared with followers, which may outlive the queue.
  struct State {
    std::mutex mutex;  // guards all below
    std::condition_variable queued;
    std::condition_variable progressed;
    std::deque<Entry> entries;  // the first stays here while it runs
    std::uint64_t marked = 0;
    std::uint64_t reached = 0;
    std::optional<Error> failure;
    bool closing = false;

    void advance() {
      if (!failure) reached = entries.empty() ? marked : entries.front().after_tick;
    }

    std::uint64_t wait(std::uint64_t tick, std::chrono::nanoseconds timeout) {
      std::unique_lock lock(mutex);
      progressed.wait_for(lock, timeout, [&] { return reached >= tick || failure; });
      if (reached < tick && failure) throw Error(failure->status(), failure->what());
      return reached;
    }

    void work() {
      std::unique_lock lock(mutex);
      while (true) {
        queued.wait(lock, [&] { return closing || !entries.empty(); });
        if (entries.empty()) return;
        Task task = std::move(failure ? entries.front().instead : entries.front().task);
        lock.unlock();
        hoist_message message;
        const hoist_status status = guard(&message, [&] {
          if (task) std::exchange(task, {})();
        });
        lock.lock();
        entries.pop_front();
        if (status != HOIST_OK) failure.emplace(status, message.text);
        const std::uint64_t before = reached;
        advance();
        if (reached != before || status != HOIST_OK) progressed.notify_all();
      }
    }
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
  Clock::duration overslept_{};  // used on the thread only
  std::thread thread_;
};

}  // namespace hoist::plugin
