#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "residency/blueprint.hpp"
#include "residency/placement.hpp"
#include "residency/plan/ring.hpp"
#include "residency/venue.hpp"

namespace hoist::residency {

/// The device memory of one model, and which groups are in it. Resident groups have allocations of
/// their own, and streamed ones take turns in the ring. Its model's mutex guards it.
class Store {
 public:
  /// Reserves all that the plan needs.
  Store(const Blueprint& blueprint, const Venue& venue);

  /// Null if the group has no place now.
  [[nodiscard]] const PlacementPtr& find(std::size_t group) const { return current_[group]; }

  /// Loads a group into the next stretch of the ring, unless something there is held, or wanted at
  /// `step` or later. Null if it did not.
  PlacementPtr prefetch(std::size_t group, std::uint64_t step);
  /// Loads a group wherever there is room without evicting from outside the ring. Null if nowhere.
  PlacementPtr fetch(std::size_t group);
  /// Starts the load of a group that has a place, if that has not been done.
  void ensure_loading(Placement& placement);

  /// Outside the ring, readers are found by marking these streams when memory is given up. That
  /// keeps leases of resident groups cheap.
  void note_stream(const std::shared_ptr<backend::Stream>& stream);

  /// Takes away an unheld group outside the ring, if that helps to make room for `group`. Its
  /// memory is free once `retire` has waited for its users and `freed` has been called.
  PlacementPtr evict_for(std::size_t group);
  /// An operation that keeps these until nothing reads or writes them any more.
  [[nodiscard]] Operation retire(const std::vector<PlacementPtr>& placements) const;
  void freed(std::size_t group);
  /// After a failed load, so that the next lease tries again.
  void forget_load(const PlacementPtr& placement);
  /// Takes away everything.
  std::vector<PlacementPtr> clear();

  void count_moved(Placement& placement) noexcept;
  [[nodiscard]] std::uint64_t bytes_moved() const noexcept { return bytes_moved_; }

 private:
  PlacementPtr allocate(std::size_t group);
  PlacementPtr put_in_ring(std::size_t group, std::uint64_t offset);
  void start_load(Placement& placement, std::vector<Operation> after);
  [[nodiscard]] std::uint64_t footprint(std::size_t group) const {
    return blueprint_.layout.groups[group].footprint;
  }

  const Blueprint& blueprint_;
  const Venue& venue_;
  std::uint64_t room_;  // what is left of the model's budget
  transfer::Scratch scratch_;
  Buffer ring_memory_;
  Ring<PlacementPtr> ring_;
  std::vector<PlacementPtr> current_;
  std::vector<std::weak_ptr<backend::Stream>> streams_;  // one that is gone has finished
  std::uint64_t bytes_moved_ = 0;
};

}  // namespace hoist::residency
