#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "residency/plan/ring.hpp"
#include "residency/tiers/host_copy.hpp"

namespace hoist::residency {

/// A window of host memory through which weights pass on their way from the file, so that the disk
/// can work further ahead than the device's ring reaches. Guarded by the residency's mutex.
class ReadAhead {
 public:
  ReadAhead(memory::HostPool::Block block, std::uint64_t bytes)
      : block_(std::move(block)), bytes_(bytes), ring_(bytes, 4 * kib) {}

  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] bool has(std::size_t unit) const noexcept { return untaken_.contains(unit); }
  /// Whether the next stretch has nothing that is wanted at `now` or later.
  [[nodiscard]] bool has_room(std::uint64_t bytes, std::uint64_t now) const;
  /// Starts to read a unit for the step at `position`. There is room.
  void read(std::size_t unit, const HostCopyPtr& copy, std::uint64_t position,
            transfer::Engine& transfers);
  /// What was read for the unit, or null. Its stretch is free again after its users.
  HostCopyPtr take(std::size_t unit);

 private:
  struct Tenant {
    HostCopyPtr copy;
    std::size_t unit;
    std::uint64_t position;
  };
  [[nodiscard]] bool is_untaken(const Tenant& tenant) const;

  memory::HostPool::Block block_;
  std::uint64_t bytes_;
  Ring<Tenant> ring_;
  std::map<std::size_t, HostCopyPtr> untaken_;
};

}  // namespace hoist::residency
