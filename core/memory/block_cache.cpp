#include "memory/block_cache.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/access.hpp"

namespace hoist::memory {
namespace {

using backend::Stream;

/// Holds back a stream until another has passed a free.
void repay(const std::shared_ptr<Stream>& lender, std::uint64_t freed_at, Stream& borrower) try {
  const std::uint64_t tick = lender->mark_after(freed_at).tick;
  if (!lender->has_reached(tick)) borrower.follow({lender, tick});
} catch (const std::exception&) {
  lender->drain();  // the block is the borrower's already, so it has to be made safe
}

}  // namespace

std::unique_lock<std::mutex> BlockCache::lock_heap() noexcept {
  std::unique_lock lock(mutex_);
  unpark();
  return lock;
}

void BlockCache::unpark() noexcept {
  if (parked_ == nullptr) return;
  Lane& lane = *parked_->lane;
  const std::uint64_t time = heap_.is_settled(&lane) ? 0 : static_cast<StreamLane&>(lane).last_free;
  heap_.give_back(*std::exchange(parked_, nullptr), lane, time);
}

BlockCache::StreamLane* BlockCache::find_lane(const StreamPtr& stream) noexcept {
  const auto lane = std::ranges::find(lanes_, stream, &StreamLane::stream);
  return lane != lanes_.end() ? &*lane : nullptr;
}

Lane& BlockCache::lane_for(const StreamPtr& stream) {
  if (!stream) return heap_.settled();
  if (StreamLane* known = find_lane(stream)) return *known;
  stream->refuse_if_closed();
  lanes_.emplace_back().stream = stream;
  return lanes_.back();
}

std::optional<Buffer> BlockCache::take(std::uint64_t bytes, const StreamPtr& stream) {
  std::unique_lock lock(mutex_);
  Lane* lane = stream ? find_lane(stream) : &heap_.settled();
  if (parked_ != nullptr && parked_->lane == lane && parked_->bytes == heap_.padded(bytes)) {
    return hand_out(*std::exchange(parked_, nullptr), bytes, lock);
  }
  unpark();
  Block* block = lane != nullptr ? heap_.take({*lane, bytes, budget_->untaken()}) : nullptr;
  if (block == nullptr) return std::nullopt;
  return hand_out(*block, bytes, lock);
}

std::optional<Buffer> BlockCache::gather(std::uint64_t bytes, const StreamPtr& stream,
                                         Heap::Reach reach) {
  auto lock = lock_heap();
  std::vector<std::pair<StreamPtr, std::uint64_t>> debts;
  const auto note_debt = [&](const Block& pending) {
    debts.emplace_back(static_cast<StreamLane*>(pending.lane)->stream, pending.freed_at);
  };
  const Heap::Request request{lane_for(stream), bytes, budget_->untaken()};
  Block* block = reach == Heap::Reach::near ? heap_.take(request) : nullptr;
  if (block == nullptr) block = heap_.gather(request, reach, note_debt);
  if (block == nullptr) return std::nullopt;
  Buffer buffer = hand_out(*block, bytes, lock);
  for (const auto& [lender, freed_at] : debts) repay(lender, freed_at, *stream);
  return buffer;
}

Growth BlockCache::prepare_growth(std::uint64_t bytes, std::uint64_t max_allocation) {
  std::list<Slab> surplus;  // freed after the lock
  const auto lock = lock_heap();
  const Growth growth = heap_.plan(bytes, budget_->untaken(), max_allocation);
  surplus = heap_.remove_surplus(growth.surplus);
  return growth;
}

Buffer BlockCache::add(std::shared_ptr<backend::Memory> slab, const Growth& growth,
                       std::uint64_t bytes, const StreamPtr& stream) {
  auto lock = lock_heap();
  return hand_out(heap_.add(std::move(slab), growth, {lane_for(stream), bytes, 0}), bytes, lock);
}

void BlockCache::keep(std::shared_ptr<backend::Memory> slab, std::uint64_t bytes) {
  const auto lock = lock_heap();
  heap_.keep(std::move(slab), bytes);
}

Buffer BlockCache::hand_out(Block& block, std::uint64_t bytes, std::unique_lock<std::mutex>& lock) {
  peak_active_bytes_ = std::max(peak_active_bytes_, heap_.used_bytes() + outside_bytes_);
  backend::Memory* const memory = block.slab->memory.get();
  const std::uint64_t offset = block.offset;
  if (!self_) self_ = shared_from_this();
  lock.unlock();
  std::shared_ptr<const void> owner(&block, Free{this, &block});
  return Access::make<Buffer>(std::shared_ptr<backend::Memory>(std::move(owner), memory), offset,
                              bytes);
}

/// For a closed cache. The caller lets go of the result after the lock.
std::shared_ptr<BlockCache> BlockCache::self_if_done() noexcept {
  return heap_.used_bytes() == 0 ? std::move(self_) : nullptr;
}

void BlockCache::free(Block& block) noexcept {
  if (birthplace_.is_inherited()) return;
  std::shared_ptr<BlockCache> last;
  std::list<Slab> idle;  // freed after the lock
  const auto lock = lock_heap();
  if (is_closed_) {
    heap_.give_back(block, heap_.settled(), 0);
    idle = heap_.remove_idle(UINT64_MAX);
    last = self_if_done();
    return;
  }
  if (!heap_.is_settled(block.lane)) {
    auto& lane = static_cast<StreamLane&>(*block.lane);
    lane.last_free = lane.stream->marks_begun();
  }
  parked_ = &block;
}

void BlockCache::catch_up(Wait wait) {
  if (Stream::is_calling()) wait = Wait::no;
  if (wait == Wait::yes) await_retained();

  std::vector<Backlog> backlogs;
  {
    const auto lock = lock_heap();
    for (const StreamLane& lane : lanes_) {
      if (!lane.free.empty()) backlogs.push_back({lane.stream, lane.last_free, lane.awaited});
    }
  }
  for (const Backlog& backlog : backlogs) catch_up(backlog, wait);
  drop_empty_lanes();
}

void BlockCache::catch_up(const Backlog& backlog, Wait wait) {
  Stream& stream = *backlog.stream;
  Stream::Mark latest;
  std::uint64_t passed = 0;
  try {
    latest = stream.mark_after(backlog.last_free);
    if (wait == Wait::yes) stream.wait(latest.tick);
    if (stream.has_reached(latest.tick)) {
      passed = latest.number;
    } else if (backlog.awaited.number > 0 && stream.has_reached(backlog.awaited.tick)) {
      passed = backlog.awaited.number;
    }
  } catch (const std::exception&) {
    // Whoever uses the stream hears of its failure. Here it only ends the stream's claims.
    if (wait == Wait::no) return;
    passed = stream.marks_begun() + 1;
    stream.drain();
  }

  const auto lock = lock_heap();
  StreamLane* lane = find_lane(backlog.stream);
  if (lane == nullptr) return;
  if (passed > 0) heap_.settle(*lane, passed);
  if (lane->awaited.number <= passed) lane->awaited = latest;
}

void BlockCache::await_retained() {
  std::unique_lock lock(mutex_);
  const auto watched = watched_;
  lock.unlock();
  for (const auto& known : watched) {
    if (const StreamPtr stream = known.lock()) stream->await_retained();
  }
}

void BlockCache::drop_empty_lanes() {
  std::list<StreamLane> empty;  // their streams are let go after the lock
  const auto lock = lock_heap();
  for (auto next = lanes_.begin(); next != lanes_.end();) {
    const auto lane = next++;
    if (lane->users == 0 && lane->free.empty()) empty.splice(empty.end(), lanes_, lane);
  }
}

std::uint64_t BlockCache::releasable() noexcept {
  const auto lock = lock_heap();
  return heap_.idle_bytes();
}

std::uint64_t BlockCache::release(std::uint64_t bytes, Wait wait) {
  if (wait == Wait::no && releasable() == 0) return 0;
  catch_up(wait);
  std::list<Slab> idle;  // freed after the lock
  const auto lock = lock_heap();
  idle = heap_.remove_idle(bytes);
  std::uint64_t released = 0;
  for (const Slab& slab : idle) released += slab.bytes;
  return released;
}

void BlockCache::close() {
  if (birthplace_.is_inherited()) return;
  catch_up(Wait::yes);
  std::shared_ptr<BlockCache> last;
  std::vector<StreamPtr> streams;
  {
    const auto lock = lock_heap();
    if (!std::exchange(is_closed_, true)) heap_.stop_keeping();
    for (StreamLane& lane : lanes_) {
      heap_.settle(lane, UINT64_MAX);
      streams.push_back(std::move(lane.stream));
    }
    last = self_if_done();
  }
  release(UINT64_MAX, Wait::no);
}

void BlockCache::watch(const StreamPtr& stream) {
  const std::lock_guard lock(mutex_);
  std::erase_if(watched_, [](const auto& known) { return known.expired(); });
  watched_.push_back(stream);
}

BlockCache::StreamPtr BlockCache::stream_of(const Block& block) const {
  const std::lock_guard lock(mutex_);
  if (heap_.is_settled(block.lane)) return nullptr;
  return static_cast<const StreamLane*>(block.lane)->stream;
}

void BlockCache::count_outside(std::int64_t bytes) noexcept {
  if (birthplace_.is_inherited()) return;
  const auto lock = lock_heap();
  outside_bytes_ += static_cast<std::uint64_t>(bytes);
  peak_active_bytes_ = std::max(peak_active_bytes_, heap_.used_bytes() + outside_bytes_);
}

BlockCache::Activity BlockCache::activity() {
  const auto lock = lock_heap();
  return {heap_.used_bytes() + outside_bytes_, peak_active_bytes_};
}

}  // namespace hoist::memory
