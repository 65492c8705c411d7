// The public Model and Lease.
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "hoist/model.hpp"
#include "hoist/text.hpp"
#include "residency/model.hpp"

namespace hoist {
namespace {

using residency::GroupLayout;

const GroupLayout& layout_of(const residency::Hold& hold) {
  return hold.model().blueprint().layout.groups[hold.placement().group];
}

Weight weight_at(const std::shared_ptr<residency::Hold>& hold, GroupLayout::Position position) {
  const transfer::Segment& segment =
      layout_of(*hold).parts[position.part].held->segments()[position.segment];
  const Buffer& part = hold->placement().parts[position.part];
  // The buffer points at the memory but owns the hold, which keeps the weights in that memory.
  std::shared_ptr<backend::Memory> memory(hold, Access::memory(part).get());
  return {segment.tensor->name, segment.dtype, segment.tensor->shape,
          Access::make<Buffer>(std::move(memory), Access::offset(part) + segment.offset,
                               segment.bytes)};
}

}  // namespace

Lease& Lease::operator=(Lease&& other) noexcept {
  if (this != &other) {
    release();
    hold_ = std::move(other.hold_);
  }
  return *this;
}

Lease::~Lease() { release(); }

void Lease::release() noexcept {
  if (hold_.use_count() > 1) hold_->model().end_lease(*hold_);
  hold_.reset();
}

residency::Hold& Lease::hold() const {
  if (!hold_) fail(ErrorCode::invalid_argument, "the lease has ended");
  return *hold_;
}

Weight Lease::operator[](std::string_view name) const {
  const GroupLayout& group = layout_of(hold());
  auto found = group.tensors.find(name);
  if (found == group.tensors.end()) {
    found = group.tensors.find(fmt::format("{}.{}", group.name, name));
  }
  if (found == group.tensors.end()) {
    fail(ErrorCode::not_found, "{}: group \"{}\" has no tensor \"{}\"",
         hold_->model().blueprint().layout.source, printable(group.name), printable(name));
  }
  return weight_at(hold_, found->second);
}

std::vector<Weight> Lease::weights() const {
  const GroupLayout& group = layout_of(hold());
  std::vector<Weight> all;
  all.reserve(group.tensors.size());
  for (std::size_t part = 0; part < group.parts.size(); ++part) {
    for (std::size_t segment = 0; segment < group.parts[part].held->segments().size(); ++segment) {
      all.push_back(weight_at(hold_, {part, segment}));
    }
  }
  return all;
}

bool Lease::is_resident() const {
  const residency::Placement& placement = hold().placement();
  return !placement.in_ring && hold_->model().blueprint().plan.groups[placement.group].resident;
}

void Lease::use_on(const Stream& stream) const {
  hold().model().extend(*hold_, Access::stream(stream));
}

Lease Model::lease(std::string_view group, const Stream& stream) const {
  return lease(model_->blueprint().layout.index_of(group), stream);
}

Lease Model::lease(std::size_t group, const Stream& stream) const {
  if (group >= plan().groups.size()) {
    fail(ErrorCode::not_found, "{}: there is no group {}; the model has {}",
         model_->blueprint().layout.source, group, plan().groups.size());
  }
  return Lease(model_->lease(group, Access::stream(stream)));
}

const Plan& Model::plan() const noexcept { return model_->blueprint().plan; }

ModelStats Model::stats() const { return model_->stats(); }

}  // namespace hoist
