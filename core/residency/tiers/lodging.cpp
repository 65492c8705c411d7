// How a store finds places for what leases and prefetches need.
#include <algorithm>

#include "base/arithmetic.hpp"
#include "residency/tiers/store.hpp"

namespace hoist::residency {

bool Store::awaits_home(const GroupLayout& group) const noexcept {
  const auto lacks_home = [&](std::size_t unit) { return resident(unit) < target_.resident[unit]; };
  return !is_on_target_ && std::ranges::any_of(group.units, lacks_home) && departures_.bytes() > 0;
}

std::optional<Shortage> Store::hold(const GroupLayout& group, const PatchingPtr& patching,
                                    bool is_try, std::vector<PlacementPtr>& held) {
  ++latest_lease_;
  std::vector<PlacementPtr> missing = missing_equipment(patching);
  const auto lodge = [&](Arena& arena, const PlacementPtr& placement) {
    if (!arena.lodge(placement)) missing.push_back(placement);
  };

  for (const std::size_t unit : group.units) {
    std::uint64_t begin = 0;
    if (const PlacementPtr& home = homes_[unit]; home && suits(*home, *patching, is_try)) {
      take(home, held);
      begin = home->end();
    }
    if (begin == blueprint_.units[unit].bytes()) continue;
    PlacementPtr& visit = visits_[unit];
    if (!visit || !visit->exists() || visit->begin() > begin || !suits(*visit, *patching, is_try)) {
      lodge(ring_, visit = make_visit(unit, begin));
    }
    take(visit, held);
  }
  if (group.workspace.back() > 0) {
    const auto workspace =
        std::make_shared<Placement>(Placement{Placement::Kind::workspace, group.workspace});
    lodge(workspace_, workspace);
    take(workspace, held);
  }

  std::optional<Shortage> shortage;
  if (!missing.empty()) shortage = allocate(missing);
  if (!shortage) adopt(missing);
  if (scratch_) take(scratch_, held);
  for (const PlacementPtr& extra : extras_) {
    if (extra->kind == Placement::Kind::factors && extra->contents == patching) take(extra, held);
  }
  return shortage;
}

void Store::take(const PlacementPtr& placement, std::vector<PlacementPtr>& held) {
  held.push_back(placement);
  placement->last_lease = latest_lease_;
  if (placement->holds++ > 0) return;
  if (const auto field = nesting_of(*placement)) {
    nesting_.*field = std::max(nesting_.*field, lodged_.*field);
    lodged_.*field += round_up(placement->bytes(), blueprint_.alignment);
  }
}

void Store::let_go(std::span<const PlacementPtr> held) noexcept {
  for (const PlacementPtr& placement : held) {
    if (--placement->holds > 0) continue;
    if (const auto field = nesting_of(*placement)) {
      lodged_.*field -= round_up(placement->bytes(), blueprint_.alignment);
    }
  }
}

std::uint64_t Store::Nesting::* Store::nesting_of(const Placement& placement) noexcept {
  if (placement.kind == Placement::Kind::visit) return &Nesting::ring;
  return placement.kind == Placement::Kind::workspace ? &Nesting::workspace : nullptr;
}

PlacementPtr Store::visit_ahead(std::size_t unit, std::uint64_t position, std::uint64_t now) {
  PlacementPtr& visit = visits_[unit];
  const std::uint64_t begin = resident(unit);
  if (!visit || !visit->exists() || visit->begin() > begin) {
    const auto offset = ring_.next_free(blueprint_.units[unit].bytes() - begin, now, latest_lease_);
    if (!offset) return nullptr;
    ring_.lodge_at(*offset, visit = make_visit(unit, begin));
  }
  visit->wanted_before = position + 1;
  return visit;
}

PlacementPtr Store::make_visit(std::size_t unit, std::uint64_t begin) const {
  const Unit& whole = blueprint_.units[unit];
  return std::make_shared<Placement>(
      Placement{Placement::Kind::visit, whole.between(begin, whole.bytes()), unit});
}

/// What another clone holds cannot be overwritten.
bool Store::suits(const Placement& placement, const Patching& patching, bool is_try) const {
  const bool is_taken = placement.holds > 0 || (is_try && placement.is_awaited);
  if (!is_taken || !placement.contents || placement.contents.get() == &patching) {
    return true;
  }
  return std::ranges::all_of(
      blueprint_.within(blueprint_.units[placement.unit], placement.begin(), placement.end()),
      [&](const Asset& asset) { return patching.holds_alike(*placement.contents, asset); });
}

std::vector<PlacementPtr> Store::missing_equipment(const PatchingPtr& patching) const {
  std::vector<PlacementPtr> missing;
  if (scratch_bounds_.back() > 0 && !scratch_) {
    missing.push_back(
        std::make_shared<Placement>(Placement{Placement::Kind::scratch, scratch_bounds_}));
  }
  if (patching->factor_bounds().back() > 0 && factors_of(*patching) == nullptr) {
    missing.push_back(std::make_shared<Placement>(Placement{.kind = Placement::Kind::factors,
                                                            .bounds = patching->factor_bounds(),
                                                            .contents = patching}));
  }
  return missing;
}

bool Store::equip(const PatchingPtr& patching) {
  const std::vector<PlacementPtr> missing = missing_equipment(patching);
  if (missing.empty()) return true;
  std::uint64_t bytes = 0;
  for (const PlacementPtr& placement : missing) bytes += placement->bytes();
  if (!has_room(bytes, target_.bytes) || allocate(missing)) return false;
  adopt(missing);
  return true;
}

void Store::adopt(std::span<const PlacementPtr> extras) {
  for (const PlacementPtr& extra : extras) {
    (extra->kind == Placement::Kind::scratch ? scratch_ : extras_.emplace_back()) = extra;
  }
}

Placement* Store::factors_of(const Patching& patching) const noexcept {
  for (const PlacementPtr& extra : extras_) {
    const bool are_factors = extra->kind == Placement::Kind::factors;
    if (are_factors && extra->contents.get() == &patching) return extra.get();
  }
  return nullptr;
}

}  // namespace hoist::residency
