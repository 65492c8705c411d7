// A stream's timeline, built from a vendor's events.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "hoist/plugin.h"
#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/error.hpp"

namespace hoist::plugin {

/// A vendor's event. A follower may keep it after its own stream and device have gone, so it must
/// share ownership of whatever its functions need.
class Event {
 public:
  Event() = default;
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  virtual ~Event() = default;

  /// Whether the stream has come to where this was recorded. Throws Error if it never will.
  /// Does not block, and is called from several threads at once.
  virtual bool passed() = 0;
  /// Called before it is recorded again, when it has passed and no stream waits on it any more.
  virtual void reset() {}
};

namespace detail {

/// The events of one stream. Each returns here when the last holder of its loan lets go.
class EventPool : public std::enable_shared_from_this<EventPool> {
 public:
  struct Loan {
    ~Loan() {
      if (!event || !reusable) return;
      const std::lock_guard lock(pool->mutex_);
      pool->spare_.push_back(std::move(event));
    }
    std::shared_ptr<EventPool> pool;
    std::unique_ptr<Event> event;
    std::atomic<bool> reusable = false;
  };

  [[nodiscard]] bool empty() {
    const std::lock_guard lock(mutex_);
    return spare_.empty();
  }

  /// A spare event, or a loan without one for the caller to fill.
  std::shared_ptr<Loan> lend() {
    auto loan = std::make_shared<Loan>();
    loan->pool = shared_from_this();
    const std::lock_guard lock(mutex_);
    if (spare_.empty()) {
      spare_.reserve(std::bit_ceil(++made_));  // so that returning a loan cannot throw
    } else {
      loan->event = std::move(spare_.back());
      spare_.pop_back();
    }
    return loan;
  }

 private:
  std::mutex mutex_;  // guards spare_ and made_
  std::vector<std::unique_ptr<Event>> spare_;
  std::size_t made_ = 0;
};

/// How far one stream has come. Its followers share it, and so learn of its failure.
class Progress {
 public:
  /// A tick of another stream that this one was told to wait for.
  struct Leader {
    std::shared_ptr<Progress> progress;
    std::uint64_t tick = 0;
    std::shared_ptr<EventPool::Loan> loan;
  };
  struct Mark {
    std::uint64_t tick = 0;
    std::shared_ptr<EventPool::Loan> loan;
    std::vector<Leader> leaders;  // followed since the mark before
  };
  using Marks = std::deque<std::shared_ptr<const Mark>>;

  void add(std::shared_ptr<const Mark> mark) {
    const std::lock_guard lock(mutex_);
    pending_.push_back(std::move(mark));
  }

  Marks take_pending() {
    const std::lock_guard lock(mutex_);
    return std::exchange(pending_, {});
  }

  /// The event of a marked tick, or null if the tick has been reached. Throws if it never will be.
  std::shared_ptr<EventPool::Loan> event_of(std::uint64_t tick) {
    const std::lock_guard lock(mutex_);
    if (tick <= reached_) return nullptr;
    throw_failure();
    return pending_.at(tick - reached_ - 1)->loan;
  }

  /// Asks the driver about pending marks up to `limit`, and returns the latest tick reached.
  /// Throws if that is below `needed` and the stream has failed.
  std::uint64_t advance(std::uint64_t needed, std::uint64_t limit = UINT64_MAX) {
    try {
      while (const auto mark = oldest(limit)) {
        if (!passed(*mark)) break;
        retire(*mark);
      }
    } catch (const Error& error) {
      fail(error);
    }
    const std::lock_guard lock(mutex_);
    if (reached_ < needed) throw_failure();
    return reached_;
  }

  void fail(const Error& error) {
    const std::lock_guard lock(mutex_);
    if (status_ != HOIST_OK) return;
    reason_ = error.what();
    status_ = error.status();
  }

  [[nodiscard]] hoist_status status() const noexcept { return status_; }

  /// Needs no lock: reason_ is written once, before status_.
  void throw_failure() const {
    if (const hoist_status status = status_; status != HOIST_OK) throw Error(status, reason_);
  }

 private:
  std::shared_ptr<const Mark> oldest(std::uint64_t limit) {
    const std::lock_guard lock(mutex_);
    const bool none = status_ != HOIST_OK || pending_.empty() || reached_ >= limit;
    return none ? nullptr : pending_.front();
  }

  /// When a leader fails, its driver may hold the follower for ever or let it run on, so the
  /// follower's own event does not settle the matter. Each step of the recursion goes back in time.
  static bool passed(const Mark& mark) {
    const auto led = [](const Leader& leader) {
      return leader.progress->advance(leader.tick, leader.tick) >= leader.tick;
    };
    const auto count = std::count_if(mark.leaders.begin(), mark.leaders.end(), led);
    return mark.loan->event->passed() && count == std::ssize(mark.leaders);
  }

  void retire(const Mark& mark) {
    const std::lock_guard lock(mutex_);
    if (status_ != HOIST_OK || mark.tick <= reached_) return;  // another thread came first
    reached_ = mark.tick;
    pending_.pop_front();
  }

  std::mutex mutex_;  // guards the rest; never held across a call to the driver
  Marks pending_;     // ticks reached_ + 1, reached_ + 2, ...
  std::uint64_t reached_ = 0;
  std::atomic<hoist_status> status_ = HOIST_OK;
  std::string reason_;
};

}  // namespace detail

/// A Stream whose mark, wait and follow are made of three operations on events. A derived class
/// calls drain() in its destructor, and throw_if_failed() before it queues work.
///
/// Most vendors have no timed wait, so a wait polls. An event is recorded again only after it has
/// passed and every follower has too. Marking collects what has passed, so the events in use
/// are bounded by the work in flight even if nobody waits. Failure is sticky.
class EventTimeline : public Stream {
 public:
  ~EventTimeline() override {
    // Only a failed stream leaves any, and the driver may never be done with their events.
    for (const auto& mark : progress_->take_pending()) {
      mark->loan->reusable = false;
      for (const auto& leader : mark->leaders) leader.loan->reusable = false;
    }
    for (const auto& leader : leaders_) leader.loan->reusable = false;
  }

  std::uint64_t mark() final {
    const std::lock_guard lock(mutex_);
    return mark_locked();
  }

  std::uint64_t wait(std::uint64_t tick, std::chrono::nanoseconds timeout) final {
    const auto start = std::chrono::steady_clock::now();
    for (;;) {
      const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
      const std::uint64_t reached = poll(tick);
      if (reached >= tick || waited >= timeout) return reached;
      if (waited < spin_time) {
        std::this_thread::yield();
      } else {
        // Oversleeping stays in proportion to the wait.
        std::this_thread::sleep_for(std::min({waited / 16, longest_sleep, timeout - waited}));
      }
    }
  }

  /// `leader` is an EventTimeline whose events await() accepts.
  void follow(Stream& leader, std::uint64_t tick) override {
    auto& other = static_cast<EventTimeline&>(leader);
    if (tick > other.marked_) {
      throw Error(HOIST_INVALID_ARGUMENT,
                  "cannot follow tick " + std::to_string(tick) + ", which has not been marked");
    }
    throw_if_failed();
    if (&other == this) return;
    const std::lock_guard lock(mutex_);
    try {
      const auto loan = other.progress_->event_of(tick);
      if (!loan) return;
      leaders_.push_back({other.progress_, tick, loan});
      await(*loan->event);
    } catch (const Error& error) {
      progress_->fail(error);  // later work would run without what it depends on
      throw;
    }
    // Only a mark of our own shows that we are done with the leaders' events.
    if (leaders_.size() >= most_unmarked_leaders) mark_locked();
  }

  void throw_if_failed() const { progress_->throw_failure(); }

 protected:
  // These three are called by one thread at a time, and throw Error.
  virtual std::unique_ptr<Event> create_event() = 0;
  /// Has `event` pass when all that is queued now has finished, and gets that work started.
  virtual void record(Event& event) = 0;
  /// Holds back later work until `event`, recorded on another stream, has passed.
  virtual void await(Event& event) = 0;

  /// Waits for all queued work. False if the stream has failed, or cannot be marked.
  bool drain() noexcept {
    hoist_message ignored;
    const bool marked = guard(&ignored, [&] { mark(); }) == HOIST_OK;
    const auto forever = std::chrono::nanoseconds::max();
    return guard(&ignored, [&] { wait(marked_, forever); }) == HOIST_OK && marked;
  }

 private:
  static constexpr std::chrono::nanoseconds spin_time = std::chrono::microseconds(100);
  static constexpr std::chrono::nanoseconds longest_sleep = std::chrono::milliseconds(1);
  static constexpr std::chrono::seconds longest_run_on{2};
  static constexpr std::size_t most_unmarked_leaders = 32;

  std::uint64_t poll(std::uint64_t tick) {
    try {
      return progress_->advance(tick);
    } catch (const Error&) {
      if (has_stopped()) throw;
      return progress_->advance(0);
    }
  }

  /// A stream that failed through its leader may still be running, and a failed wait promises that
  /// it touches host memory no more. One that the driver holds for ever counts after a while.
  bool has_stopped() {
    const std::lock_guard lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    bool running = false;
    hoist_message ignored;
    guard(&ignored, [&] {
      if (!last_event_ || (last_covers_ < marked_ && last_event_->passed())) {
        last_covers_ = marked_;
        last_event_ = create_event();
        record(*last_event_);
        given_up_ = now + longest_run_on;
      }
      running = now < given_up_ && !last_event_->passed();
    });
    return !running;
  }

  std::uint64_t mark_locked() {
    if (pool_->empty()) progress_->advance(0);
    if (const hoist_status status = progress_->status(); status == HOIST_DEVICE_LOST) {
      throw_if_failed();
    } else if (status != HOIST_OK) {
      return ++marked_;  // a wait for it reports the failure, once the stream has stopped
    }
    auto mark = std::make_shared<detail::Progress::Mark>(
        detail::Progress::Mark{marked_ + 1, pool_->lend(), leaders_});
    auto& event = mark->loan->event;
    if (event) {
      event->reset();
    } else {
      event = create_event();
    }
    record(*event);
    progress_->add(mark);
    mark->loan->reusable = true;
    leaders_.clear();
    return ++marked_;
  }

  const std::shared_ptr<detail::EventPool> pool_ = std::make_shared<detail::EventPool>();
  const std::shared_ptr<detail::Progress> progress_ = std::make_shared<detail::Progress>();
  // Guards what follows, and keeps ticks in the order of their events. A wait takes it only after
  // a failure. It comes before the locks of Progress and EventPool.
  std::mutex mutex_;
  std::vector<detail::Progress::Leader> leaders_;  // followed since the last mark
  std::atomic<std::uint64_t> marked_ = 0;          // read without the lock
  std::unique_ptr<Event> last_event_;              // recorded after a failure
  std::uint64_t last_covers_ = 0;                  // the latest tick before it
  std::chrono::steady_clock::time_point given_up_;
};

}  // namespace hoist::plugin
