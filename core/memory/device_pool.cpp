#include "memory/device_pool.hpp"

#include <algorithm>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "hoist/units.hpp"

namespace hoist::memory {

DevicePool::DevicePool(std::shared_ptr<const backend::Device> device, std::uint64_t budget,
                       std::shared_ptr<Budget> hardware)
    : device_(std::move(device)),
      budget_(std::make_shared<Budget>(std::min(budget, device_->info().total_bytes),
                                       std::move(hardware))) {}

Buffer DevicePool::allocate(std::uint64_t bytes, backend::Memory::Kind kind) {
  if (bytes == 0) return {};
  const Budget::Receipt receipt = budget_->take(bytes);
  if (!receipt) {
    const Budget::Figures figures = budget_->figures();
    fail(ErrorCode::out_of_memory, "{}: cannot allocate {}: {} of the budget of {} is in use{}",
         device_->id(), format_size(bytes), format_size(figures.taken), format_size(figures.limit),
         is_capped_by_host()
             ? "; all devices that use the host's RAM also share host.memory"
             : "; a streamed model takes all that is left unless it is given a limit");
  }
  if (const std::uint64_t cap = device_->info().max_allocation_bytes; bytes > cap) {
    fail(ErrorCode::out_of_memory, "{}: cannot allocate {}: one allocation is at most {}",
         device_->id(), format_size(bytes), format_size(cap));
  }

  for (bool emptied = false;; emptied = true) {
    try {
      auto memory = std::make_shared<backend::Memory>(device_, bytes, kind, receipt);
      return Access::make<Buffer>(std::move(memory), std::uint64_t{0}, bytes);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_memory) throw;
      if (emptied) {
        const MemoryStats now = stats();
        fail(error.code(), "{} ({} wanted, {} reserved, {} free); lower the budget of {}",
             error.what(), format_size(bytes), format_size(now.reserved_bytes - bytes),
             format_size(now.free_bytes), format_size(now.budget_bytes));
      }
    }
    device_->empty_cache();
  }
}

void DevicePool::set_budget(std::uint64_t bytes) {
  if (!budget_->set_limit(std::min(bytes, device_->info().total_bytes))) {
    fail(ErrorCode::budget_too_small, "{}: cannot lower the budget to {} while {} is reserved",
         device_->id(), format_size(bytes), format_size(budget_->figures().taken));
  }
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
