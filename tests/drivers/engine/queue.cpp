#include "engine/queue.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "engine/ledger.hpp"
#include "engine/settings.hpp"
#include "hoist/plugin/rows.hpp"

namespace hoist::drivers {
namespace {

using Lock = std::unique_lock<std::mutex>;
using Serials = std::set<std::uint64_t>;

struct Device {
  Serials unfinished;
  int code = 0;                  // not 0 from the moment of the loss, or while one is due
  std::uint64_t works_left = 0;  // before the loss

  [[nodiscard]] bool failing() const { return code != 0 && works_left == 0; }
  [[nodiscard]] bool lost() const { return failing() && unfinished.empty(); }
};

struct Machine {
  std::mutex mutex;  // guards all below, and the state of every signal and queue
  std::condition_variable changed;
  std::map<int, Device> devices;
  std::uint64_t serial = 0;
  std::uint64_t queues_made = 0;
  bool held = false;
};

Machine& machine() {
  static auto& made = *new Machine;  // drivers are called while the process exits
  return made;
}

template <class Done>
Outcome await(Lock& lock, int index, std::chrono::nanoseconds timeout, const Done& done) {
  const Device& device = machine().devices[index];
  const auto settled = [&] { return device.failing() ? device.lost() : done(); };
  if (timeout.count() > 0) machine().changed.wait_for(lock, std::min(timeout, forever), settled);
  if (!settled()) return Outcome::pending;
  return device.lost() ? Outcome::lost : Outcome::done;
}

Outcome await_all(Lock& lock, int device, std::chrono::nanoseconds timeout, const Serials& open) {
  const std::uint64_t last = machine().serial;
  return await(lock, device, timeout, [&] { return open.empty() || *open.begin() > last; });
}

bool conflict(const Span& a, const Span& b) {
  return (a.writes || b.writes) && a.data < b.data + b.bytes && b.data < a.data + a.bytes;
}

}  // namespace

struct Signal::State {
  int device = 0;
  std::optional<Clock::time_point> time;
  int setters = 0;
  int waiters = 0;
};

Signal::Signal(int device) : state_(std::make_shared<State>()) { state_->device = device; }

void Signal::set() const {
  const Lock lock(machine().mutex);
  state_->time = Clock::now();
  machine().changed.notify_all();
}

void Signal::reset() const {
  const Lock lock(machine().mutex);
  state_->time.reset();
}

Outcome Signal::wait(std::chrono::nanoseconds timeout) const {
  Lock lock(machine().mutex);
  return await(lock, state_->device, timeout, [&] { return state_->time.has_value(); });
}

std::optional<Clock::time_point> Signal::time() const {
  const Lock lock(machine().mutex);
  return state_->time;
}

int Signal::setters() const {
  const Lock lock(machine().mutex);
  return state_->setters;
}

int Signal::waiters() const {
  const Lock lock(machine().mutex);
  return state_->waiters;
}

std::optional<Command> copy_command(std::string_view call, void* to, const void* from,
                                    std::size_t bytes) {
  const auto target = resolve(call, to, bytes, true);
  const auto source = resolve(call, from, bytes, false);
  if (!target || !source) return std::nullopt;
  if (conflict(*target, *source)) {
    violation(call, "the ranges overlap");
    return std::nullopt;
  }
  Command command;
  command.call = call;
  command.work = [out = target->data, in = source->data, bytes] { std::memcpy(out, in, bytes); };
  command.spans = {*target, *source};
  return command;
}

std::optional<Command> rows_command(std::string_view call, void* to, const void* from,
                                    hoist_rows rows) {
  const auto [narrower, wider] = std::minmax(rows.to_pitch, rows.from_pitch);
  if (rows.count > UINT16_MAX || narrower < rows.bytes || wider > INT32_MAX) {
    violation(call, "there are too many rows, or a pitch is out of range");
    return std::nullopt;
  }
  const auto target = resolve(call, to, rows.count * rows.to_pitch, true);
  const auto source = resolve(call, from, rows.count * rows.from_pitch, false);
  if (!target || !source || conflict(*target, *source)) return std::nullopt;
  Command command;
  command.call = call;
  command.work = [out = target->data, in = source->data, rows] {
    plugin::copy_rows(out, in, rows);
  };
  command.spans = {*target, *source};
  return command;
}

struct Queue::State {
  struct Entry : Command {
    std::uint64_t serial;
  };
  using Entries = std::list<Entry>;

  int index = 0;
  Order order = Order::finish;
  Entries waiting;
  Entries started;
  Serials unfinished;
  bool closed = false;

  [[nodiscard]] Device& device() const { return machine().devices[index]; }

  [[nodiscard]] bool can_start() const {
    if (waiting.empty() || machine().held) return false;
    const Entry& next = waiting.front();
    if ((next.after_all || order == Order::finish) && !started.empty()) return false;
    return std::all_of(next.waits.begin(), next.waits.end(), [](const Signal& signal) {
      return signal.state_->time || machine().devices[signal.state_->device].lost();
    });
  }

  void check_conflicts(const Entry& next) const {
    for (const Entry& earlier : started) {
      if (std::find_first_of(next.spans.begin(), next.spans.end(), earlier.spans.begin(),
                             earlier.spans.end(), conflict) != next.spans.end()) {
        violation(next.call, "nothing orders it after " + earlier.call + " of the same memory");
      }
    }
  }

  void start_all() {
    while (!device().failing() && can_start()) {
      Entry& next = waiting.front();
      for (const Signal& signal : std::exchange(next.waits, {})) --signal.state_->waiters;
      check_conflicts(next);
      started.splice(started.end(), waiting, waiting.begin());
      if (!next.work) end_last(started, true);
    }
  }

  void end_last(Entries& entries, bool ran) {
    const Entry& entry = entries.back();
    for (const Span& span : entry.spans) {
      if (span.block) --span.block->users;
    }
    for (const Signal& signal : entry.waits) --signal.state_->waiters;
    for (const Signal& signal : entry.signals) {
      --signal.state_->setters;
      if (ran) signal.state_->time = Clock::now();
    }
    unfinished.erase(entry.serial);
    device().unfinished.erase(entry.serial);
    entries.pop_back();
    machine().changed.notify_all();
  }

  void run_newest(Lock& lock, std::chrono::microseconds delay) {
    lock.unlock();
    std::this_thread::sleep_for(delay);
    lock.lock();
    start_all();
    if (device().failing()) return;
    // Taken out so that what it captured, perhaps a signal or a queue, dies outside the lock.
    auto work = std::exchange(started.back().work, {});
    lock.unlock();
    work();
    work = {};
    lock.lock();
    if (device().works_left > 0) --device().works_left;
    end_last(started, true);
  }

  void serve(std::uint64_t seed, std::uint64_t jitter_us) {
    std::minstd_rand random(static_cast<std::uint32_t>(seed));
    Lock lock(machine().mutex);
    while (!closed || !unfinished.empty()) {
      start_all();
      if (device().failing() && !unfinished.empty()) {
        end_last(waiting.empty() ? started : waiting, false);
      } else if (!started.empty()) {
        run_newest(lock, std::chrono::microseconds(random() % (jitter_us + 1)));
      } else if (!closed || !unfinished.empty()) {
        machine().changed.wait(lock);
      }
    }
  }
};

Queue::Queue(int device, Order order) : state_(std::make_shared<State>()) {
  state_->index = device;
  state_->order = order;
  const std::uint64_t seed = number("seed");
  const std::uint64_t jitter_us = number("jitter_us");
  const Lock lock(machine().mutex);
  std::thread(&State::serve, state_, seed * 7919 + ++machine().queues_made, jitter_us).detach();
}

Queue::~Queue() {
  const Lock lock(machine().mutex);
  state_->closed = true;
  machine().changed.notify_all();
}

void Queue::submit(Command command) {
  const Lock lock(machine().mutex);
  if (state_->device().failing()) return;
  for (const Span& span : command.spans) {
    if (span.block) ++span.block->users;
  }
  for (const Signal& signal : command.waits) ++signal.state_->waiters;
  for (const Signal& signal : command.signals) ++signal.state_->setters;
  const std::uint64_t serial = ++machine().serial;
  state_->unfinished.insert(serial);
  state_->device().unfinished.insert(serial);
  state_->waiting.push_back({std::move(command), serial});
  machine().changed.notify_all();
}

Outcome Queue::drain(std::chrono::nanoseconds timeout) const {
  Lock lock(machine().mutex);
  return await_all(lock, state_->index, timeout, state_->unfinished);
}

int Queue::device() const { return state_->index; }

Outcome drain_device(int device, std::chrono::nanoseconds timeout) {
  Lock lock(machine().mutex);
  return await_all(lock, device, timeout, machine().devices[device].unfinished);
}

int lost_code(int device) {
  const Lock lock(machine().mutex);
  const Device& state = machine().devices[device];
  return state.lost() ? state.code : 0;
}

void lose_device(int device, std::uint64_t after, int code) {
  Lock lock(machine().mutex);
  Device& state = machine().devices[device];
  state.code = code;
  state.works_left = after;
  machine().changed.notify_all();
  machine().changed.wait(lock, [&] { return !state.failing() || state.lost(); });
}

void revive_devices() {
  const Lock lock(machine().mutex);
  for (auto& [index, device] : machine().devices) device.code = 0;
}

void hold_queues(bool hold) {
  const Lock lock(machine().mutex);
  machine().held = hold;
  machine().changed.notify_all();
}

}  // namespace hoist::drivers
