#include "memory/device_pool.hpp"

#include <algorithm>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "hoist/units.hpp"
#include "policy/memory_defaults.hpp"

namespace hoist::memory {
namespace {

std::uint64_t first_budget(const backend::Device& device, std::optional<std::uint64_t> configured) {
  const std::uint64_t total = device.info().total_bytes;
  if (configured) return std::min(*configured, total);
  return policy::device_budget(std::min(device.free_bytes().value_or(total), total));
}

}  // namespace

using backend::Memory;

DevicePool::DevicePool(std::shared_ptr<const backend::Device> device,
                       std::optional<std::uint64_t> budget, std::shared_ptr<Budget> hardware)
    : device_(std::move(device)),
      budget_(std::make_shared<Budget>(first_budget(*device_, budget), std::move(hardware))),
      has_default_budget_(!budget) {}

std::shared_ptr<Memory> DevicePool::reserve(std::uint64_t bytes, Memory::Kind kind, Refusal& why) {
  why = {};
  const Budget::Receipt receipt = budget_->take(bytes);
  if (!receipt) return nullptr;
  for (bool emptied = false;; emptied = true) {
    try {
      return std::make_shared<Memory>(device_, bytes, kind, receipt);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_memory) throw;
      why = {true, error.what()};
    }
    if (emptied) return nullptr;
    device_->empty_cache();
  }
}

Buffer DevicePool::allocate(std::uint64_t bytes, Memory::Kind kind) {
  if (bytes == 0) return {};
  require_allocatable(bytes);
  Refusal why;
  for (bool relieved = false;; relieved = true) {
    if (auto memory = reserve(bytes, kind, why)) {
      return Access::make<Buffer>(std::move(memory), std::uint64_t{0}, bytes);
    }
    if (!relieved) {
      relieve(shortfall(bytes, why));
    } else if (evict(shortfall(bytes, why)) == 0) {
      fail_short(bytes, why);
    }
  }
}

std::optional<Buffer> DevicePool::try_allocate(std::uint64_t bytes, Kind kind, Refusal* why) {
  if (bytes == 0) return Buffer();
  require_allocatable(bytes);
  Refusal ignored;
  auto memory = reserve(bytes, kind, why != nullptr ? *why : ignored);
  if (!memory) return std::nullopt;
  return Access::make<Buffer>(std::move(memory), std::uint64_t{0}, bytes);
}

std::uint64_t DevicePool::room() const { return budget_->figures().room(); }

void DevicePool::set_evictor(Evictor evictor) {
  const std::lock_guard lock(mutex_);
  evictor_.swap(evictor);
}

std::uint64_t DevicePool::evict(std::uint64_t bytes) {
  std::unique_lock lock(mutex_);
  const Evictor evictor = evictor_;
  lock.unlock();
  return evictor ? evictor(bytes) : 0;
}

void DevicePool::relieve(std::uint64_t bytes) { pressure_callbacks_.call(bytes); }

void DevicePool::set_budget(std::uint64_t bytes) {
  const std::uint64_t limit = std::min(bytes, device_->info().total_bytes);
  while (!budget_->set_limit(limit)) {
    const std::uint64_t reserved = budget_->figures().taken;
    if (reserved > limit && evict(reserved - limit) == 0) {
      fail(ErrorCode::budget_too_small, "{}: cannot lower the budget to {} while {} is reserved",
           device_->id(), format_size(bytes), format_size(reserved));
    }
  }
  has_default_budget_ = false;
}

std::uint64_t DevicePool::reclaim(std::uint64_t bytes) {
  const std::uint64_t freed = bytes > 0 ? evict(bytes) : 0;
  device_->empty_cache();
  return freed;
}

void DevicePool::empty_cache() { device_->empty_cache(); }

std::uint64_t DevicePool::shortfall(std::uint64_t bytes, const Refusal& why) const {
  const std::uint64_t available = why.by_driver ? stats().free_bytes : room();
  return available < bytes ? bytes - available : bytes;
}

void DevicePool::require_allocatable(std::uint64_t bytes) const {
  const DeviceInfo& info = device_->info();
  if (bytes > info.total_bytes) fail_short(bytes, {});
  if (bytes > info.max_allocation_bytes) {
    fail(ErrorCode::out_of_memory, "{}: cannot allocate {}: one allocation is at most {}", info.id,
         format_size(bytes), format_size(info.max_allocation_bytes));
  }
}

void DevicePool::fail_short(std::uint64_t bytes, const Refusal& why) const {
  const MemoryStats now = stats();
  if (why.by_driver) {
    fail(ErrorCode::out_of_memory, "{} ({} wanted, {} reserved, {} free); lower the budget of {}",
         why.words, format_size(bytes), format_size(now.reserved_bytes),
         format_size(now.free_bytes), format_size(now.budget_bytes));
  }
  fail(ErrorCode::out_of_memory, "{}: cannot allocate {}: {} of the budget of {} is in use{}",
       device_->id(), format_size(bytes), format_size(now.reserved_bytes),
       format_size(now.budget_bytes),
       is_capped_by_host()
           ? "; all devices that use the host's RAM also share host.memory"
           : "; a streamed model takes all that is left unless it is given a limit");
}

MemoryStats DevicePool::stats() const {
  const Budget::Figures figures = budget_->figures();
  const std::uint64_t total = device_->info().total_bytes;
  // Some drivers cannot say, and some give a constant.
  const std::uint64_t at_most = total - figures.taken;
  return {.total_bytes = total,
          .free_bytes = std::min(device_->free_bytes().value_or(at_most), at_most),
          .budget_bytes = figures.limit,
          .reserved_bytes = figures.taken,
          .peak_bytes = figures.peak};
}

}  // namespace hoist::memory
