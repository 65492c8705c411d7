#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "residency/tiers/placement.hpp"

namespace hoist::residency {

/// Loads go by these. Transfers that the application starts have the middle one by default.
namespace urgency {
inline constexpr std::uint8_t some_time = 64;
inline constexpr std::uint8_t in_turn = 128;
inline constexpr std::uint8_t awaited = 160;
}  // namespace urgency

/// The end of a unit in host memory, in the form in which it crosses the link. Guarded by the
/// residency's mutex.
class HostCopy {
 public:
  HostCopy(const Blueprint& blueprint, std::span<const Asset> assets, PatchingPtr patching,
           Caching caching);

  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::span<const Asset> assets() const noexcept { return assets_; }
  /// Until it is filled: those parts of the application's own memory that are already such a copy.
  [[nodiscard]] std::span<const transfer::Mirror> mirrors() const { return image_->mirrors(); }
  /// Whether it has what this patching sends.
  [[nodiscard]] bool serves(const Patching& patching) const;

  /// Starts to fill `block`, once the users of those it `succeeds` there have finished.
  void fill(memory::HostPool::Block block, std::span<const std::shared_ptr<HostCopy>> succeeds,
            transfer::Engine& transfers);
  [[nodiscard]] const memory::HostPool::Block& block() const noexcept { return block_; }
  [[nodiscard]] const Operation& filling() const noexcept { return *filling_; }
  /// Null if it does not have the piece.
  [[nodiscard]] const std::byte* source_of(const Piece& piece) const noexcept;
  void add_user(const Operation& load) { users_.add(load); }

 private:
  std::span<const Asset> assets_;
  PatchingPtr patching_;
  Caching caching_;
  std::shared_ptr<transfer::Image> image_;
  std::uint64_t bytes_;
  std::map<const Piece*, std::uint64_t> offsets_;

  memory::HostPool::Block block_;
  std::optional<Operation> filling_;
  Users users_;
};

using HostCopyPtr = std::shared_ptr<HostCopy>;

}  // namespace hoist::residency
