#include "residency/prefetcher.hpp"

#include <algorithm>
#include <utility>

namespace hoist::residency {

void Prefetcher::restart() noexcept {
  brought_ = read_ = 0;
  may_have_empty_homes_ = true;
}

void Prefetcher::run(const PatchingPtr& patching, bool may_overwrite) {
  if (!blueprint_.options.prefetch || !store_.equip(patching)) return;
  const History::Position now = history_.next();
  const History::Position horizon = now + history_.steps().size();
  brought_ = std::max(brought_, now);
  while (brought_ < horizon && bring(brought_, patching, may_overwrite)) ++brought_;

  if (tier_.reads_ahead()) {
    read_ = std::max(read_, brought_);
    while (read_ < horizon && read(read_, patching)) ++read_;
  }
  if (std::exchange(may_have_empty_homes_, false)) {
    for (const PlacementPtr& home : store_.homes()) {
      if (home && !home->contents) loader_.fill(*home, patching, urgency::some_time);
    }
  }
}

bool Prefetcher::bring(History::Position position, const PatchingPtr& patching,
                       bool may_overwrite) {
  const auto fill = [&](Placement& placement) {
    const bool is_anothers = placement.contents && placement.contents != patching;
    if (is_anothers && (placement.holds > 0 || placement.is_awaited || !may_overwrite)) return;
    loader_.fill(placement, patching, urgency::in_turn);
  };
  const Pass::Step& step = history_.at(position);
  for (const std::size_t unit : blueprint_.groups[step.group].units) {
    if (const PlacementPtr& home = store_.homes()[unit]) fill(*home);
    if (store_.resident(unit) == blueprint_.units[unit].bytes()) continue;
    const bool awaits_home = store_.resident(unit) < store_.target().resident[unit];
    if (!step.is_sure() || awaits_home) return false;
    const PlacementPtr visit = store_.visit_ahead(unit, position, history_.next());
    if (!visit) return false;
    fill(*visit);
  }
  return true;
}

bool Prefetcher::read(History::Position position, const PatchingPtr& patching) {
  const Pass::Step& step = history_.at(position);
  return !step.is_sure() ||
         std::ranges::all_of(blueprint_.groups[step.group].units, [&](std::size_t unit) {
           return tier_.read_ahead(unit, patching, position, history_.next());
         });
}

}  // namespace hoist::residency
