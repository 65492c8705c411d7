#include "residency/residency.hpp"

#include <set>
#include <utility>

#include "residency/model.hpp"

namespace hoist::residency {

Residency::Residency(HostFacilities host, const config::ResidencySettings& settings)
    : host_(std::move(host)),
      is_smart_(settings.smart_memory),
      holds_(host_.transfers->scheduler()),
      idle_watch_(*this, settings.idle_timeout) {}

std::vector<ModelStats> Residency::stats() const {
  const Lock guard = lock();
  std::vector<ModelStats> all;
  all.reserve(models_.size());
  for (const Model* model : models_) all.push_back(model->stats());
  return all;
}

void Residency::unload_all() {
  std::set<std::shared_ptr<Venue>> venues;
  Lock guard = lock();
  for (Model* model : models_) {
    model->unload();
    venues.insert(model->shared_venue());
  }
  for (const auto& venue : venues) venue->settle(guard);
}

void Residency::clear_host_memory_for(const Model& claimant, bool only_pinned,
                                      std::uint64_t idle_since) {
  Model* victim = nullptr;
  for (Model* model : models_) {
    const HostTier& tier = model->host_tier();
    const bool helps = (only_pinned ? tier.pinned_bytes() : tier.bytes()) > 0;
    if (!helps || !model->yields_to(claimant, idle_since)) continue;
    if (victim == nullptr || model->standing() < victim->standing()) victim = model;
  }
  if (victim != nullptr) victim->clear_host_tier();
}

}  // namespace hoist::residency
