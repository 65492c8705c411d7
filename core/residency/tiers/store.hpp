#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "backend/stream.hpp"
#include "base/trace/recorder.hpp"
#include "residency/tiers/arena.hpp"
#include "residency/tiers/departures.hpp"
#include "residency/tiers/placement.hpp"

namespace hoist::residency {

using StreamPtr = std::shared_ptr<backend::Stream>;

/// What a plan wants on the device.
struct Target {
  std::vector<std::uint64_t> resident;  ///< for each unit, the bound at which its home ends
  std::uint64_t ring = 0;
  std::uint64_t workspace = 0;
  std::uint64_t bytes = 0;  ///< all of that, and room for what is allocated on use
};

/// Memory that could not be had.
struct Shortage {
  std::uint64_t bytes = 0;
  memory::Refusal why{};
};

/// The device memory of one model. Homes have allocations of their own, so that evicting one
/// returns memory to the driver. Visits take turns in the ring, and decoding in the workspace. What
/// finds no room in those is a guest, allocated for as long as it is held.
///
/// It moves towards its target without ever blocking. Guarded by the residency's mutex.
class Store {
 public:
  Store(const Blueprint& blueprint, const Facilities& facilities, Departures& departures);

  // store.cpp: following the plan.

  [[nodiscard]] const Target& target() const noexcept { return target_; }
  void aim(Target target);
  [[nodiscard]] bool is_on_target() const noexcept { return is_on_target_; }
  /// Drops what the target has no place for, unless it is held.
  void tidy();
  /// Allocates what the target lacks, for as long as that stays within it.
  std::optional<Shortage> furnish();

  /// Drops the homes that are larger than this and not held, and makes what is left the target.
  void shrink_to(const std::vector<std::uint64_t>& resident_bytes);
  /// Drops the guests and factors that are not held, but for the factors of `kept`.
  void drop_extras(const Patching* kept);
  /// Drops the ring, the workspace and the scratch, unless they are held.
  void drop_fixtures();

  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  /// What it has, or is about to take.
  [[nodiscard]] std::uint64_t claim() const noexcept { return std::max(bytes_, target_.bytes); }
  /// What cannot be dropped now.
  [[nodiscard]] std::uint64_t held_bytes() const;
  [[nodiscard]] std::uint64_t leaving_bytes() const noexcept { return departures_.bytes(this); }
  [[nodiscard]] std::span<const PlacementPtr> homes() const noexcept { return homes_; }
  /// Where the unit's home ends now.
  [[nodiscard]] std::uint64_t resident(std::size_t unit) const noexcept {
    return homes_[unit] ? homes_[unit]->end() : 0;
  }

  // lodging.cpp: placing groups.

  /// Whether the target has a home for it that only lacks memory which is on its way back.
  [[nodiscard]] bool awaits_home(const GroupLayout& group) const noexcept;
  /// Holds all that a lease of the group needs, and adds it to `held`. After a shortage, what it
  /// did find must be let go.
  std::optional<Shortage> hold(const GroupLayout& group, const PatchingPtr& patching, bool is_try,
                               std::vector<PlacementPtr>& held);
  void let_go(std::span<const PlacementPtr> held) noexcept;
  /// The unit's visit for `position`, if it has or can be given one without disturbing a stretch
  /// that is held, or wanted at `now` or later.
  PlacementPtr visit_ahead(std::size_t unit, std::uint64_t position, std::uint64_t now);
  /// What loads under this patching use, allocated within the target. False if there is no room.
  bool equip(const PatchingPtr& patching);
  [[nodiscard]] Placement* factors_of(const Patching& patching) const noexcept;
  [[nodiscard]] Placement* scratch() const noexcept { return scratch_.get(); }

  /// The most that leases held in the ring, or in the workspace, while another was taken.
  struct Nesting {
    std::uint64_t ring = 0;
    std::uint64_t workspace = 0;
  };
  [[nodiscard]] Nesting nesting() const noexcept { return nesting_; }
  void forget_nesting() noexcept { nesting_ = {}; }

  /// Outside the arenas, readers are found by marking these streams when memory is overwritten or
  /// given up. That keeps leases of resident groups cheap.
  void note_stream(const StreamPtr& stream);
  void append_readers_to(std::vector<Operation>& after) const;
  [[nodiscard]] bool is_read_by(const void* stream) const;

  [[nodiscard]] std::uint64_t bytes_moved() const noexcept {
    return bytes_moved_ + ring_.wasted_bytes();
  }
  void count_moved(Placement& placement) noexcept {
    bytes_moved_ += std::exchange(placement.uncounted_bytes, 0);
  }

 private:
  /// What one call gives up.
  struct Batch {
    std::vector<Buffer> memory;
    std::vector<Operation> after;
  };

  std::optional<Shortage> allocate(std::span<const PlacementPtr> placements);
  std::optional<Shortage> open(Arena& arena, std::uint64_t bytes);
  std::optional<Buffer> reserve(std::uint64_t bytes, memory::Refusal& why) const;
  [[nodiscard]] bool has_room(std::uint64_t bytes, std::uint64_t limit) const noexcept {
    return bytes_ + leaving_bytes() + bytes <= limit;
  }
  void drop(PlacementPtr& placement, Batch& batch);
  void drop(Arena& arena, Batch& batch);
  void send_off(Batch batch);

  [[nodiscard]] PlacementPtr make_visit(std::size_t unit, std::uint64_t begin) const;
  [[nodiscard]] bool suits(const Placement& placement, const Patching& patching, bool is_try) const;
  [[nodiscard]] std::vector<PlacementPtr> missing_equipment(const PatchingPtr& patching) const;
  void adopt(std::span<const PlacementPtr> extras);
  void take(const PlacementPtr& placement, std::vector<PlacementPtr>& held);
  static std::uint64_t Nesting::* nesting_of(const Placement& placement) noexcept;

  const Blueprint& blueprint_;
  const Facilities& facilities_;
  Departures& departures_;
  const std::array<std::uint64_t, 2> scratch_bounds_;

  Target target_;
  bool is_on_target_ = true;
  std::uint64_t bytes_ = 0;
  trace::Level level_;  // shows bytes_

  std::vector<PlacementPtr> homes_;   // by unit; null for none
  std::vector<PlacementPtr> visits_;  // by unit; the latest, which may no longer exist
  std::vector<PlacementPtr> extras_;  // guests and factors
  PlacementPtr scratch_;
  Arena ring_;
  Arena workspace_;

  std::uint64_t latest_lease_ = 0;
  Nesting lodged_;  // held now
  Nesting nesting_;
  std::vector<std::weak_ptr<backend::Stream>> streams_;  // one that is gone has finished
  std::uint64_t bytes_moved_ = 0;
};

}  // namespace hoist::residency
