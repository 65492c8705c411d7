#include "interruption.hpp"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <utility>

#include "console.hpp"

namespace hoist::cli {
namespace {

std::atomic<int> caught_signal = 0;
sem_t watcher_bell;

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

void watch_for_signal(const std::function<void()>& wind_up, Seconds grace,
                      const std::future<void>& destroyed) {
  while (sem_wait(&watcher_bell) != 0) {
  }
  const int number = caught_signal;
  if (number == 0) return;
  ProgressBar::stop_all();
  try {
    if (wind_up) wind_up();
  } catch (const std::exception& error) {
    write_error(error.what());
  }
  destroyed.wait_for(grace);
  write_error("interrupted");
  std::raise(number);        // by which a shell knows to stop its script too
  std::_Exit(128 + number);  // a container's first process is not ended by its own signals
}

}  // namespace

Interruption::Interruption(std::function<void()> wind_up, Seconds grace) {
  sem_init(&watcher_bell, 0, 0);
  watcher_ = std::thread(watch_for_signal, std::move(wind_up), grace, destroyed_.get_future());
  handle_signals(on_signal);
}

Interruption::~Interruption() {
  handle_signals(SIG_DFL);
  destroyed_.set_value();
  sem_post(&watcher_bell);
  watcher_.join();
}

bool Interruption::has_come() { return caught_signal != 0; }

}  // namespace hoist::cli
