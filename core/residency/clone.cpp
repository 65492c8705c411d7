#include "residency/clone.hpp"

#include <set>
#include <utility>

#include "hoist/text.hpp"

namespace hoist::residency {

std::shared_ptr<Clone> Clone::make(std::shared_ptr<Model> model, Device device,
                                   ResolvedPatches patches) {
  return {new Clone(std::move(model), std::move(device), std::move(patches)), [](Clone* clone) {
            if (!clone->model().residency().birthplace().is_inherited()) delete clone;
          }};
}

Clone::Clone(std::shared_ptr<Model> model, Device device, ResolvedPatches patches)
    : model_(std::move(model)),
      device_(std::move(device)),
      patching_(std::make_shared<const Patching>(model_->shared_blueprint(), patches,
                                                 model_->facilities())),
      unmatched_(std::move(patches.unmatched)) {
  model_->add_clone(patching_);
}

Clone::~Clone() { model_->remove_clone(patching_); }

ResolvedPatches match_and_warn(const Blueprint& blueprint, std::span<const Patch> patches,
                               const Log& log) {
  ResolvedPatches resolved = match_patches(blueprint, patches);
  if (!resolved.unmatched.empty()) {
    log(LogLevel::warning, "{}: adapter keys that match no weight: {}, such as \"{}\"",
        blueprint.name, resolved.unmatched.size(), printable(resolved.unmatched.front()));
  }
  return resolved;
}

std::shared_ptr<Clone> Clone::with_patches(std::span<const Patch> patches) const {
  return with_resolved(match_and_warn(model_->blueprint(), patches, model_->facilities().host.log));
}

std::shared_ptr<Clone> Clone::with_resolved(ResolvedPatches resolved) const {
  const Blueprint& blueprint = model_->blueprint();
  const Facilities& facilities = model_->facilities();
  std::shared_ptr<Model> model = model_;
  std::set<const TensorInfo*> decoded = unpatchable(blueprint, resolved, facilities.device());
  if (!decoded.empty()) {
    facilities.host.log(LogLevel::info,
                        "{}: {} cannot patch {} packed weights; holding them decoded",
                        blueprint.name, facilities.device().id(), decoded.size());
    decoded.insert(blueprint.held_decoded.begin(), blueprint.held_decoded.end());
    model = std::make_shared<Model>(
        std::make_shared<const Blueprint>(blueprint.checkpoint, blueprint.options,
                                          blueprint.layouts, facilities, std::move(decoded)),
        model_->shared_venue(), model_->choice());
  }
  return make(std::move(model), device_, std::move(resolved));
}

}  // namespace hoist::residency
