// Device, shared, pinned and imported memory.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "hoist/plugin/backend.hpp"
#include "xpu/context.hpp"

namespace hoist::xpu {

std::unique_ptr<plugin::Memory> allocate_on_device(Gpu& gpu, std::uint64_t bytes);
std::unique_ptr<plugin::Memory> allocate_shared(Gpu& gpu, std::uint64_t bytes);
std::unique_ptr<plugin::Memory> wrap_memory(Gpu& gpu, hoist_native native, std::uint64_t bytes);

void* allocate_on_host(Gpu& gpu, std::uint64_t bytes);
void free_memory(const Gpu& gpu, void* pointer) noexcept;

/// Pinned words for the device to write timestamps to. Pinning is slow, so they come by the page.
class Counters {
 public:
  /// Keeps its page alive.
  using Counter = std::shared_ptr<std::uint64_t>;

  explicit Counters(Gpu& gpu) : gpu_(gpu) {}

  Counter take();
  void give_back(Counter counter) noexcept;
  /// Frees each page of which no counter is taken.
  void trim();

 private:
  Gpu& gpu_;
  std::mutex mutex_;  // guards the rest
  std::vector<Counter> spare_;
  std::size_t taken_ = 0;
};

}  // namespace hoist::xpu
