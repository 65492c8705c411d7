#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "residency/tiers/departures.hpp"
#include "residency/tiers/host_copy.hpp"
#include "residency/tiers/read_ahead.hpp"

namespace hoist::residency {

/// Where the streamed weights of one model rest between passes: pinned, pageable, or in the file.
/// Resident weights have no place here. Guarded by the residency's mutex.
class HostTier {
 public:
  HostTier(const Blueprint& blueprint, const Facilities& facilities, Departures& departures);

  /// Decides where each unit rests, from its `resident` bytes on. Weights that take work to make
  /// come first, and then each kind of memory is spread through the pass, so that the slower ones
  /// have time. Copies are made when they are first loaded.
  void aim(std::span<const std::uint64_t> resident, const Patching& patching);
  /// Drops what `aim` has no place for, and what none of these would send.
  void trim(std::span<const Patching* const> in_use);
  void clear();

  /// Whether more host memory would help, and whether only pinned memory would.
  [[nodiscard]] bool lacks_room() const noexcept { return file_bytes_ > 0; }
  [[nodiscard]] bool lacks_pinned() const noexcept { return lacks_pinned_; }

  /// The copy to load the unit from, or null to go to the checkpoint. Only a visit makes one.
  HostCopyPtr source_for(const Placement& placement, const PatchingPtr& patching);
  [[nodiscard]] bool reads_ahead() const noexcept { return window_bytes_ > 0; }
  /// Starts to read a unit that rests in the file. False if the window is full.
  bool read_ahead(std::size_t unit, const PatchingPtr& patching, std::uint64_t position,
                  std::uint64_t now);

  /// The page cache is kept out of reads that would only flush it: those of a checkpoint that does
  /// not fit, unless they are repeated and do fit.
  [[nodiscard]] Caching caching(bool is_repeated) const;

  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::uint64_t pinned_bytes() const noexcept { return pinned_bytes_; }
  [[nodiscard]] std::uint64_t bytes_read() const noexcept { return bytes_read_; }
  void count_read(std::uint64_t bytes) noexcept { bytes_read_ += bytes; }

 private:
  enum class Rest : std::uint8_t { checkpoint, pageable, pinned, pinned_in_place };
  struct Kept {
    HostCopyPtr copy;
    std::uint64_t bytes;
    bool is_pinned;
  };
  struct Shelf {
    Rest rest = Rest::checkpoint;
    std::span<const Asset> streamed;
    std::vector<Kept> copies;  ///< one for each way of patching them
    std::vector<memory::HostPool::Pin> pins;
    std::span<const Asset> pinned_assets;
    std::uint64_t pinned_bytes = 0;
  };
  using Cargo = std::vector<std::shared_ptr<const void>>;

  [[nodiscard]] std::uint64_t room() const;
  [[nodiscard]] std::uint64_t pinned_room() const;
  HostCopyPtr stock(Shelf& shelf, const PatchingPtr& patching);
  memory::HostPool::Block allocate(std::uint64_t bytes, bool pinned);
  void pin_in_place(Shelf& shelf, const PatchingPtr& patching);
  void drop(const Kept& kept, Cargo& cargo);
  void unpin(Shelf& shelf, Cargo& cargo);

  const Blueprint& blueprint_;
  const Facilities& facilities_;
  Departures& departures_;
  const bool is_in_memory_;

  std::vector<Shelf> shelves_;  // by unit
  std::shared_ptr<ReadAhead> window_;
  std::uint64_t window_bytes_ = 0;
  std::uint64_t file_bytes_ = 0;  // read in every pass
  bool lacks_pinned_ = false;
  bool was_refused_pinning_ = false;

  std::uint64_t bytes_ = 0;
  std::uint64_t pinned_bytes_ = 0;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace hoist::residency
