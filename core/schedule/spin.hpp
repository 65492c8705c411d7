// Waiting without the kernel, for what is over sooner than a thread could be put to sleep.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace hoist::schedule {

/// Busies the processor, touching no shared memory.
inline void spin_for(std::chrono::nanoseconds duration) noexcept {
  const auto end = std::chrono::steady_clock::now() + duration;
  while (std::chrono::steady_clock::now() < end) {
  }
}

/// A lock for sections of some tens of nanoseconds. A thread that finds it taken stays away for
/// the time of many sections, so the holder gets through them with the data still in its cache.
/// Handing the lock over each time would cost more than the sections do.
class BackoffMutex {
 public:
  void lock() noexcept {
    if (taken_.exchange(true, std::memory_order_acquire)) back_off();
  }
  void unlock() noexcept { taken_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void back_off() noexcept {
    using namespace std::chrono_literals;
    for (unsigned attempt = 0;; ++attempt) {
      if (attempt < 8) {
        spin_for(2us);
      } else {
        std::this_thread::sleep_for(20us);  // the holder may be waiting for this processor
      }
      if (!taken_.load(std::memory_order_relaxed) &&
          !taken_.exchange(true, std::memory_order_acquire)) {
        return;
      }
    }
  }

  std::atomic<bool> taken_{false};
};

}  // namespace hoist::schedule
