// The runtime's models.
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "residency/preparation.hpp"
#include "runtime/parts.hpp"

namespace hoist {
namespace {

using residency::Clone;

std::shared_ptr<Clone> make_model(const Checkpoint& checkpoint, const Device& device,
                                  const ModelOptions& options, ModelChoice choice,
                                  LayoutRegistry layouts,
                                  const std::shared_ptr<residency::Venue>& venue) {
  ModelOptions unpatched = options;
  unpatched.patches.clear();
  unpatched.dtype = choice.dtype;
  unpatched.on_progress = nullptr;
  auto blueprint = std::make_shared<const residency::Blueprint>(
      checkpoint, std::move(unpatched), std::move(layouts), venue->facilities());
  auto base = Clone::make(
      std::make_shared<residency::Model>(std::move(blueprint), venue, std::move(choice)), device);
  return options.patches.empty() ? base : base->with_patches(options.patches);
}

}  // namespace

Model Runtime::load(const Checkpoint& checkpoint, const Device& device,
                    const ModelOptions& options) const {
  auto model = make_model(checkpoint, device, options, choose(checkpoint, device, options),
                          layouts(), parts_->open(device).venue);
  const Clone* const clone = model.get();
  residency::prepare({&clone, 1}, std::nullopt, false, options.on_progress);
  return Access::make<Model>(std::move(model));
}

Model Runtime::load(const Checkpoint& checkpoint, const ModelOptions& options) const {
  const ModelChoice choice = choose(checkpoint, std::nullopt, options);
  const Device chosen = device(choice.device);
  auto model =
      make_model(checkpoint, chosen, options, choice, layouts(), parts_->open(chosen).venue);
  const Clone* const clone = model.get();
  if (choice.first_loaded_to == Side::host) {
    residency::keep_on_host(*clone);
  } else {
    residency::prepare({&clone, 1}, std::nullopt, false, options.on_progress);
  }
  return Access::make<Model>(std::move(model));
}

Plan Runtime::plan(const Checkpoint& checkpoint, const Device& device,
                   const ModelOptions& options) const {
  return residency::foresee(*make_model(checkpoint, device, options,
                                        choose(checkpoint, device, options), layouts(),
                                        parts_->open(device).venue));
}

std::uint64_t Runtime::free_streaming_budget(const Checkpoint& checkpoint, const Device& device,
                                             const ModelOptions& options) const {
  const auto clone = make_model(checkpoint, device, options, choose(checkpoint, device, options),
                                layouts(), parts_->open(device).venue);
  const residency::Model& model = clone->model();
  residency::measure_links(model.blueprint(), model.facilities(), model.blueprint().largest_bytes);
  return model.free_streaming_budget();
}

Operation Runtime::prepare(const std::vector<Model>& models, const PrepareOptions& options) const {
  if (models.empty()) return barrier({});
  std::vector<const Clone*> clones;
  for (const Model& model : models) {
    const Clone& clone = *clones.emplace_back(Access::clone(model).get());
    if (&clone.model().residency() != parts_->commons.residency.get()) {
      fail(ErrorCode::invalid_argument, "{} belongs to another runtime",
           clone.model().blueprint().name);
    }
  }
  return residency::prepare(clones, options.working_memory, options.full, options.on_progress);
}

std::vector<ModelStats> Runtime::models() const { return parts_->commons.residency->stats(); }

void Runtime::unload_all() const { parts_->commons.residency->unload_all(); }

}  // namespace hoist
