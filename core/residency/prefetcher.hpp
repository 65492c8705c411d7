#pragma once

#include <cstddef>
#include <cstdint>

#include "residency/plan/history.hpp"
#include "residency/tiers/loader.hpp"

namespace hoist::residency {

/// Follows the application through the pass, and loads ahead of it: into the ring as far as that
/// has room, and from the file as far as the host's window has. Guarded by the residency's mutex.
class Prefetcher {
 public:
  Prefetcher(const Blueprint& blueprint, const History& history, Store& store, HostTier& tier,
             Loader& loader)
      : blueprint_(blueprint), history_(history), store_(store), tier_(tier), loader_(loader) {}

  /// What it has brought may be gone or wrong, so it will go over all of it again.
  void restart() noexcept;
  /// Without `may_overwrite`, what was loaded for another clone is left alone.
  void run(const PatchingPtr& patching, bool may_overwrite);

 private:
  bool bring(History::Position position, const PatchingPtr& patching, bool may_overwrite);
  bool read(History::Position position, const PatchingPtr& patching);

  const Blueprint& blueprint_;
  const History& history_;
  Store& store_;
  HostTier& tier_;
  Loader& loader_;

  History::Position brought_ = 0;  // all before these has been started
  History::Position read_ = 0;
  bool may_have_empty_homes_ = false;
};

}  // namespace hoist::residency
