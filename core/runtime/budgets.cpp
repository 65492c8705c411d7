#include "runtime/budgets.hpp"

#include <algorithm>

#include "base/fail.hpp"

namespace hoist::runtime {
namespace {

std::uint64_t left_by_reserve(std::uint64_t reserve, const DeviceInfo& device,
                              std::uint64_t free_bytes) {
  if (reserve >= free_bytes) {
    fail(ErrorCode::budget_too_small, "{}: its reserve of {} leaves nothing of the {} that is free",
         device.id, format_size(reserve), format_size(free_bytes));
  }
  return free_bytes - reserve;
}

}  // namespace

HostBudgets host_budgets(const config::HostSettings& host, std::uint64_t ram,
                         const Policy& policy) {
  const std::uint64_t memory = host.memory ? std::min(host.memory->of(ram), ram) : ram;
  // Copies of weights leave half for the application and the page cache.
  return {
      memory,
      host.pinned ? host.pinned->of(ram) : policy.memory({.backend = "any"}, {ram}).pinned_bytes,
      host.weights ? host.weights->of(ram) : memory / 2};
}

memory::Limit device_budget(const config::DeviceSettings& settings, const DeviceInfo& device,
                            std::uint64_t free_bytes, const MemoryChoice& defaults) {
  const std::uint64_t total = device.total_bytes;
  memory::Limit limit{defaults.budget_bytes, !settings.memory};
  if (settings.memory) {
    limit.bytes = std::min(settings.memory->of(total), total);
  } else if (settings.reserve) {
    limit.bytes = left_by_reserve(settings.reserve->of(total), device, free_bytes);
  }
  if (settings.pool_size && settings.pool_size->of(total) > limit.bytes) {
    fail(ErrorCode::budget_too_small, "{}: its pool_size of {} is more than its budget of {}",
         device.id, format_size(settings.pool_size->of(total)), format_size(limit.bytes));
  }
  return limit;
}

}  // namespace hoist::runtime
