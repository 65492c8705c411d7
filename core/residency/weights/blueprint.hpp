#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/model_options.hpp"
#include "residency/facilities.hpp"
#include "residency/weights/asset.hpp"

namespace hoist::residency {

/// Rising offsets at which a run of bytes may be split between allocations. The first is where it
/// begins, and the last where it ends.
using Bounds = std::span<const std::uint64_t>;

/// Assets that the same groups use, laid out in one run of bytes. This is what gets planned and
/// placed, so a tied weight is held once. Without ties, units and groups are the same.
struct Unit {
  std::size_t first_asset = 0;
  std::size_t first_group = 0;           ///< of those that use it
  std::vector<std::uint64_t> bounds{0};  ///< where each asset begins, and the end

  [[nodiscard]] std::uint64_t bytes() const noexcept { return bounds.back(); }
  /// The asset that begins at one of the bounds.
  [[nodiscard]] std::size_t asset_at(std::uint64_t offset) const noexcept {
    return first_asset + (std::ranges::lower_bound(bounds, offset) - bounds.begin());
  }
  [[nodiscard]] Bounds between(std::uint64_t begin, std::uint64_t end) const noexcept {
    return {std::ranges::lower_bound(bounds, begin), std::ranges::upper_bound(bounds, end)};
  }
};

/// A tensor under the name that a group gives it.
struct Member {
  std::string name;
  std::size_t asset = 0;
  std::size_t piece = 0;
  std::size_t unit = 0;  ///< unless it has no bytes
  std::uint64_t workspace_offset = 0;
};

struct GroupLayout {
  std::vector<std::size_t> units;
  std::vector<Member> members;
  std::map<std::string, std::size_t, std::less<>> by_name;
  std::vector<std::uint64_t> workspace{0};  ///< the bounds of the weights that are decoded at use
  std::uint64_t bytes = 0;                  ///< of its units
};

/// How a model's tensors lie on a device, whatever its budget. It never changes.
struct Blueprint {
  /// A survey only asks for sizes, since the device may get just a part of the model.
  enum class Purpose : bool { load, survey };

  /// Throws for options that name what the checkpoint lacks, and to load, for a tensor that no
  /// allocation can hold. Packed tensors in `decoded` are held decoded.
  Blueprint(Checkpoint source, ModelOptions chosen, LayoutRegistry known,
            const Facilities& facilities, std::set<const TensorInfo*> decoded = {},
            Purpose purpose = Purpose::load);

  [[nodiscard]] std::size_t index_of(std::string_view group) const;
  [[nodiscard]] bool is_in_memory() const {
    return !units.empty() && std::ranges::all_of(assets, [this](const Asset& asset) {
      return asset.tensor().bytes == 0 || checkpoint.address_of(asset.tensor()) != nullptr;
    });
  }
  /// What a weight is asked for as. Empty for as stored.
  [[nodiscard]] std::optional<DType> dtype_for(std::string_view member) const {
    const auto found = options.dtypes.find(member);
    return found == options.dtypes.end() ? options.dtype : found->second;
  }
  /// The assets in a range of a unit.
  [[nodiscard]] std::span<const Asset> within(const Unit& unit, std::uint64_t begin,
                                              std::uint64_t end) const noexcept {
    return std::span(assets).first(unit.asset_at(end)).subspan(unit.asset_at(begin));
  }
  /// Their bytes without padding.
  [[nodiscard]] std::uint64_t payload(const Unit& unit, std::uint64_t end) const noexcept;

  Checkpoint checkpoint;
  ModelOptions options;
  LayoutRegistry layouts;
  std::set<const TensorInfo*> held_decoded;
  std::string name;         ///< fit for messages
  std::uint64_t alignment;  ///< of every piece

  std::vector<Asset> assets;  ///< unit by unit, and then those without bytes
  std::vector<Unit> units;
  std::vector<GroupLayout> groups;
  std::vector<std::string> group_names;
  std::vector<std::size_t> order;

  std::uint64_t stored_bytes = 0;     ///< in the checkpoint
  std::uint64_t model_bytes = 0;      ///< without padding
  std::uint64_t whole_bytes = 0;      ///< with it
  std::size_t largest_group = 0;      ///< if there are any
  std::uint64_t largest_bytes = 0;    ///< of that group
  std::uint64_t workspace_bytes = 0;  ///< the most that one group decodes to
  /// Scratch for each transfer stream if weights are widened on the device, and otherwise 0.
  std::uint64_t scratch_share = 0;

 private:
  void gather(const std::vector<Group>& named, const backend::Device& device);
  void lay_out(const std::vector<std::vector<std::size_t>>& users, const DeviceInfo& device);
  void measure_groups();
  void choose_scratch(const Facilities& facilities);

  Purpose purpose_;
  std::map<std::string, std::size_t, std::less<>> by_name_;
};

}  // namespace hoist::residency
