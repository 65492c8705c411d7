#include "residency/idle_watch.hpp"

#include <algorithm>
#include <chrono>
#include <deque>

#include "residency/model.hpp"

namespace hoist::residency {

void IdleWatch::wake() {
  if (!timeout_ || has_stopped_) return;
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  woken_.notify_one();
}

void IdleWatch::stop() noexcept {
  Lock lock = residency_.lock();
  has_stopped_ = true;
  woken_.notify_one();
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

void IdleWatch::run() {
  constexpr std::size_t looks = 4;
  const auto is_watched = [](const Model* model) { return model->is_released_when_idle(); };
  std::deque<std::uint64_t> ticks;  // of the latest looks
  Lock lock = residency_.lock();
  while (!has_stopped_) {
    if (std::ranges::none_of(residency_.models(), is_watched)) {
      woken_.wait(lock);
      continue;
    }
    ticks.push_back(residency_.tick());
    if (woken_.wait_for(lock, *timeout_ / looks, [&] { return has_stopped_; })) return;
    if (ticks.size() < looks) continue;
    for (Model* model : residency_.models()) {
      if (!is_watched(model) || !model->is_idle_since(ticks.front())) continue;
      residency_.host().log(LogLevel::info, "{}: unloading it after {} without a lease",
                            model->blueprint().name, format_duration(*timeout_));
      model->unload();
    }
    ticks.pop_front();
  }
}

}  // namespace hoist::residency
