#include "memory/heap.hpp"

#include <algorithm>
#include <utility>

namespace hoist::memory {
namespace {

void delist(Block& block) noexcept { block.lane->free.erase(block.lane->free.iterator_to(block)); }

bool is_free_in(const Block* block, const Lane* lane) noexcept {
  return block != nullptr && block->is_free && block->lane == lane;
}

}  // namespace

bool Heap::is_removable(const Slab& slab) const noexcept {
  return slab.users == 0 && is_free_in(slab.first, &settled_) && slab.first->after == nullptr;
}

bool Heap::suits(const Slab& slab, const Request& request, Reach reach) const noexcept {
  if (reach == Reach::anywhere) {
    return !is_removable(slab) || !is_worth_giving_back(slab.bytes, request.bytes);
  }
  if (slab.tier == Tier::kept) return true;
  if (slab.tier == Tier::single) return slab.users == 0 && fills_single(slab.bytes, request.bytes);
  return slab.tier == tier_of(request.bytes) &&
         (slab.users > 0 || !is_worth_keeping_whole(slab.bytes, request.bytes, request.room));
}

Block* Heap::best_in(Lane& lane, Tier tier, const Request& request) const noexcept {
  const auto is_below = [](const Block& block, const auto& key) {
    return std::pair(block.slab->tier, block.bytes) < key;
  };
  for (auto block = lane.free.lower_bound(std::pair(tier, request.bytes), is_below);
       block != lane.free.end() && block->slab->tier == tier; ++block) {
    if (suits(*block->slab, request, Reach::near)) return &*block;
  }
  return nullptr;
}

Block* Heap::best_of(Tier tier, const Request& request) noexcept {
  Block* own = best_in(request.lane, tier, request);
  Block* other = &request.lane != &settled_ ? best_in(settled_, tier, request) : nullptr;
  return own == nullptr || (other != nullptr && other->bytes < own->bytes) ? other : own;
}

Block* Heap::take(const Request& request) {
  Block* best = best_of(tier_of(request.bytes), request);
  if (best == nullptr) best = best_of(Tier::single, request);
  if (best == nullptr) best = best_of(Tier::kept, request);
  if (best == nullptr) return nullptr;
  stock_spares(1);
  return &carve(*best, request);
}

Block* Heap::gather(const Request& request, Reach reach,
                    const std::function<void(const Block&)>& borrow) {
  const auto is_foreign = [&](const Block& block) {
    return block.lane != &request.lane && block.lane != &settled_;
  };
  const bool may_borrow = reach == Reach::anywhere && &request.lane != &settled_;
  const auto is_usable = [&](const Block* block) {
    return block != nullptr && block->is_free && (may_borrow || !is_foreign(*block));
  };

  Block* best = nullptr;
  std::pair<bool, std::uint64_t> lowest_cost{true, UINT64_MAX};  // whether it borrows, and its size
  for (const Slab& slab : slabs_) {
    if (slab.bytes < request.bytes || !suits(slab, request, reach)) continue;
    for (Block* block = slab.first; block != nullptr;) {
      if (!is_usable(block)) {
        block = block->after;
        continue;
      }
      Block* const first = block;
      std::pair<bool, std::uint64_t> cost{false, 0};
      for (; is_usable(block); block = block->after) {
        if (cost.second < request.bytes) cost.first |= is_foreign(*block);
        cost.second += block->bytes;
      }
      if (cost.second >= request.bytes && cost < lowest_cost) {
        best = first;
        lowest_cost = cost;
      }
    }
  }
  if (best == nullptr) return nullptr;

  for (const Block* block = best; block != nullptr && block->offset < best->offset + request.bytes;
       block = block->after) {
    if (is_foreign(*block)) borrow(*block);
  }
  stock_spares(1);
  return &carve(*best, request);
}

Growth Heap::plan(std::uint64_t bytes, std::uint64_t room, std::uint64_t max_allocation) const {
  Holdings held{.peak = std::max(peak_bytes_, used_bytes_ + bytes), .shed = shed_bytes_};
  for (const Slab& slab : slabs_) {
    if (slab.tier == Tier::single) {
      held.single += slab.bytes;
      if (is_removable(slab)) held.idle_single += slab.bytes;
    } else {
      (slab.tier == Tier::small ? held.small : held.shared) += slab.bytes;
    }
  }
  return plan_growth(bytes, padded(bytes), held, room, max_allocation);
}

Block& Heap::add(std::shared_ptr<backend::Memory> memory, const Growth& growth,
                 const Request& request) {
  return carve(add_slab({std::move(memory), growth.bytes, growth.tier, 0, &request.lane}), request);
}

void Heap::keep(std::shared_ptr<backend::Memory> memory, std::uint64_t bytes) {
  ++add_slab({std::move(memory), bytes, Tier::kept}).slab->users;
  idle_bytes_ -= bytes;
}

void Heap::stop_keeping() noexcept {
  for (Slab& slab : slabs_) {
    if (slab.tier == Tier::kept && --slab.users == 0) idle_bytes_ += slab.bytes;
  }
}

/// Returns its one block, and leaves a spare record for carving that.
Block& Heap::add_slab(Slab added) {
  stock_spares(2);
  Slab& slab = slabs_.emplace_back(std::move(added));
  slab.serial = ++slabs_added_;
  idle_bytes_ += slab.bytes;

  Block& whole = from_spares();
  whole.slab = &slab;
  whole.bytes = slab.bytes;
  whole.lane = &settled_;
  slab.first = &whole;
  enlist(whole);
  return whole;
}

/// Takes the request from the front of a run of free blocks. What is left of the last one stays
/// in that one's lane. Needs one spare record.
Block& Heap::carve(Block& first, const Request& request) noexcept {
  Lane* last_lane = first.lane;
  std::uint64_t last_freed_at = first.freed_at;
  delist(first);
  while (first.bytes < request.bytes) {
    last_lane = first.after->lane;
    last_freed_at = first.after->freed_at;
    delist(*first.after);
    absorb_next(first);
  }

  if (const std::uint64_t kept = padded(request.bytes); first.bytes > kept) {
    Block& rest = from_spares();
    rest.slab = first.slab;
    rest.offset = first.offset + kept;
    rest.bytes = std::exchange(first.bytes, kept) - kept;
    rest.before = &first;
    rest.after = std::exchange(first.after, &rest);
    if (rest.after != nullptr) rest.after->before = &rest;
    rest.lane = last_lane;
    rest.freed_at = last_freed_at;
    last_lane->free.insert(rest);
  }

  first.is_free = false;
  first.lane = &request.lane;
  ++request.lane.users;
  if (first.slab->users++ == 0) idle_bytes_ -= first.slab->bytes;
  used_bytes_ += first.bytes;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  return first;
}

void Heap::give_back(Block& block, Lane& to, std::uint64_t now) noexcept {
  --block.lane->users;
  used_bytes_ -= block.bytes;
  if (--block.slab->users == 0) idle_bytes_ += block.slab->bytes;
  block.is_free = true;
  block.lane = &to;
  block.freed_at = now;
  enlist(block);
}

/// Lists a free block in its lane, merged with its neighbours there. In its own slabs a lane takes
/// settled neighbours too, so that its gaps stay whole. In others it would starve their users.
void Heap::enlist(Block& block) noexcept {
  Lane* const lane = block.lane;
  const bool is_founder = lane == block.slab->founder;
  const auto merges = [&](const Block* neighbour) {
    return is_free_in(neighbour, lane) || (is_founder && is_free_in(neighbour, &settled_));
  };
  Block* whole = &block;
  if (merges(block.after)) {
    delist(*block.after);
    absorb_next(block);
  }
  if (merges(block.before)) {
    whole = block.before;
    delist(*whole);
    absorb_next(*whole);
    whole->lane = lane;
  }
  lane->free.insert(*whole);
}

void Heap::absorb_next(Block& block) noexcept {
  Block& next = *block.after;
  block.bytes += next.bytes;
  block.freed_at = std::max(block.freed_at, next.freed_at);
  block.after = next.after;
  if (block.after != nullptr) block.after->before = &block;
  to_spares(next);
}

void Heap::settle(Lane& lane, std::uint64_t time) noexcept {
  for (auto next = lane.free.begin(); next != lane.free.end();) {
    Block& block = *next++;
    if (block.freed_at >= time) continue;
    delist(block);
    block.lane = &settled_;
    block.freed_at = 0;
    enlist(block);
  }
}

std::list<Slab> Heap::remove_idle(std::uint64_t bytes) noexcept {
  peak_bytes_ = used_bytes_;
  shed_bytes_ = 0;
  return remove(bytes, false);
}

std::list<Slab> Heap::remove_surplus(std::uint64_t bytes) noexcept {
  std::list<Slab> removed = remove(bytes, true);
  for (const Slab& slab : removed) shed_bytes_ += slab.bytes;
  return removed;
}

std::list<Slab> Heap::remove(std::uint64_t bytes, bool only_singles) noexcept {
  const auto may_go = [&](const Slab& slab) {
    return is_removable(slab) && (slab.tier == Tier::single || !only_singles);
  };
  std::list<Slab> removed;
  while (bytes > 0 && idle_bytes_ > 0) {
    // The smallest that is enough, or else the largest.
    const auto chosen = std::ranges::min_element(slabs_, {}, [&](const Slab& slab) {
      const bool is_short = slab.bytes < bytes;
      return std::tuple(!may_go(slab), is_short, is_short ? bytes - slab.bytes : slab.bytes);
    });
    if (!may_go(*chosen)) break;
    delist(*chosen->first);
    to_spares(*std::exchange(chosen->first, nullptr));
    idle_bytes_ -= chosen->bytes;
    bytes -= std::min(bytes, chosen->bytes);
    removed.splice(removed.end(), slabs_, chosen);
  }
  return removed;
}

/// Comes before any change, so that running out of host memory leaves the heap as it was.
void Heap::stock_spares(std::size_t count) {
  while (spare_count_ < count) to_spares(records_.emplace_back());
}

Block& Heap::from_spares() noexcept {
  Block& block = *std::exchange(spares_, spares_->after);
  --spare_count_;
  return block = Block();
}

void Heap::to_spares(Block& block) noexcept {
  block.after = std::exchange(spares_, &block);
  ++spare_count_;
}

}  // namespace hoist::memory
