#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "residency/patch/resolve.hpp"
#include "residency/weights/blueprint.hpp"
#include "transfer/image.hpp"

namespace hoist::residency {

/// Finds the weights that these patches change. Throws for one that cannot be patched.
ResolvedPatches match_patches(const Blueprint& blueprint, std::span<const Patch> patches);

/// Weights that are held packed but would have to be held decoded, because the device cannot add
/// their patches.
std::set<const TensorInfo*> unpatchable(const Blueprint& blueprint, const ResolvedPatches& patches,
                                        const backend::Device& device);

/// The patches of one clone, and how each reaches its weight. It never changes. Every way gives a
/// weight the same bits wherever it is placed.
class Patching {
 public:
  enum class Way : std::uint8_t {
    merged,        ///< on the host, before it crosses the link
    added,         ///< by the device, once it has arrived
    added_at_use,  ///< by the device, each time that it is decoded
  };
  struct Change {
    std::shared_ptr<const TensorPatch> patch;
    Way way = Way::merged;
    std::size_t first_factor = 0;  ///< each band has two: up, then down
  };

  /// None of the patches is `unpatchable`.
  Patching(std::shared_ptr<const Blueprint> blueprint, const ResolvedPatches& patches,
           const Facilities& facilities);

  /// Null if the asset has no patch.
  [[nodiscard]] const Change* change_of(const Asset& asset) const noexcept;
  /// Whether the asset has the same bytes under both: in its placement, or on the link.
  [[nodiscard]] bool holds_alike(const Patching& other, const Asset& asset) const noexcept;
  [[nodiscard]] bool sends_alike(const Patching& other, const Asset& asset) const noexcept;

  /// What crosses the link for a piece of an asset.
  [[nodiscard]] transfer::Segment wire_segment(const Asset& asset, const Piece& piece,
                                               Caching caching) const;
  [[nodiscard]] std::uint64_t wire_bytes(std::span<const Asset> assets) const noexcept;
  /// The same with the padding between pieces.
  [[nodiscard]] std::uint64_t wire_footprint(std::span<const Asset> assets) const noexcept;
  /// Whether what crosses is just the stored bytes.
  [[nodiscard]] bool sends_as_stored(const Asset& asset) const noexcept;

  /// The low-rank factors that the device needs, and where they lie in one run of bytes.
  [[nodiscard]] std::span<const std::span<const std::byte>> factors() const noexcept {
    return factors_;
  }
  [[nodiscard]] Bounds factor_bounds() const noexcept { return factor_bounds_; }

 private:
  [[nodiscard]] const TensorPatch* merged_into(const Asset& asset) const noexcept;
  [[nodiscard]] const TensorPatch* held_in(const Asset& asset) const noexcept;
  [[nodiscard]] bool crosses_narrow(const Asset& asset) const noexcept;
  [[nodiscard]] std::uint64_t measure(std::span<const Asset> assets,
                                      std::uint64_t alignment) const noexcept;
  void add_factor(const std::vector<float>& values);

  std::shared_ptr<const Blueprint> blueprint_;
  Simd simd_;
  std::map<const Asset*, Change> changes_;
  std::vector<std::span<const std::byte>> factors_;
  std::vector<std::uint64_t> factor_bounds_{0};
};

using PatchingPtr = std::shared_ptr<const Patching>;

}  // namespace hoist::residency
