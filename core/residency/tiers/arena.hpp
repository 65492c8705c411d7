#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "residency/plan/ring.hpp"
#include "residency/tiers/placement.hpp"

namespace hoist::residency {

/// One allocation in which placements take turns. A newcomer ends the stay of those it overwrites,
/// and inherits their users.
class Arena {
 public:
  [[nodiscard]] std::uint64_t bytes() const noexcept { return memory_.bytes(); }
  [[nodiscard]] bool is_held() const;

  void open(Buffer memory, std::uint64_t alignment);
  /// Gives up the memory, and adds all its users to `after`. It must not be held.
  Buffer close(std::vector<Operation>& after);

  /// Lodges a placement anywhere that is not held.
  bool lodge(const PlacementPtr& placement);
  /// Where a prefetch goes: the next stretch, or past those held since before `latest_lease`. None
  /// while a tenant there is held, or wanted at `position` or later.
  [[nodiscard]] std::optional<std::uint64_t> next_free(std::uint64_t bytes, std::uint64_t position,
                                                       std::uint64_t latest_lease) const;
  void lodge_at(std::uint64_t offset, const PlacementPtr& placement);

  /// What was loaded for tenants that left without a lease.
  [[nodiscard]] std::uint64_t wasted_bytes() const noexcept { return wasted_bytes_; }

 private:
  void turn_out(Placement& tenant, std::vector<Operation>& after);

  Buffer memory_;
  Ring<PlacementPtr> ring_{0, 1};
  std::uint64_t wasted_bytes_ = 0;
};

}  // namespace hoist::residency
