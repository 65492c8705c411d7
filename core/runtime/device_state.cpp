#include "runtime/device_state.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/fail.hpp"
#include "base/thread_role.hpp"
#include "policy/hardware.hpp"
#include "runtime/budgets.hpp"

namespace hoist::runtime {

using backend::Stream;

/// Far longer than a kernel or a driver's compilation takes.
constexpr Seconds default_timeout = std::chrono::minutes(10);

DeviceState::DeviceState(std::shared_ptr<backend::Backend> backend, unsigned index,
                         config::DeviceSettings settings, std::shared_ptr<memory::Budget> hardware,
                         Commons commons)
    : backend_(std::move(backend)),
      index_(index),
      settings_(settings),
      hardware_(std::move(hardware)),
      commons_(std::move(commons)) {}

DeviceProfile DeviceState::profile(std::uint64_t free_bytes) const {
  DeviceProfile profile = policy::profile_of(info(), mode());
  profile.free_bytes = free_bytes;
  return profile;
}

void DeviceState::refuse_if_closed() const {
  if (closed_) fail(ErrorCode::cancelled, "{}: its runtime has been destroyed", info().id);
}

void DeviceState::warn_if_oversized(std::uint64_t budget) const {
  if (budget <= info().total_bytes) return;
  commons_.log(LogLevel::warning, "{}: a budget of {} is cut to the device's size, {}", info().id,
               format_size(budget), format_size(info().total_bytes));
}

void DeviceState::warn_if_oversized(const config::DeviceSettings& settings) const {
  if (settings.memory) warn_if_oversized(settings.memory->of(info().total_bytes));
}

std::shared_ptr<memory::DevicePool> DeviceState::make_pool(
    const std::shared_ptr<backend::Device>& device, std::uint64_t free_bytes,
    const MemoryChoice& defaults) const {
  const bool is_unified = settings_.unified_memory.value_or(false) && !info().host_addressable;
  if (is_unified && !device->capabilities().unified_memory) {
    fail(ErrorCode::unsupported, "{}: unified_memory is set, but it has no such memory", info().id);
  }
  const config::DeviceSettings current = settings_in(*commons_.settings->get_to_open());
  warn_if_oversized(current);
  const memory::Limit limit = device_budget(current, info(), free_bytes, defaults);
  auto pool = std::make_shared<memory::DevicePool>(device, limit, hardware_, is_unified,
                                                   defaults.free_figure_lifetime);
  if (settings_.pool_size) pool->keep(settings_.pool_size->of(info().total_bytes));
  return pool;
}

bool DeviceState::is_open() {
  const std::lock_guard lock(mutex_);
  return open_.has_value();
}

const DeviceState::Open& DeviceState::open() {
  commons_.birthplace.refuse_if_inherited();
  if (is_open_.load(std::memory_order_acquire)) return *open_;
  const std::lock_guard lock(mutex_);
  if (open_) return *open_;
  refuse_if_closed();

  const auto device = std::make_shared<backend::Device>(
      backend_, index_, settings_.timeout.value_or(default_timeout));
  const std::uint64_t total = info().total_bytes;
  const std::uint64_t free_bytes = std::min(device->free_bytes().value_or(total), total);
  const MemoryChoice defaults = commons_.policy().memory(profile(free_bytes), {commons_.ram_bytes});
  const auto pool = make_pool(device, free_bytes, defaults);
  pool->show(commons_.transfers->tracer().recorder());

  const auto compute = std::make_shared<Stream>(device, Stream::Purpose::compute);
  const unsigned count = settings_.streams.value_or(defaults.transfer_streams);
  std::vector<std::shared_ptr<Stream>> streams(count);
  for (auto& stream : streams) stream = std::make_shared<Stream>(device, Stream::Purpose::transfer);
  commons_.transfers->scheduler().attach(compute, streams);
  pool->set_waiter(
      [scheduler = commons_.transfers->scheduler().weak_from_this(), device](const auto& retry) {
        if (const auto alive = scheduler.lock()) alive->retry_as_operations_end(*device, retry);
      });
  commons_.transfers->links().attach(pool, count);

  streams.push_back(compute);
  for (const auto& stream : streams) pool->watch(stream);
  streams_ = std::move(streams);
  open_.emplace(Open{device, compute, pool,
                     residency::Venue::open(commons_.residency, pool, count, mode(), defaults),
                     free_bytes});
  is_open_.store(true, std::memory_order_release);
  return *open_;
}

/// Never waits. A new mark takes a moment even on an idle stream, so it is kept for the next time.
bool DeviceState::has_finished(Stream& unused) try {
  if (!last_ticks_.contains(&unused)) last_ticks_.emplace(&unused, unused.mark());
  return unused.has_reached(last_ticks_.at(&unused));
} catch (const Error&) {
  return true;
}

std::shared_ptr<Stream> DeviceState::adopt(std::shared_ptr<Stream> stream) {
  std::vector<std::shared_ptr<Stream>> unused;
  std::unique_lock lock(mutex_);
  refuse_if_closed();
  if (ThreadRole::served() == nullptr) {
    for (auto& kept : streams_) {
      if (kept.use_count() > 1 || !has_finished(*kept)) continue;
      last_ticks_.erase(kept.get());
      unused.push_back(std::move(kept));
    }
    std::erase(streams_, nullptr);
  }
  streams_.push_back(stream);
  open_->pool->watch(stream);
  lock.unlock();
  for (const auto& old : unused) old->drain();
  return stream;
}

void DeviceState::close() noexcept {
  std::unique_lock lock(mutex_);
  closed_ = true;
  lock.unlock();
  for (const auto& stream : streams_) stream->close();
  for (const auto& stream : streams_) stream->drain();
  if (open_) open_->pool->close();
  host_pool().empty_cache();
}

}  // namespace hoist::runtime
