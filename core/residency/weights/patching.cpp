#include "residency/weights/patching.hpp"

#include <utility>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "hoist/text.hpp"
#include "residency/weights/recipe.hpp"

namespace hoist::residency {
namespace {

using PatchPtr = std::shared_ptr<const TensorPatch>;

bool are_alike(const TensorPatch* one, const TensorPatch* other) {
  return one == other || (one != nullptr && other != nullptr && *one == *other);
}

/// A patch on one name of a tied weight changes them all, as merging does in a framework.
std::map<const Asset*, PatchPtr> by_asset(const Blueprint& blueprint,
                                          const ResolvedPatches& patches) {
  std::map<const Asset*, PatchPtr> found;
  if (patches.tensors.empty()) return found;
  for (const GroupLayout& group : blueprint.groups) {
    for (const Member& member : group.members) {
      const auto patch = patches.tensors.find(member.name);
      if (member.piece > 0 || patch == patches.tensors.end()) continue;
      const Asset& asset = blueprint.assets[member.asset];
      if (found.try_emplace(&asset, patch->second).first->second != patch->second) {
        fail(ErrorCode::unsupported,
             "{}: \"{}\" is tied to another weight, and the adapters patch both", blueprint.name,
             printable(member.name));
      }
    }
  }
  return found;
}

bool device_can_add(const backend::Device& device, const Asset& asset, const TensorPatch& patch) {
  return !patch.has_deltas() && device.can_add_low_rank(asset.dtype);
}

/// Whether merging would be repeated in every pass, should these weights be streamed.
bool outgrows_host_tier(const std::map<const Asset*, PatchPtr>& patches, const Blueprint& blueprint,
                        const Facilities& facilities) {
  if (facilities.is_written_in_place()) return false;  // adding would be the same work
  if (!facilities.has_host_tier()) return true;
  std::uint64_t bytes = 0;
  for (const auto& [asset, patch] : patches) bytes += asset->pieces.front().bytes;
  return bytes > std::min(facilities.host.weights->figures().limit,
                          blueprint.options.host_memory.value_or(UINT64_MAX));
}

}  // namespace

ResolvedPatches match_patches(const Blueprint& blueprint, std::span<const Patch> patches) {
  std::vector<BaseTensor> base;
  std::set<std::string_view> seen;
  for (const GroupLayout& group : blueprint.groups) {
    for (const Member& member : group.members) {
      if (member.piece == 0 && seen.insert(member.name).second) {
        base.push_back({member.name, blueprint.assets[member.asset].shape});
      }
    }
  }
  ResolvedPatches resolved = resolve_patches(base, patches);
  for (const auto& [asset, patch] : by_asset(blueprint, resolved)) {
    if (asset->form == Form::packed) {
      fail(ErrorCode::invalid_argument,
           "{}: \"{}\" is stored as {}, and patches apply to decoded values; give the model a "
           "dtype",
           blueprint.name, printable(asset->tensor().name),
           asset->quantization ? printable(asset->quantization->layout) : name_of(asset->dtype));
    }
    if (!is_castable(asset->dtype)) {
      fail(ErrorCode::unsupported, "{}: \"{}\" is {}, which cannot be patched", blueprint.name,
           printable(asset->tensor().name), name_of(asset->dtype));
    }
  }
  return resolved;
}

std::set<const TensorInfo*> unpatchable(const Blueprint& blueprint, const ResolvedPatches& patches,
                                        const backend::Device& device) {
  std::set<const TensorInfo*> tensors;
  for (const auto& [asset, patch] : by_asset(blueprint, patches)) {
    if (asset->is_held_packed() && !device_can_add(device, *asset, *patch)) {
      tensors.insert(&asset->tensor());
    }
  }
  return tensors;
}

Patching::Patching(std::shared_ptr<const Blueprint> blueprint, const ResolvedPatches& patches,
                   const Facilities& facilities)
    : blueprint_(std::move(blueprint)), simd_(facilities.host.simd) {
  const std::map<const Asset*, PatchPtr> found = by_asset(*blueprint_, patches);
  const bool has_no_room = outgrows_host_tier(found, *blueprint_, facilities);
  for (const auto& [asset, patch] : found) {
    // Adding gives the bits of merging only where the weight arrives without being rounded.
    const bool is_exact = asset->dtype == asset->tensor().dtype || asset->is_widened();
    const bool should_add = is_exact && (has_no_room || crosses_narrow(*asset));
    Change change{patch, Way::merged, factors_.size()};
    if (asset->is_held_packed()) {
      change.way = Way::added_at_use;
    } else if (should_add && device_can_add(facilities.device(), *asset, *patch)) {
      change.way = Way::added;
    }
    if (change.way != Way::merged) {
      for (const TensorPatch::Band& band : patch->bands()) {
        add_factor(band.up);
        add_factor(band.down);
      }
    }
    changes_.emplace(asset, std::move(change));
  }
}

void Patching::add_factor(const std::vector<float>& values) {
  factors_.push_back(std::as_bytes(std::span(values)));
  factor_bounds_.push_back(
      round_up(factor_bounds_.back() + factors_.back().size(), blueprint_->alignment));
}

const Patching::Change* Patching::change_of(const Asset& asset) const noexcept {
  const auto found = changes_.find(&asset);
  return found == changes_.end() ? nullptr : &found->second;
}

const TensorPatch* Patching::merged_into(const Asset& asset) const noexcept {
  const Change* change = change_of(asset);
  return change != nullptr && change->way == Way::merged ? change->patch.get() : nullptr;
}

const TensorPatch* Patching::held_in(const Asset& asset) const noexcept {
  const Change* change = change_of(asset);
  return change != nullptr && change->way != Way::added_at_use ? change->patch.get() : nullptr;
}

bool Patching::holds_alike(const Patching& other, const Asset& asset) const noexcept {
  return are_alike(held_in(asset), other.held_in(asset));
}

bool Patching::sends_alike(const Patching& other, const Asset& asset) const noexcept {
  return are_alike(merged_into(asset), other.merged_into(asset));
}

bool Patching::crosses_narrow(const Asset& asset) const noexcept {
  return blueprint_->scratch_share > 0 && asset.is_widened() && merged_into(asset) == nullptr;
}

bool Patching::sends_as_stored(const Asset& asset) const noexcept {
  return crosses_narrow(asset) ||
         (merged_into(asset) == nullptr && asset.pieces.front().dtype == asset.tensor().dtype);
}

transfer::Segment Patching::wire_segment(const Asset& asset, const Piece& piece,
                                         Caching caching) const {
  if (crosses_narrow(asset)) {
    return {.tensor = piece.tensor, .dtype = piece.tensor->dtype, .bytes = piece.tensor->bytes};
  }
  transfer::Segment segment{.tensor = piece.tensor, .dtype = piece.dtype, .bytes = piece.bytes};
  const bool is_merged = merged_into(asset) != nullptr;
  if (is_merged || asset.form == Form::decoded_on_host) {
    segment.recipe = make_recipe(blueprint_, asset, is_merged ? change_of(asset)->patch : nullptr,
                                 caching, simd_);
  }
  return segment;
}

std::uint64_t Patching::measure(std::span<const Asset> assets,
                                std::uint64_t alignment) const noexcept {
  std::uint64_t end = 0;
  for (const Asset& asset : assets) {
    for (const Piece& piece : asset.pieces) {
      const std::uint64_t bytes = crosses_narrow(asset) ? piece.tensor->bytes : piece.bytes;
      if (bytes > 0) end = round_up(end, alignment) + bytes;
    }
  }
  return end;
}

std::uint64_t Patching::wire_bytes(std::span<const Asset> assets) const noexcept {
  return measure(assets, 1);
}

std::uint64_t Patching::wire_footprint(std::span<const Asset> assets) const noexcept {
  return measure(assets, blueprint_->alignment);
}

}  // namespace hoist::residency
