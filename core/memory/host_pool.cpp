#include "memory/host_pool.hpp"

#include <utility>

#include "base/pages.hpp"
#include "hoist/error.hpp"
#include "hoist/units.hpp"

namespace hoist::memory {

std::shared_ptr<std::byte> HostPool::allocate(const backend::Device& device, std::uint64_t bytes) {
  if (!device.capabilities().pinning || device.info().shares_host_memory) {
    return allocate_pages(bytes);
  }
  Budget::Receipt receipt = pinned_->take(bytes);
  if (!receipt) {
    log_(LogLevel::info, "{}: host.pinned has no room for {}; using pageable memory", device.id(),
         format_size(bytes));
    return allocate_pages(bytes);
  }
  try {
    const auto owner = std::make_shared<std::pair<Budget::Receipt, std::shared_ptr<std::byte>>>(
        std::move(receipt), device.allocate_pinned(bytes));
    return {owner, owner->second.get()};
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device_lost) throw;
    log_(LogLevel::warning, "{}; using pageable memory, which is slower", error.what());
    return allocate_pages(bytes);
  }
}

}  // namespace hoist::memory
