#include "residency/tiers/host_tier.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arithmetic.hpp"
#include "residency/shares.hpp"

namespace hoist::residency {
namespace {

using Sizes = std::vector<std::uint64_t>;

/// Host memory is counted in whole pages.
std::uint64_t in_pages(std::uint64_t bytes) { return round_up(bytes, 4 * kib); }

bool is_same(std::span<const Asset> one, std::span<const Asset> other) {
  return one.data() == other.data() && one.size() == other.size();
}

/// Calls `choose` for those that `room` suffices for, and takes them off it.
template <class Choose>
void allot(const Sizes& sizes, std::uint64_t& room, Choose choose) {
  const std::vector<bool> chosen = spread(sizes, room);
  for (std::size_t unit = 0; unit < sizes.size(); ++unit) {
    if (!chosen[unit] || sizes[unit] == 0) continue;
    room -= sizes[unit];
    choose(unit, sizes[unit]);
  }
}

}  // namespace

HostTier::HostTier(const Blueprint& blueprint, const Facilities& facilities, Departures& departures)
    : blueprint_(blueprint),
      facilities_(facilities),
      departures_(departures),
      is_in_memory_(blueprint.is_in_memory()),
      shelves_(blueprint.units.size()) {}

std::uint64_t HostTier::room() const {
  const std::uint64_t window = window_ ? 0 : facilities_.host.read_ahead_bytes;
  return std::min({facilities_.host.weights->room(),
                   excess(facilities_.host.pool->room(), window + facilities_.host.staging_bytes),
                   excess(blueprint_.options.host_memory.value_or(UINT64_MAX), bytes_)});
}

std::uint64_t HostTier::pinned_room() const {
  if (was_refused_pinning_) return 0;
  return excess(facilities_.host.pool->pinned_room(), facilities_.host.staging_bytes);
}

void HostTier::aim(std::span<const std::uint64_t> resident, const Patching& patching) {
  Sizes made(shelves_.size());
  Sizes read(shelves_.size());
  Sizes pinnable(shelves_.size());
  file_bytes_ = 0;
  for (std::size_t unit = 0; unit < shelves_.size(); ++unit) {
    const Unit& whole = blueprint_.units[unit];
    const auto streamed = blueprint_.within(whole, resident[unit], whole.bytes());
    shelves_[unit].rest = Rest::checkpoint;
    shelves_[unit].streamed = streamed;
    const bool as_stored = std::ranges::all_of(
        streamed, [&](const Asset& asset) { return patching.sends_as_stored(asset); });
    Sizes& kind = !as_stored ? made : is_in_memory_ ? pinnable : read;
    kind[unit] = in_pages(patching.wire_footprint(streamed));
    file_bytes_ += made[unit] + read[unit];
  }
  if (!facilities_.has_host_tier()) return;

  std::uint64_t left = room() + bytes_;
  for (const Sizes* sizes : {&made, &read}) {
    allot(*sizes, left, [&](std::size_t unit, std::uint64_t bytes) {
      shelves_[unit].rest = Rest::pageable;
      pinnable[unit] = bytes;
      file_bytes_ -= bytes;
    });
  }
  window_bytes_ = is_in_memory_ ? 0 : std::min(file_bytes_, facilities_.host.read_ahead_bytes);

  left = excess(pinned_room() + pinned_bytes_, window_ ? 0 : window_bytes_);
  lacks_pinned_ = !was_refused_pinning_ &&
                  std::accumulate(pinnable.begin(), pinnable.end(), std::uint64_t{0}) > left;
  allot(pinnable, left, [&](std::size_t unit, std::uint64_t) {
    Rest& rest = shelves_[unit].rest;
    rest = rest == Rest::pageable ? Rest::pinned : Rest::pinned_in_place;
  });
}

void HostTier::trim(std::span<const Patching* const> in_use) {
  Cargo cargo;
  for (Shelf& shelf : shelves_) {
    std::erase_if(shelf.copies, [&](const Kept& kept) {
      const auto is_served = [&](const Patching* patching) { return kept.copy->serves(*patching); };
      const bool stays = shelf.rest == (kept.is_pinned ? Rest::pinned : Rest::pageable) &&
                         is_same(kept.copy->assets(), shelf.streamed) &&
                         std::ranges::any_of(in_use, is_served);
      if (!stays) drop(kept, cargo);
      return !stays;
    });
    if (shelf.rest != Rest::pinned_in_place || !is_same(shelf.pinned_assets, shelf.streamed)) {
      unpin(shelf, cargo);
    }
  }
  if (window_ && window_->bytes() != window_bytes_) cargo.push_back(std::move(window_));
  departures_.add(std::move(cargo));
}

void HostTier::clear() {
  for (Shelf& shelf : shelves_) shelf.rest = Rest::checkpoint;
  window_bytes_ = 0;
  trim({});
}

void HostTier::drop(const Kept& kept, Cargo& cargo) {
  cargo.push_back(kept.copy);
  bytes_ -= kept.bytes;
  if (kept.is_pinned) pinned_bytes_ -= kept.bytes;
}

void HostTier::unpin(Shelf& shelf, Cargo& cargo) {
  for (memory::HostPool::Pin& pin : std::exchange(shelf.pins, {})) cargo.push_back(std::move(pin));
  pinned_bytes_ -= std::exchange(shelf.pinned_bytes, 0);
  shelf.pinned_assets = {};
}

HostCopyPtr HostTier::source_for(const Placement& placement, const PatchingPtr& patching) {
  Shelf& shelf = shelves_[placement.unit];
  for (const Kept& kept : shelf.copies) {
    if (kept.copy->serves(*patching)) return kept.copy;
  }
  if (placement.kind != Placement::Kind::visit) return nullptr;
  if (shelf.rest == Rest::pinned_in_place) pin_in_place(shelf, patching);
  if (shelf.rest == Rest::pageable || shelf.rest == Rest::pinned) return stock(shelf, patching);
  HostCopyPtr copy = window_ ? window_->take(placement.unit) : nullptr;
  return copy && copy->serves(*patching) ? copy : nullptr;
}

/// Where there is no room beside another clone's copy, it takes that one's place.
HostCopyPtr HostTier::stock(Shelf& shelf, const PatchingPtr& patching) {
  auto copy = std::make_shared<HostCopy>(blueprint_, shelf.streamed, patching, caching(false));
  const std::uint64_t bytes = in_pages(copy->bytes());
  memory::HostPool::Block block = allocate(bytes, shelf.rest == Rest::pinned);
  if (!block && shelf.copies.empty() && shelf.rest == Rest::pinned) {
    shelf.rest = Rest::pageable;
    block = allocate(bytes, false);
  }

  if (block) {
    copy->fill(std::move(block), {}, facilities_.transfers());
    const Kept& kept = shelf.copies.emplace_back(Kept{copy, bytes, shelf.rest == Rest::pinned});
    bytes_ += bytes;
    if (kept.is_pinned) pinned_bytes_ += bytes;
  } else if (!shelf.copies.empty() && shelf.copies.front().bytes >= bytes) {
    HostCopyPtr& oldest = shelf.copies.front().copy;
    copy->fill(oldest->block(), {&oldest, 1}, facilities_.transfers());
    oldest = copy;
    std::ranges::rotate(shelf.copies, shelf.copies.begin() + 1);
  } else {
    return nullptr;
  }
  bytes_read_ += patching->wire_bytes(shelf.streamed);
  return copy;
}

memory::HostPool::Block HostTier::allocate(std::uint64_t bytes, bool pinned) {
  if (bytes > room() || (pinned && bytes > pinned_room())) return nullptr;
  struct Counted {
    memory::Budget::Receipt receipt;
    memory::HostPool::Block block;
  };
  const auto counted =
      std::make_shared<Counted>(Counted{facilities_.host.weights->take(bytes), {}});
  if (!counted->receipt) return nullptr;
  memory::HostPool& pool = *facilities_.host.pool;
  counted->block = pinned ? pool.allocate_pinned(facilities_.device(), bytes)
                          : pool.allocate_pageable(facilities_.device(), bytes);
  was_refused_pinning_ |= pinned && !counted->block;
  if (!counted->block) return nullptr;
  facilities_.host.weights->note_peak();
  return {counted, counted->block.get()};
}

void HostTier::pin_in_place(Shelf& shelf, const PatchingPtr& patching) {
  if (!shelf.pinned_assets.empty()) return;
  shelf.pinned_assets = shelf.streamed;
  const HostCopy in_place(blueprint_, shelf.streamed, patching, Caching::keep);
  for (const transfer::Mirror& mirror : in_place.mirrors()) {
    // Pinning does not write, though drivers ask for memory that could be written.
    const std::span range(const_cast<std::byte*>(mirror.bytes.data()), mirror.bytes.size());
    if (auto pin = facilities_.host.pool->pin(facilities_.device(), range)) {
      shelf.pins.push_back(std::move(pin));
      shelf.pinned_bytes += in_pages(range.size());
      pinned_bytes_ += in_pages(range.size());
    }
  }
}

bool HostTier::read_ahead(std::size_t unit, const PatchingPtr& patching, std::uint64_t position,
                          std::uint64_t now) {
  const Shelf& shelf = shelves_[unit];
  if (shelf.rest != Rest::checkpoint || shelf.streamed.empty()) return true;
  if (!window_) {
    memory::HostPool& pool = *facilities_.host.pool;
    memory::HostPool::Block block;
    if (window_bytes_ <= pinned_room())
      block = pool.allocate_pinned(facilities_.device(), window_bytes_);
    if (!block) block = pool.allocate_pageable(facilities_.device(), window_bytes_);
    if (!block) return false;
    window_ = std::make_shared<ReadAhead>(std::move(block), window_bytes_);
  }
  const std::uint64_t bytes = patching->wire_footprint(shelf.streamed);
  if (bytes > window_->bytes() || window_->has(unit)) return true;
  if (!window_->has_room(bytes, now)) return false;
  window_->read(unit,
                std::make_shared<HostCopy>(blueprint_, shelf.streamed, patching, caching(true)),
                position, facilities_.transfers());
  bytes_read_ += patching->wire_bytes(shelf.streamed);
  return true;
}

Caching HostTier::caching(bool is_repeated) const {
  const std::uint64_t bytes = is_repeated ? file_bytes_ : blueprint_.stored_bytes;
  return bytes <= facilities_.host.pool->room() ? Caching::keep : Caching::bypass;
}

}  // namespace hoist::residency
