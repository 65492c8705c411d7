// The public Lease.
#include "hoist/lease.hpp"

#include <utility>

#include "backend/memory.hpp"
#include "base/access.hpp"
#include "base/fail.hpp"
#include "hoist/text.hpp"
#include "residency/model.hpp"

namespace hoist {
namespace {

using residency::Asset;
using residency::Form;
using residency::Hold;
using residency::Member;

const Member& member_of(const Hold& hold, std::string_view name) {
  const residency::Blueprint& blueprint = hold.model().blueprint();
  const residency::GroupLayout& group = blueprint.groups[hold.group()];
  const std::string& group_name = blueprint.group_names[hold.group()];
  auto found = group.by_name.find(name);
  if (found == group.by_name.end())
    found = group.by_name.find(fmt::format("{}.{}", group_name, name));
  if (found == group.by_name.end()) {
    fail(ErrorCode::not_found, "{}: group \"{}\" has no tensor \"{}\"", blueprint.name,
         printable(group_name), printable(name));
  }
  return group.members[found->second];
}

const Asset& asset_of(const Hold& hold, const Member& member) {
  return hold.model().blueprint().assets[member.asset];
}

/// The result points at the same memory but owns the hold, which keeps the weights in that memory.
Buffer owning(const std::shared_ptr<Hold>& hold, const Buffer& buffer) {
  std::shared_ptr<backend::Memory> memory(hold, Access::memory(buffer).get());
  return Access::make<Buffer>(std::move(memory), Access::offset(buffer), buffer.bytes());
}

Weight as_held(const std::shared_ptr<Hold>& hold, const Member& member) {
  const Asset& asset = asset_of(*hold, member);
  const residency::Piece& piece = asset.pieces[member.piece];
  return {member.name, piece.dtype, asset.is_held_packed() ? piece.tensor->shape : asset.shape,
          owning(hold, hold->held(member, member.piece)),
          !asset.is_held_packed() && hold->patching()->change_of(asset) != nullptr};
}

Weight as_given(const std::shared_ptr<Hold>& hold, const Member& member) {
  const Asset& asset = asset_of(*hold, member);
  if (member.piece > 0 || asset.form != Form::decoded_at_use) return as_held(hold, member);
  return {member.name, asset.dtype, asset.shape, owning(hold, hold->decoded(member)),
          hold->patching()->change_of(asset) != nullptr};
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
  if (hold_) hold_->model().end_lease(*hold_, hold_.use_count() > 1);
  hold_.reset();
}

Hold& Lease::hold() const {
  if (!hold_) fail(ErrorCode::invalid_argument, "the lease has ended");
  return *hold_;
}

Weight Lease::operator[](std::string_view name) const {
  return as_given(hold_, member_of(hold(), name));
}

std::vector<Weight> Lease::weights() const {
  const residency::Blueprint& blueprint = hold().model().blueprint();
  std::vector<Weight> all;
  for (const Member& member : blueprint.groups[hold_->group()].members) {
    if (member.piece == 0 || !blueprint.options.dtype) all.push_back(as_given(hold_, member));
  }
  return all;
}

bool Lease::is_packed(std::string_view name) const {
  const Member& member = member_of(hold(), name);
  const Asset& asset = asset_of(*hold_, member);
  return member.piece == 0 && asset.is_held_packed() && !hold_->patching()->change_of(asset);
}

Weight Lease::held(std::string_view name) const { return as_held(hold_, member_of(hold(), name)); }

QuantizedTensor Lease::packed(std::string_view name) const {
  const Member& member = member_of(hold(), name);
  const residency::Blueprint& blueprint = hold_->model().blueprint();
  const Asset& asset = asset_of(*hold_, member);
  if (!is_packed(name) || asset.quantization == nullptr) {
    fail(ErrorCode::invalid_argument, "{}: \"{}\" {}", blueprint.name, printable(member.name),
         asset.quantization == nullptr ? "is not quantized" : "is patched or held decoded");
  }

  const auto tensor_of = [&](std::size_t piece) {
    const TensorInfo& stored = *asset.pieces[piece].tensor;
    return Tensor(stored.dtype, stored.shape, owning(hold_, hold_->held(member, piece)));
  };
  NamedTensors parts{{"weight", tensor_of(0)}};
  for (const auto& [suffix, companion] : asset.quantization->companions) {
    const auto piece = std::ranges::find(asset.pieces, companion, &residency::Piece::tensor);
    parts.emplace(suffix, tensor_of(piece - asset.pieces.begin()));
  }
  const DType original = asset.quantization->original_dtype.value_or(DType::f32);
  return {blueprint.layouts.at(asset.quantization->layout), asset.shape,
          blueprint.dtype_for(member.name).value_or(original), std::move(parts)};
}

bool Lease::is_resident() const { return hold().is_resident(); }

void Lease::use_on(const Stream& stream) const { hold().use_on(Access::stream(stream)); }

}  // namespace hoist
