// What a trace says that work on a model's weights is for.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "base/trace/event.hpp"
#include "residency/weights/blueprint.hpp"

namespace hoist::residency {

inline trace::Subject subject_of(const Blueprint& blueprint, std::size_t group) {
  return {blueprint.name, blueprint.group_names[group]};
}

/// Some of the assets of one unit go by the first group that uses it.
inline trace::Subject subject_of(const Blueprint& blueprint, std::span<const Asset> assets) {
  if (assets.empty()) return {blueprint.name};
  const auto first = static_cast<std::size_t>(assets.data() - blueprint.assets.data());
  const auto unit = std::ranges::upper_bound(blueprint.units, first, {}, &Unit::first_asset) - 1;
  return subject_of(blueprint, unit->first_group);
}

}  // namespace hoist::residency
