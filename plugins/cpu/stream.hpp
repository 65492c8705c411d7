#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <utility>

#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/groups.hpp"
#include "hoist/plugin/worker_queue.hpp"

namespace hoist::cpu {

/// A thread. Large copies are shared among further threads.
class Stream final : public plugin::Stream {
 public:
  explicit Stream(unsigned threads) : threads_(threads) {}

  [[nodiscard]] hoist_native native() const noexcept override { return {}; }

  std::uint64_t mark() override { return queue_.mark(); }
  std::uint64_t wait(std::uint64_t tick, std::chrono::nanoseconds timeout) override {
    return queue_.wait(tick, timeout);
  }
  void follow(plugin::Stream& leader, std::uint64_t tick) override {
    queue_.follow(static_cast<Stream&>(leader).queue_, tick);
  }

  void copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) override {
    copy(plugin::address_of(to), from, bytes);
  }
  void copy_to_host(void* to, hoist_place from, std::uint64_t bytes) override {
    copy(to, plugin::address_of(from), bytes);
  }
  void copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) override {
    copy(plugin::address_of(to), plugin::address_of(from), bytes);
  }

  void copy_rows(void* to, const void* from, hoist_rows rows);
  void call(plugin::HostCall::Function function, void* argument);
  void run(std::function<void()> work) { queue_.push(std::move(work)); }
  void occupy(std::chrono::nanoseconds duration) { queue_.pause(duration); }

 private:
  void copy(void* to, const void* from, std::uint64_t bytes);

  unsigned threads_;
  plugin::WorkerQueue queue_;
};

}  // namespace hoist::cpu
