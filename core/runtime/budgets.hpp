// From settings to budgets in bytes, the same at the start and at a reload.
#pragma once

#include <cstdint>

#include "config/settings.hpp"
#include "hoist/device_info.hpp"
#include "hoist/policy.hpp"
#include "memory/device_pool.hpp"

namespace hoist::runtime {

struct HostBudgets {
  std::uint64_t memory = 0;
  std::uint64_t pinned = 0;
  std::uint64_t weights = 0;
};

HostBudgets host_budgets(const config::HostSettings& host, std::uint64_t ram, const Policy& policy);

/// `free_bytes` is what the device had when it was opened. Throws ErrorCode::budget_too_small if
/// the settings leave no budget, or one below the pool's size.
memory::Limit device_budget(const config::DeviceSettings& settings, const DeviceInfo& device,
                            std::uint64_t free_bytes, const MemoryChoice& defaults);

}  // namespace hoist::runtime
