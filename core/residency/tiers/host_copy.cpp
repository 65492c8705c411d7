#include "residency/tiers/host_copy.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "residency/weights/subject.hpp"

namespace hoist::residency {

HostCopy::HostCopy(const Blueprint& blueprint, std::span<const Asset> assets, PatchingPtr patching,
                   Caching caching)
    : assets_(assets),
      patching_(std::move(patching)),
      caching_(caching),
      image_(std::make_shared<transfer::Image>(blueprint.checkpoint, blueprint.alignment,
                                               subject_of(blueprint, assets))) {
  for (const Asset& asset : assets) {
    for (const Piece& piece : asset.pieces) {
      image_->append(patching_->wire_segment(asset, piece, caching));
      offsets_.emplace(&piece, image_->segments().back().offset);
    }
  }
  bytes_ = image_->bytes();
}

bool HostCopy::serves(const Patching& patching) const {
  if (filling_ && filling_->state() > OperationState::done) return false;
  return &patching == patching_.get() || std::ranges::all_of(assets_, [&](const Asset& asset) {
    return patching.sends_alike(*patching_, asset);
  });
}

void HostCopy::fill(memory::HostPool::Block block, std::span<const HostCopyPtr> succeeds,
                    transfer::Engine& transfers) {
  OperationOptions options{.priority = urgency::in_turn};
  for (const HostCopyPtr& earlier : succeeds) earlier->users_.append_to(options.after);
  block_ = std::move(block);
  image_->keep(block_);
  filling_ = transfers.load(std::exchange(image_, nullptr), std::span(block_.get(), bytes_),
                            options, caching_);
  users_.add(*filling_);
}

const std::byte* HostCopy::source_of(const Piece& piece) const noexcept {
  const auto found = offsets_.find(&piece);
  return found == offsets_.end() ? nullptr : block_.get() + found->second;
}

}  // namespace hoist::residency
