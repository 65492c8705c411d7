#include "hardware.hpp"

#include <algorithm>
#include <filesystem>
#include <string>
#include <thread>

#include "hoist/plugin/error.hpp"

namespace hoist::sim {
namespace {

/// About the ratio of a card's memory to its PCIe link.
constexpr double internal_speedup = 30;

}  // namespace

Clock::time_point Link::book(Clock::time_point earliest, std::uint64_t bytes) {
  const std::chrono::duration<double> on_wire(static_cast<double>(bytes) / bandwidth_);
  const std::lock_guard lock(mutex_);
  free_at_ = std::max(free_at_, earliest) + latency_ +
             std::chrono::duration_cast<Clock::duration>(on_wire);
  return free_at_;
}

Hardware::Hardware(const Options& backend_options, on_host::PinnedRanges& backend_pinned,
                   Ledger& backend_ledger, std::uint32_t index)
    : options(backend_options),
      pinned(backend_pinned),
      ledger(backend_ledger),
      speed(options.speeds[index]),
      upload(options.bandwidth, options.latency),
      download(options.bandwidth, options.latency),
      internal(options.bandwidth * internal_speedup, {}),
      may_fail_(options.fail_device.value_or(index) == index) {}

void Hardware::enter(std::string_view hook) {
  throw_if_lost();
  count(hook);
}

void Hardware::count(std::string_view hook) {
  if (!may_fail_ || (options.fail_hook != hook && options.fail_hook != "any")) return;
  if (++calls_ != options.fail_call) return;
  failed_hook_ = hook;
  hoist_status status = HOIST_FAILED;
  switch (options.fail_with) {
    case Failure::hang: return hang();
    case Failure::error: break;
    case Failure::out_of_memory: status = HOIST_OUT_OF_MEMORY; break;
    case Failure::device_lost: status = HOIST_DEVICE_LOST; lose();
  }
  throw plugin::Error(status, "injected fault at " + std::string(hook) + " (backends.sim.fail_at)");
}

void Hardware::hang() const {
  std::error_code ignored;
  while (!std::filesystem::exists(options.wake_file, ignored)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(options.wake_file.empty() ? 60'000 : 10));
  }
}

void Hardware::throw_if_lost() const {
  if (lost_) {
    throw plugin::Error(HOIST_DEVICE_LOST,
                        "the device was lost to an injected fault (backends.sim.fail_at)");
  }
}

void Hardware::lose() {
  {
    const std::lock_guard lock(access_mutex_);
    lost_ = true;
  }
  became_lost_.notify_all();
}

void Hardware::sleep_until(Clock::time_point deadline) {
  if (Clock::now() < deadline) {
    std::shared_lock lock(access_mutex_);
    became_lost_.wait_until(lock, deadline, [&] { return lost_.load(); });
  }
  throw_if_lost();
}

void Hardware::access(const std::function<void()>& body) {
  const std::shared_lock lock(access_mutex_);
  throw_if_lost();
  if (options.copy) body();
}

}  // namespace hoist::sim
