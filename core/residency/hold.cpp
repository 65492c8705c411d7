#include "residency/hold.hpp"

#include <algorithm>
#include <utility>

#include "backend/abi_dtype.hpp"
#include "backend/memory.hpp"
#include "backend/validation/scope.hpp"
#include "base/access.hpp"
#include "residency/clone.hpp"
#include "residency/model.hpp"
#include "residency/weights/subject.hpp"

namespace hoist::residency {
namespace {

void convert_scaled(backend::Stream& stream, const Asset& asset, const Buffer& from,
                    const Buffer& to) {
  const hoist_conversion conversion{sizeof conversion,
                                    *backend::to_abi(asset.dtype),
                                    *backend::to_abi(asset.tensor().dtype),
                                    *asset.conversion_scale,
                                    Access::memory(to)->at(Access::offset(to)),
                                    Access::memory(from)->at(Access::offset(from)),
                                    from.bytes()};
  stream.queue("convert", stream.device().groups().convert.convert_run, &conversion);
}

}  // namespace

Hold::Hold(std::shared_ptr<Clone> clone, std::size_t group, StreamPtr stream)
    : clone_(std::move(clone)), group_(group), stream_(std::move(stream)) {}

Hold::~Hold() {
  if (is_granted && !model().residency().birthplace().is_inherited()) model().release(*this);
}

Model& Hold::model() const noexcept { return clone_->model(); }

const PatchingPtr& Hold::patching() const noexcept { return clone_->patching(); }

bool Hold::is_resident() const noexcept {
  return std::ranges::none_of(placements, &Placement::is_passing);
}

const Placement& Hold::placement_of(Placement::Kind kind) const {
  return **std::ranges::find(placements, kind, [](const PlacementPtr& one) { return one->kind; });
}

Buffer Hold::held(const Member& member, std::size_t piece) const {
  const Piece& wanted = model().blueprint().assets[member.asset].pieces[piece];
  if (wanted.bytes == 0) return {};
  const auto place = std::ranges::find_if(placements, [&](const PlacementPtr& placement) {
    return placement->has_weights() && placement->unit == member.unit &&
           wanted.offset < placement->end();
  });
  return (*place)->slice(wanted.offset, wanted.bytes);
}

Buffer Hold::decoded(const Member& member) {
  const Asset& asset = model().blueprint().assets[member.asset];
  const std::uint64_t bytes = bytes_of(asset.dtype, asset.shape);
  if (bytes == 0) return {};
  Buffer to = placement_of(Placement::Kind::workspace).slice(member.workspace_offset, bytes);
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(decoded_, &member) > 0) return to;
  decode(asset, member, to);
  for (const StreamPtr& stream : further_streams) follow_decoding(*stream);
  decoded_.push_back(&member);
  return to;
}

void Hold::decode(const Asset& asset, const Member& member, const Buffer& to) const {
  const backend::validation::Scope scope(stream_->device().validator(), [&] { return label(); });
  if (asset.conversion_scale) {
    convert_scaled(*stream_, asset, held(member, 0), to);
  } else {
    backend::Decoding decoding{asset.layout->name(), asset.dtype,    to, held(member, 0), {},
                               asset.rows(),         asset.columns()};
    for (std::size_t i = 0; i < asset.scales.size(); ++i)
      decoding.scales.at(i) = held(member, i + 1);
    stream_->decode(decoding);
  }
  if (patching()->change_of(asset) == nullptr) return;
  const Placement& factors = placement_of(Placement::Kind::factors);
  for (const backend::LowRankUpdate& update : updates_for(asset, to, *patching(), factors)) {
    stream_->add_low_rank(update);
  }
}

void Hold::follow_decoding(backend::Stream& stream) const {
  schedule::Scheduler& scheduler = model().facilities().scheduler();
  scheduler.order(stream, *Access::node(scheduler.record(stream_)));
}

std::string Hold::label() const {
  return backend::validation::label_of(subject_of(model().blueprint(), group_));
}

void Hold::declare_on(backend::Stream& stream) const {
  if (stream.device().validator() == nullptr) return;
  const backend::validation::Scope scope(stream.device().validator(), [&] { return label(); });
  std::vector<Region> reads;
  for (const PlacementPtr& placement : placements) {
    if (placement->kind == Placement::Kind::scratch) continue;
    for (const Placement::Slab& slab : placement->slabs) reads.emplace_back(slab.buffer);
  }
  backend::validation::declare(stream, "a lease", reads);
}

void Hold::use_on(const StreamPtr& stream) {
  const std::lock_guard lock(mutex_);
  if (stream == stream_ || std::ranges::count(further_streams, stream) > 0) return;
  model().extend(*this, stream);
  if (!decoded_.empty()) follow_decoding(*stream);
}

}  // namespace hoist::residency
