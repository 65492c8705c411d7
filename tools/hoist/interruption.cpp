#include "interruption.hpp"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "console.hpp"

namespace hoist::cli {
namespace {

std::atomic<int> caught_signal = 0;
sem_t watcher_bell;
std::mutex innermost_mutex;  // guards innermost. After a signal, the watcher keeps it
Interruption* innermost = nullptr;

/// A signal that whoever started the command ignores, as for a background job, stays ignored.
void handle_signals(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM}) {
    if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

void on_signal(int number) {
  handle_signals(SIG_DFL);
  caught_signal = number;
  sem_post(&watcher_bell);
}

/// It may need a lock that a thread holds inside a driver that hangs.
void try_in_time(const std::function<void()>& wind_up) {
  constexpr std::chrono::seconds limit{5};
  std::packaged_task<void()> task(wind_up);
  std::future<void> done = task.get_future();
  try {
    std::thread(std::move(task)).detach();
    if (done.wait_for(limit) == std::future_status::ready) return done.get();
    write_error("gave up writing the files, since a driver or a disk does not answer");
  } catch (const std::exception& error) {
    write_error(error.what());
  }
}

}  // namespace

Interruption::Interruption(std::function<void()> wind_up, Seconds grace)
    : wind_up_(std::move(wind_up)), grace_(grace) {
  const std::lock_guard lock(innermost_mutex);
  if (innermost == nullptr) {
    sem_init(&watcher_bell, 0, 0);
    std::thread(await_signal).detach();
    handle_signals(on_signal);
  }
  outer_ = std::exchange(innermost, this);
}

Interruption::~Interruption() {
  ending_.set_value();
  if (outer_ == nullptr) handle_signals(SIG_DFL);
  while (has_come()) pause();
  const std::lock_guard lock(innermost_mutex);
  innermost = outer_;
}

bool Interruption::has_come() { return caught_signal != 0; }

void Interruption::await_signal() {
  while (sem_wait(&watcher_bell) != 0) {
  }
  const std::lock_guard lock(innermost_mutex);
  ProgressBar::stop_all();
  if (innermost != nullptr) {
    if (innermost->wind_up_) try_in_time(innermost->wind_up_);
    innermost->ended_.wait_for(innermost->grace_);
  }
  write_error("interrupted");
  std::raise(caught_signal);        // by which a shell knows to stop its script too
  std::_Exit(128 + caught_signal);  // a container's first process is not ended by its own signals
}

}  // namespace hoist::cli
