#include "residency/squeeze.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <memory>
#include <set>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "residency/model.hpp"

namespace hoist::residency {

void require_models_fit(const Venue& venue, std::uint64_t budget) {
  const Lock lock = venue.residency().lock();
  // The kept pool and the models that stay give up nothing.
  std::uint64_t staying = venue.facilities().pool->kept_bytes();
  for (const Model* model : venue.victims()) staying += model->stays() ? model->store().bytes() : 0;

  for (const Model* model : venue.victims()) {
    const Demand demand = model->demand();
    const std::uint64_t own = model->is_full() ? demand.wanted : demand.least;
    const std::uint64_t need = staying + excess(own, model->stays() ? model->store().bytes() : 0);
    if (need <= budget) continue;
    fail(ErrorCode::budget_too_small, "{}: cannot lower the budget to {} while {} needs {}",
         venue.facilities().device().id(), format_size(budget), model->blueprint().name,
         format_size(need));
  }
}

std::uint64_t immovable_bytes(Venue& venue) {
  memory::DevicePool& pool = *venue.facilities().pool;
  pool.relieve(0);
  Lock lock = venue.residency().lock();
  venue.await_departures(lock);
  std::uint64_t movable = venue.departures().bytes();
  for (const Model* model : venue.victims()) movable += model->stays() ? 0 : model->store().bytes();
  return std::max(excess(pool.stats().active_bytes, movable), pool.kept_bytes());
}

bool between_leases(Residency& residency, const std::vector<Venue*>& venues,
                    const std::function<bool()>& attempt) {
  const Deadline deadline(std::chrono::seconds(10));
  Lock lock = residency.lock();
  Holds& holds = residency.holds();
  std::deque<Starvation> starving;
  for (Venue* venue : venues) starving.emplace_back(*venue).begin();
  while (true) {
    for (Venue* venue : venues) venue->ask_for_way();
    const bool was_quiet = !holds.has_others_lease();
    const std::uint64_t before = residency.tick();
    if (const Unlocked unlocked(lock); attempt()) return true;
    const bool stayed_quiet = !holds.has_others_lease() && residency.tick() == before + 1;
    if ((was_quiet && stayed_quiet) || deadline.has_passed()) return false;
    holds.nap(lock);
  }
}

void drop_host_copies(Residency& residency) {
  std::set<std::shared_ptr<Venue>> venues;
  Lock lock = residency.lock();
  for (Model* model : residency.models()) {
    model->clear_host_tier();
    venues.insert(model->shared_venue());
  }
  for (const auto& venue : venues) venue->settle(lock);
}

}  // namespace hoist::residency
