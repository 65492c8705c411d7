// The public Model.
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/progress.hpp"
#include "hoist/model.hpp"
#include "residency/clone.hpp"

namespace hoist {
namespace {

using residency::Deadline;

std::optional<Lease> lease_within(const std::shared_ptr<residency::Clone>& clone, std::size_t group,
                                  const Stream& stream, const Deadline& deadline) {
  const residency::Blueprint& blueprint = clone->model().blueprint();
  if (group >= blueprint.groups.size()) {
    fail(ErrorCode::not_found, "{}: there is no group {}; the model has {}", blueprint.name, group,
         blueprint.groups.size());
  }
  auto hold = std::make_shared<residency::Hold>(clone, group, Access::stream(stream));
  if (!clone->model().lease(*hold, deadline)) return std::nullopt;
  return Access::make<Lease>(std::move(hold));
}

}  // namespace

Lease Model::lease(std::string_view group, const Stream& stream) const {
  return lease(clone_->model().blueprint().index_of(group), stream);
}

Lease Model::lease(std::size_t group, const Stream& stream) const {
  return *lease_within(clone_, group, stream, {});
}

Lease Model::lease(std::string_view group, const Stream& stream, const OnProgress& on_wait) const {
  return lease(clone_->model().blueprint().index_of(group), stream, on_wait);
}

Lease Model::lease(std::size_t group, const Stream& stream, const OnProgress& on_wait) const {
  const auto check_in = [&] {
    report(on_wait, {0, clone_->model().blueprint().groups[group].bytes}, "the lease");
  };
  return *lease_within(clone_, group, stream, Deadline::never(check_in));
}

std::optional<Lease> Model::try_lease(std::string_view group, const Stream& stream,
                                      Seconds timeout) const {
  return try_lease(clone_->model().blueprint().index_of(group), stream, timeout);
}

std::optional<Lease> Model::try_lease(std::size_t group, const Stream& stream,
                                      Seconds timeout) const {
  return lease_within(clone_, group, stream, Deadline(timeout));
}

Model Model::with_patches(const std::vector<Patch>& patches) const {
  return Model(clone_->with_patches(patches));
}

std::span<const std::string> Model::unmatched_keys() const noexcept { return clone_->unmatched(); }

std::span<const std::string> Model::groups() const noexcept {
  return clone_->model().blueprint().group_names;
}

const Device& Model::device() const noexcept { return clone_->device(); }

const ModelChoice& Model::choice() const noexcept { return clone_->model().choice(); }

Plan Model::plan() const { return clone_->model().plan(); }

ModelStats Model::stats() const {
  const residency::Lock lock = clone_->model().residency().lock();
  return clone_->model().stats();
}

void Model::set_priority(std::uint8_t priority) const {
  const residency::Lock lock = clone_->model().residency().lock();
  clone_->model().set_priority(priority);
}

void Model::set_stays(bool stays) const {
  const residency::Lock lock = clone_->model().residency().lock();
  clone_->model().set_stays(stays);
}

void Model::unload() const {
  residency::Lock lock = clone_->model().residency().lock();
  clone_->model().unload();
  clone_->model().venue().settle(lock);
}

}  // namespace hoist
