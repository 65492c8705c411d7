#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/builtin.hpp"
#include "residency/tiers/host_tier.hpp"
#include "residency/tiers/store.hpp"

namespace hoist::residency {

/// Starts the transfers that fill placements. Guarded by the residency's mutex.
class Loader {
 public:
  Loader(const Blueprint& blueprint, const Facilities& facilities, Store& store, HostTier& tier)
      : blueprint_(blueprint), facilities_(facilities), store_(store), tier_(tier) {}

  /// Sees to it that the placement has, or is getting, the weights or factors of this patching, at
  /// this priority at least. Only what differs is loaded. A failure is left for a lease to report.
  /// The store must be equipped for the patching. Returns whether any load had to be started.
  bool fill(Placement& placement, const PatchingPtr& patching, std::uint8_t priority);

 private:
  /// What the loads of one call share.
  struct Order {
    Placement& placement;
    const PatchingPtr& patching;
    HostCopyPtr copy;
    OperationOptions options;
  };

  void load_weights(Placement& placement, const PatchingPtr& patching, std::uint8_t priority);
  void load_run(const Order& order, std::span<const Asset> assets);
  void add_factors(const Order& order, std::span<const Asset> assets, const Operation& load);
  void load_factors(Placement& placement, std::uint8_t priority);
  [[nodiscard]] Operation load(const std::shared_ptr<transfer::Image>& image, const Buffer& to,
                               const OperationOptions& options, Caching caching) const;

  const Blueprint& blueprint_;
  const Facilities& facilities_;
  Store& store_;
  HostTier& tier_;
};

/// What the device must add to `weight` to patch it.
std::vector<backend::LowRankUpdate> updates_for(const Asset& asset, const Buffer& weight,
                                                const Patching& patching, const Placement& factors);

}  // namespace hoist::residency
