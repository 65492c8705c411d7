#include "memory/device_pool.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/access.hpp"
#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "hoist/units.hpp"
#include "memory/block_cache.hpp"

namespace hoist::memory {

using backend::Memory;

DevicePool::DevicePool(std::shared_ptr<const backend::Device> device, Limit limit,
                       std::shared_ptr<Budget> hardware, bool is_unified,
                       Seconds free_figure_lifetime)
    : device_(std::move(device)),
      budget_(std::make_shared<Budget>(limit.bytes, std::move(hardware))),
      cache_(std::make_shared<BlockCache>(budget_, device_->info().alignment)),
      has_default_budget_(limit.is_default),
      is_unified_(is_unified),
      gauge_(free_figure_lifetime) {
  budget_->add_cache(cache_);
}

void DevicePool::keep(std::uint64_t bytes) {
  while (kept_bytes_ < bytes) {
    const std::uint64_t step = std::min(bytes - kept_bytes_, device_->info().max_allocation_bytes);
    Refusal why;
    auto slab = reserve(step, Kind::device, why);
    if (!slab) {
      fail(ErrorCode::out_of_memory, "{}: cannot reserve its pool_size of {}: {}", device_->id(),
           format_size(bytes),
           why.by_driver ? why.words : "other devices hold the memory that it shares");
    }
    cache_->keep(std::move(slab), step);
    kept_bytes_ += step;
  }
}

Buffer DevicePool::allocate(std::uint64_t bytes, Kind kind) {
  if (auto buffer = try_allocate(bytes, kind)) return std::move(*buffer);
  return insist(bytes, [&](Refusal& why) { return find_slab(bytes, kind, Wait::yes, why); });
}

std::optional<Buffer> DevicePool::try_allocate(std::uint64_t bytes, Kind kind, Refusal* why) {
  if (bytes == 0) return Buffer();
  require_allocatable(bytes);
  Refusal ignored;
  return find_slab(bytes, kind, Wait::no, why != nullptr ? *why : ignored);
}

Buffer DevicePool::allocate_block(std::uint64_t bytes,
                                  const std::shared_ptr<backend::Stream>& stream) {
  if (stream && &stream->device() != device_.get()) {
    const std::string& owner = stream->device().id();
    fail(ErrorCode::invalid_argument, "{}: cannot allocate for a stream of {}", device_->id(),
         owner == device_->id() ? "another runtime" : owner);
  }
  if (bytes == 0) return {};
  device_->refuse_if_lost();
  if (auto buffer = cache_->take(bytes, stream)) return std::move(*buffer);
  require_allocatable(bytes);
  return insist(bytes, [&](Refusal& why) { return find_block(bytes, stream, why); });
}

/// `find` has tried all that costs no one anything. The application is asked next, then weights go.
/// The last hope is a buffer that only an operation still holds.
Buffer DevicePool::insist(std::uint64_t bytes,
                          const std::function<std::optional<Buffer>(Refusal&)>& find) {
  Refusal why;
  for (bool has_asked = false;;) {
    if (auto buffer = find(why)) return std::move(*buffer);
    if (!std::exchange(has_asked, true) && pressure_callbacks_.call(shortfall(bytes, why)))
      continue;
    if (!evict_for([&] { return shortfall(bytes, why); })) break;
  }
  if (waiter_) {
    std::optional<Buffer> buffer;
    waiter_([&] {
      buffer = find(why);
      return buffer.has_value();
    });
    if (buffer) return std::move(*buffer);
  }
  // Another thread may have freed, or evicted, what was needed meanwhile.
  if (auto buffer = room() >= bytes && !why.by_driver ? find(why) : std::nullopt) {
    return std::move(*buffer);
  }
  fail_short(bytes, why);
}

// Growing comes before another stream's pending blocks, since taking those ties the two together.
std::optional<Buffer> DevicePool::find_block(std::uint64_t bytes,
                                             const std::shared_ptr<backend::Stream>& stream,
                                             Refusal& why) {
  cache_->catch_up(Wait::no);
  if (auto buffer = cache_->gather(bytes, stream, Heap::Reach::near)) return buffer;

  Growth growth = cache_->prepare_growth(bytes, device_->info().max_allocation_bytes);
  auto slab = reserve(growth.bytes, Kind::device, why);
  if (!slab && growth.bytes > bytes) {
    growth.bytes = bytes;
    slab = reserve(bytes, Kind::device, why);
  }
  if (!slab) {
    if (auto buffer = cache_->gather(bytes, stream, Heap::Reach::anywhere)) return buffer;
    cache_->catch_up(Wait::yes);
    if (auto buffer = cache_->gather(bytes, stream, Heap::Reach::anywhere)) return buffer;
    slab = reserve_over_cache(bytes, Kind::device, Wait::yes, why);
  }
  if (!slab) return std::nullopt;
  return cache_->add(std::move(slab), growth, bytes, stream);
}

std::optional<Buffer> DevicePool::find_slab(std::uint64_t bytes, Kind kind, Wait wait,
                                            Refusal& why) {
  auto slab = reserve_over_cache(bytes, kind, wait, why);
  if (!slab) return std::nullopt;
  Memory* const memory = slab.get();
  const auto count = static_cast<std::int64_t>(bytes);
  cache_->count_outside(count);
  const std::shared_ptr<const void> owner(
      memory, [cache = cache_, count, slab = std::move(slab)](const void*) mutable {
        cache->count_outside(-count);
        slab.reset();
      });
  return Access::make<Buffer>(std::shared_ptr<Memory>(owner, memory), std::uint64_t{0}, bytes);
}

/// Releases as much of the caches as it takes, down to the plugin's.
std::shared_ptr<Memory> DevicePool::reserve_over_cache(std::uint64_t bytes, Kind kind, Wait wait,
                                                       Refusal& why) {
  budget_->make_room(bytes, wait);
  auto slab = reserve(bytes, kind, why);
  if (slab || !why.by_driver) return slab;
  cache_->release(UINT64_MAX, wait);
  empty_plugins_cache();
  return reserve(bytes, kind, why);
}

std::shared_ptr<Memory> DevicePool::reserve(std::uint64_t bytes, Kind kind, Refusal& why) try {
  why = {};
  Budget::Receipt receipt = budget_->take(bytes);
  if (!receipt) return nullptr;
  auto slab = std::make_shared<Memory>(device_, bytes, is_unified_ ? Kind::unified : kind,
                                       std::move(receipt));
  budget_->note_peak();
  ++driver_allocations_;
  return slab;
} catch (const Error& error) {
  if (error.code() != ErrorCode::out_of_memory) throw;
  why = {true, error.what()};
  gauge_.forget();
  return nullptr;
}

void DevicePool::watch(const std::shared_ptr<backend::Stream>& stream) { cache_->watch(stream); }

void DevicePool::set_evictor(Evictor evictor) {
  const std::lock_guard lock(mutex_);
  evictor_.swap(evictor);
}

std::uint64_t DevicePool::evict(std::uint64_t bytes, bool all_or_nothing) {
  std::unique_lock lock(mutex_);
  const Evictor evictor = evictor_;
  lock.unlock();
  return evictor ? evictor(bytes, all_or_nothing) : 0;
}

/// Whether another try is worth it. Weights that are already leaving may go between asking `lack`
/// and evicting, and the evictor then refuses a figure that has become too high.
bool DevicePool::evict_for(const std::function<std::uint64_t()>& lack) {
  const std::uint64_t before = lack();
  return before == 0 || evict(before, true) > 0 || lack() < before;
}

void DevicePool::relieve(std::uint64_t bytes) {
  const std::uint64_t before = room();
  cache_->catch_up(Wait::yes);
  const std::uint64_t gained = std::max(room(), before) - before;
  if (gained < bytes && pressure_callbacks_.call(bytes - gained)) cache_->catch_up(Wait::yes);
}

void DevicePool::set_budget(std::uint64_t bytes) {
  if (!try_limit(std::min(bytes, device_->info().total_bytes))) fail_to_limit(bytes);
  has_default_budget_ = false;
}

bool DevicePool::try_limit(std::uint64_t bytes) {
  const auto over = [&] { return excess(budget_->figures().taken, bytes); };
  while (!budget_->set_limit(bytes)) {
    if (cache_->release(over(), Wait::yes) == 0 && !evict_for(over)) return false;
  }
  return true;
}

void DevicePool::fail_to_limit(std::uint64_t bytes) const {
  fail(ErrorCode::budget_too_small, "{}: cannot lower the budget to {} while {} is reserved",
       device_->id(), format_size(bytes), format_size(budget_->figures().taken));
}

void DevicePool::impose(Limit limit) {
  budget_->impose(limit.bytes);
  has_default_budget_ = limit.is_default;
}

std::uint64_t DevicePool::reclaim(std::uint64_t bytes) {
  std::uint64_t freed = bytes > 0 ? cache_->release(bytes, Wait::yes) : 0;
  if (freed < bytes) freed += evict(bytes - freed, false);
  empty_plugins_cache();
  return freed;
}

void DevicePool::empty_cache() {
  cache_->release(UINT64_MAX, Wait::yes);
  empty_plugins_cache();
}

void DevicePool::empty_plugins_cache() {
  device_->empty_cache();
  gauge_.forget();
}

void DevicePool::close() noexcept { cache_->close(); }

std::uint64_t DevicePool::shortfall(std::uint64_t bytes, const Refusal& why) const {
  const std::uint64_t available = why.by_driver ? stats().driver_free_bytes : room();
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
         format_size(now.driver_free_bytes), format_size(now.budget_bytes));
  }
  const std::uint64_t gaps = now.cached_bytes - std::min(now.cached_bytes, cache_->releasable());
  fail(ErrorCode::out_of_memory, "{}: cannot allocate {}: {} of the budget of {} is in use{}; {}",
       device_->id(), format_size(bytes), format_size(now.active_bytes),
       format_size(now.budget_bytes),
       gaps > 0 ? fmt::format(", and {} lies in gaps between buffers", format_size(gaps)) : "",
       is_capped_by_host() ? "all devices that use the host's RAM also share host.memory"
                           : "free some, or raise the budget");
}

MemoryStats DevicePool::stats() const {
  const Budget::Figures figures = budget_->figures();
  const BlockCache::Activity active = cache_->activity();
  const std::uint64_t total = device_->info().total_bytes;
  const std::uint64_t cached = figures.taken - std::min(figures.taken, active.bytes);
  const std::uint64_t driver_free =
      gauge_.read(std::chrono::steady_clock::now(), total, figures.taken,
                  [&] { return device_->free_bytes(); });
  return {.total_bytes = total,
          .free_bytes = driver_free + cached,
          .driver_free_bytes = driver_free,
          .cached_bytes = cached,
          .budget_bytes = figures.limit,
          .reserved_bytes = figures.taken,
          .peak_bytes = figures.peak,
          .active_bytes = figures.taken - cached,
          .peak_active_bytes = active.peak,
          .driver_allocations = driver_allocations_};
}

}  // namespace hoist::memory
