#pragma once

#include <memory>

#include "residency/patch/tensor_patch.hpp"
#include "residency/weights/blueprint.hpp"
#include "transfer/image.hpp"

namespace hoist::residency {

/// Makes a weight on the host as its asset's dtype: decoded, with any patch added in f32.
/// `patch` may be null.
std::shared_ptr<const transfer::Recipe> make_recipe(std::shared_ptr<const Blueprint> blueprint,
                                                    const Asset& asset,
                                                    std::shared_ptr<const TensorPatch> patch,
                                                    Caching caching, Simd simd);

}  // namespace hoist::residency
