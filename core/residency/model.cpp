#include "residency/model.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "policy/hardware.hpp"

namespace hoist::residency {
namespace {

void require_usable(const Facilities& facilities) {
  const backend::Device& device = facilities.device();
  if (facilities.mode == config::Mode::disabled) {
    fail(ErrorCode::unsupported, "{}: its mode is \"disabled\", so it takes no models",
         device.id());
  }
  if (facilities.mode == config::Mode::shared && !device.info().host_addressable &&
      !device.capabilities().unified_memory) {
    fail(ErrorCode::unsupported,
         "{}: its mode is \"shared\", but it has no memory that the host can write; use \"normal\"",
         device.id());
  }
}

}  // namespace

ModelChoice choice_as_asked(const ModelOptions& options, const Facilities& facilities) {
  const DeviceInfo& device = facilities.device().info();
  const PlacementChoice placement = facilities.host.policy.placement(
      policy::profile_of(device, facilities.mode), {.role = options.role}, 0);
  return {.device = device.id,
          .dtype = options.dtype,
          .rests_on = placement.rests_on,
          .reasons = {fmt::format("it runs on {}, as asked", device.id)}};
}

Model::Model(std::shared_ptr<const Blueprint> blueprint, std::shared_ptr<Venue> venue,
             std::optional<ModelChoice> choice)
    : blueprint_(std::move(blueprint)),
      venue_(std::move(venue)),
      choice_(choice ? std::move(*choice) : choice_as_asked(blueprint_->options, facilities())),
      history_(blueprint_->groups.size(), declared_steps(*blueprint_)),
      store_(*blueprint_, facilities(), venue_->departures()),
      tier_(*blueprint_, facilities(), venue_->departures()),
      loader_(*blueprint_, facilities(), store_, tier_),
      prefetcher_(*blueprint_, history_, store_, tier_, loader_),
      standing_{blueprint_->options.priority, choice_.rests_on == Side::device},
      stays_(blueprint_->options.stays),
      patching_(std::make_shared<const Patching>(blueprint_, ResolvedPatches{}, facilities())) {
  require_usable(facilities());
  const Lock lock = residency().lock();
  residency().add(*this);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if host memory runs out
Model::~Model() {
  Lock lock = residency().lock();
  residency().remove(*this);
  unload();
  venue_->settle(lock);
}

void Model::add_clone(const PatchingPtr& patching) {
  const Lock lock = residency().lock();
  const std::uint64_t before = overhead();
  clones_.push_back(patching);
  is_stale_ |= overhead() > before;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if host memory runs out
void Model::remove_clone(const PatchingPtr& patching) noexcept {
  const Lock lock = residency().lock();
  std::erase(clones_, patching);
  if (clones_.empty()) return;
  if (patching_ == patching) patching_ = clones_.front();
  store_.drop_extras(patching_.get());
  trim_host_tier();
}

void Model::switch_to(const PatchingPtr& patching) {
  if (patching == patching_) return;
  // Clones that take turns lease by lease must not reload the whole pass each time.
  switches_rarely_ = switched_at_ == 0 || 2 * (leases_ - switched_at_) >= history_.steps().size();
  switched_at_ = leases_;
  patching_ = patching;
  if (!switches_rarely_) return;
  store_.drop_extras(patching.get());
  if (streams_ && !is_stale_) tier_.aim(store_.target().resident, *patching);
  prefetcher_.restart();
}

// A load that cannot even be started is left to the lease that needs it, which can report why.
void Model::prefetch() noexcept try {
  if (!is_stale_ || store_.bytes() > 0) prefetcher_.run(patching_, switches_rarely_);
} catch (const std::exception& error) {
  facilities().host.log.write(LogLevel::debug, error.what());
}

void Model::append_loads_to(std::vector<Operation>& loads) {
  for (const PlacementPtr& home : store_.homes()) {
    if (!home) continue;
    home->may_cancel = false;
    loads.insert(loads.end(), home->loads.begin(), home->loads.end());
  }
}

bool Model::yields_to(const Model& claimant, std::uint64_t idle_since) const noexcept {
  return this != &claimant && may_be_evicted() && is_idle_since(idle_since) &&
         standing_.priority <= claimant.standing_.priority;
}

bool Model::is_released_when_idle() const noexcept {
  return !stays_ && !standing_.rests_on_device &&
         store_.claim() + tier_.bytes() + tier_.pinned_bytes() > 0;
}

void Model::set_stays(bool stays) {
  stays_ = stays;
  residency().holds().announce_change();
  residency().idle_watch().wake();
}

ModelStats Model::stats() const {
  ModelStats stats{.name = blueprint_->options.name.empty() ? blueprint_->checkpoint.path().string()
                                                            : blueprint_->options.name,
                   .device = facilities().device().id(),
                   .priority = standing_.priority,
                   .stays = stays_,
                   .model_bytes = blueprint_->model_bytes,
                   .reserved_bytes = store_.bytes(),
                   .host_bytes = tier_.bytes(),
                   .pinned_bytes = tier_.pinned_bytes(),
                   .leases = leases_,
                   .misses = misses_,
                   .bytes_moved = store_.bytes_moved(),
                   .bytes_read = tier_.bytes_read()};
  for (std::size_t unit = 0; unit < blueprint_->units.size(); ++unit) {
    stats.resident_bytes += blueprint_->payload(blueprint_->units[unit], store_.resident(unit));
  }
  return stats;
}

}  // namespace hoist::residency
