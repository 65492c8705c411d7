#include "schedule/workers.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace hoist::schedule {

namespace asio = boost::asio;

struct Workers::State {
  asio::io_context context;
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{context.get_executor()};
  std::atomic<std::size_t> jobs{0};
  std::mutex mutex;  // guards threads
  std::vector<std::thread> threads;

  void add_thread() {
    threads.emplace_back([this] { context.run(); });
  }
};

Workers::Workers() : state_(std::make_unique<State>()) { state_->add_thread(); }

Workers::~Workers() { join(); }

void Workers::start(std::function<void()> job) {
  const std::lock_guard lock(state_->mutex);
  if (++state_->jobs > state_->threads.size()) {
    try {
      state_->add_thread();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The system has no more threads, so the job takes its turn on those that there are.
    }
  }
  asio::post(state_->context, [state = state_.get(), job = std::move(job)] {
    job();
    --state->jobs;
  });
}

void Workers::write_off(std::thread::id thread) {
  const std::lock_guard lock(state_->mutex);
  const auto found = std::ranges::find(state_->threads, thread, &std::thread::get_id);
  found->detach();
  state_->threads.erase(found);
  --state_->jobs;
  state_->context.get_executor().on_work_finished();
}

void Workers::join() {
  state_->keep_running.reset();
  std::unique_lock lock(state_->mutex);
  std::vector<std::thread> threads = std::exchange(state_->threads, {});
  lock.unlock();
  for (std::thread& thread : threads) thread.join();
}

}  // namespace hoist::schedule
