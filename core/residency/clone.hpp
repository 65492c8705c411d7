#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hoist/device.hpp"
#include "residency/model.hpp"

namespace hoist::residency {

/// A model's weights under one set of patches. This is what the application's handles name.
class Clone {
 public:
  static std::shared_ptr<Clone> make(std::shared_ptr<Model> model, Device device,
                                     ResolvedPatches patches = {});
  Clone(const Clone&) = delete;
  Clone& operator=(const Clone&) = delete;
  ~Clone();

  /// Shares this one's model, unless the device cannot patch weights that it holds packed. Then
  /// the clone gets a model of its own, which holds them decoded.
  [[nodiscard]] std::shared_ptr<Clone> with_patches(std::span<const Patch> patches) const;
  /// The same for patches that were matched against a model of which this is a part.
  [[nodiscard]] std::shared_ptr<Clone> with_resolved(ResolvedPatches resolved) const;

  [[nodiscard]] Model& model() const noexcept { return *model_; }
  [[nodiscard]] const PatchingPtr& patching() const noexcept { return patching_; }
  [[nodiscard]] const Device& device() const noexcept { return device_; }
  [[nodiscard]] std::span<const std::string> unmatched() const noexcept { return unmatched_; }

 private:
  Clone(std::shared_ptr<Model> model, Device device, ResolvedPatches patches);

  std::shared_ptr<Model> model_;
  Device device_;
  PatchingPtr patching_;
  std::vector<std::string> unmatched_;
};

/// `match_patches`, with a warning if there are keys that match nothing.
ResolvedPatches match_and_warn(const Blueprint& blueprint, std::span<const Patch> patches,
                               const Log& log);

}  // namespace hoist::residency
