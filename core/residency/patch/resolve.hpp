#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/dtype.hpp"
#include "hoist/patch.hpp"
#include "residency/patch/tensor_patch.hpp"

namespace hoist::residency {

struct BaseTensor {
  std::string_view name;
  Shape shape;  ///< logical: as decoded
};

struct ResolvedPatches {
  /// By the name of the base tensor. A patch of strength 0 leaves no trace here.
  std::map<std::string, std::shared_ptr<const TensorPatch>, std::less<>> tensors;
  /// Keys of the adapters that name no tensor of the base, in the order of the patches.
  std::vector<std::string> unmatched;
};

/// Finds the tensor of each key, and reads the factors. Throws ErrorCode::invalid_argument for a
/// key that does not fit its tensor or fits several, a target outside the base, and a strength that
/// is not finite.
ResolvedPatches resolve_patches(std::span<const BaseTensor> base, std::span<const Patch> patches);

}  // namespace hoist::residency
