// Asynchronous work: queues of commands, the signals between them, and the loss of a device.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/memory.hpp"
#include "hoist/plugin.h"

namespace hoist::drivers {

enum class Outcome : std::uint8_t { done, pending, lost };

using Clock = std::chrono::steady_clock;
inline constexpr std::chrono::nanoseconds forever = std::chrono::hours(24);

/// A flag that commands set and wait for; copies share it. A Level Zero event is one signal for
/// life, while each recording of a CUDA or HIP event is a new one.
class Signal {
 public:
  explicit Signal(int device);

  void set() const;
  void reset() const;
  /// Outcome::lost whenever its device is, set or not.
  [[nodiscard]] Outcome wait(std::chrono::nanoseconds timeout) const;
  /// When it was set, if it is.
  [[nodiscard]] std::optional<Clock::time_point> time() const;
  /// How many unfinished commands will set it, and how many have yet to get past it.
  [[nodiscard]] int setters() const;
  [[nodiscard]] int waiters() const;

  struct State;

 private:
  friend class Queue;
  std::shared_ptr<State> state_;
};

struct Command {
  std::string call;             ///< names it in violations
  std::function<void()> work;   ///< may be empty; skipped once the device is lost
  std::vector<Span> spans;      ///< what the work touches
  std::vector<Signal> waits;    ///< it starts once all are set, or their device is lost
  std::vector<Signal> signals;  ///< set when it has finished
  bool after_all = false;       ///< starts only when all before it on the queue have finished
};

/// Reads its source when it runs. Empty, after recording a violation, if a range is wrong.
std::optional<Command> copy_command(std::string_view call, void* to, const void* from,
                                    std::size_t bytes);

/// The same for rows, of which even the last needs room for its whole pitch. Also empty, but
/// without a violation, if the rows of one side lie among those of the other.
std::optional<Command> rows_command(std::string_view call, void* to, const void* from,
                                    hoist_rows rows);

/// Runs commands on a thread of its own, each after a seeded delay.
class Queue {
 public:
  enum class Order : std::uint8_t {
    finish,  ///< each command finishes before the next starts
    start    ///< the newest of those started finishes first; a conflict among them is a violation
  };

  Queue(int device, Order order);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  /// Does not wait: what is queued still runs.
  ~Queue();

  void submit(Command command);
  /// Waits for what has been submitted so far.
  [[nodiscard]] Outcome drain(std::chrono::nanoseconds timeout = forever) const;
  [[nodiscard]] bool busy() const { return drain({}) == Outcome::pending; }
  [[nodiscard]] int device() const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

/// Waits for what has been submitted so far to any queue of the device, destroyed ones included.
Outcome drain_device(int device, std::chrono::nanoseconds timeout = forever);

/// The vendor's code that the device was lost with, or 0. Once it is not 0, all of the device's
/// commands have been dropped and none touches memory again.
int lost_code(int device);
/// With `after` 0, returns once the loss shows, so a command's work must not call it so.
void lose_device(int device, std::uint64_t after, int code);
void revive_devices();
void hold_queues(bool hold);

}  // namespace hoist::drivers
