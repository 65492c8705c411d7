#include "residency/tiers/loader.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/access.hpp"
#include "residency/weights/subject.hpp"

namespace hoist::residency {

using transfer::Image;

bool Loader::fill(Placement& placement, const PatchingPtr& patching, std::uint8_t priority) {
  std::erase_if(placement.loads,
                [](const Operation& load) { return load.state() == OperationState::done; });
  if (placement.has_failed()) return false;
  if (priority > placement.load_priority) {
    for (const Operation& load : placement.loads) {
      if (load.state() < OperationState::issued) facilities_.transfers().hurry(load, priority);
    }
    placement.load_priority = priority;
  }
  if (placement.is_filled && placement.contents == patching) return false;

  const std::size_t under_way = placement.loads.size();
  placement.load_priority = priority;
  try {
    if (placement.has_weights()) {
      load_weights(placement, patching, priority);
    } else {
      load_factors(placement, priority);
    }
  } catch (...) {
    placement.is_filled = false;
    throw;
  }
  placement.is_filled = true;
  return placement.loads.size() > under_way;
}

void Loader::load_weights(Placement& placement, const PatchingPtr& patching,
                          std::uint8_t priority) {
  const auto is_right = [&](const Asset& asset) {
    return placement.is_filled && patching->holds_alike(*placement.contents, asset);
  };
  const Unit& unit = blueprint_.units[placement.unit];
  if (!std::ranges::all_of(blueprint_.within(unit, placement.begin(), placement.end()), is_right)) {
    Order order{placement, patching, tier_.source_for(placement, patching), {priority}};
    placement.append_users_to(order.options.after);
    if (placement.contents && !placement.in_arena) store_.append_readers_to(order.options.after);
    if (order.copy) order.options.after.push_back(order.copy->filling());
    placement.may_cancel = !order.copy && placement.loads.empty();

    for (const auto& [begin, buffer] : placement.slabs) {
      const auto assets = blueprint_.within(unit, begin, begin + buffer.bytes());
      for (auto first = std::ranges::find_if_not(assets, is_right); first != assets.end();) {
        const auto last = std::find_if(first, assets.end(), is_right);
        load_run(order, {first, last});
        first = std::find_if_not(last, assets.end(), is_right);
      }
    }
  }
  placement.contents = patching;
}

/// Neighbours in one slab, which move as one.
void Loader::load_run(const Order& order, std::span<const Asset> assets) {
  const Caching caching = tier_.caching(order.placement.kind == Placement::Kind::visit);
  const auto wire = std::make_shared<Image>(blueprint_.checkpoint, blueprint_.alignment,
                                            subject_of(blueprint_, assets));
  const auto held = std::make_shared<Image>(blueprint_.checkpoint, blueprint_.alignment);
  for (const Asset& asset : assets) {
    for (const Piece& piece : asset.pieces) {
      transfer::Segment segment = order.patching->wire_segment(asset, piece, caching);
      segment.source = order.copy ? order.copy->source_of(piece) : nullptr;
      if (segment.source == nullptr) tier_.count_read(segment.bytes);
      order.placement.uncounted_bytes += segment.bytes;
      wire->append(std::move(segment));
      held->append({.dtype = piece.dtype, .bytes = piece.bytes});
    }
  }
  if (order.copy) wire->keep(order.copy->block());

  const Buffer to = order.placement.slice(assets.front().pieces.front().offset, held->bytes());
  std::vector<Operation>& loads = order.placement.loads;
  if (std::ranges::equal(wire->segments(), held->segments(), {}, &transfer::Segment::dtype,
                         &transfer::Segment::dtype)) {
    loads.push_back(load(wire, to, order.options, caching));
  } else {
    Placement& scratch = *store_.scratch();
    loads.push_back(facilities_.transfers().load_narrow(
        wire, held, {scratch.slice(0, scratch.bytes()), blueprint_.scratch_share}, to,
        order.options, caching));
    scratch.users.add(loads.back());
  }
  if (order.copy) order.copy->add_user(loads.back());
  add_factors(order, assets, Operation(loads.back()));
}

void Loader::add_factors(const Order& order, std::span<const Asset> assets, const Operation& load) {
  Placement* factors = store_.factors_of(*order.patching);
  if (factors == nullptr) return;
  std::vector<backend::LowRankUpdate> updates;
  for (const Asset& asset : assets) {
    const Patching::Change* change = order.patching->change_of(asset);
    if (change == nullptr || change->way != Patching::Way::added) continue;
    const Piece& piece = asset.pieces.front();
    const Buffer weight = order.placement.slice(piece.offset, piece.bytes);
    std::ranges::move(updates_for(asset, weight, *order.patching, *factors),
                      std::back_inserter(updates));
  }
  if (updates.empty()) return;

  fill(*factors, order.patching, order.options.priority);
  OperationOptions options{order.options.priority, factors->loads};
  options.after.push_back(load);
  order.placement.loads.push_back(facilities_.scheduler().submit(
      facilities_.device(), backend::Stream::Purpose::transfer,
      [updates = std::move(updates), &tracer = facilities_.tracer(),
       subject = trace::Subject{blueprint_.name, "adapters"}](const schedule::Site& site) {
        backend::StreamSpan span(tracer, site.stream);
        for (const backend::LowRankUpdate& update : updates) site.stream->add_low_rank(update);
        span.end(Activity::convert, subject);
      },
      options));
  factors->users.add(order.placement.loads.back());
}

void Loader::load_factors(Placement& placement, std::uint8_t priority) {
  const Patching& patching = *placement.contents;
  OperationOptions options{priority};
  placement.append_users_to(options.after);
  std::size_t next = 0;
  for (const auto& [begin, buffer] : placement.slabs) {
    const auto image = std::make_shared<Image>(blueprint_.checkpoint, blueprint_.alignment,
                                               trace::Subject{blueprint_.name, "adapters"});
    image->keep(placement.contents);
    for (; patching.factor_bounds()[next] < begin + buffer.bytes(); ++next) {
      const std::span<const std::byte> factor = patching.factors()[next];
      image->append({.dtype = DType::f32, .bytes = factor.size(), .source = factor.data()});
      placement.uncounted_bytes += factor.size();
    }
    placement.loads.push_back(load(image, buffer, options, Caching::keep));
  }
}

Operation Loader::load(const std::shared_ptr<Image>& image, const Buffer& to,
                       const OperationOptions& options, Caching caching) const {
  transfer::Engine& transfers = facilities_.transfers();
  if (!facilities_.is_written_in_place()) return transfers.load(image, to, options, caching);
  image->keep(Access::memory(to));
  return transfers.load(image, std::span(to.data<std::byte>(), to.bytes()), options, caching);
}

std::vector<backend::LowRankUpdate> updates_for(const Asset& asset, const Buffer& weight,
                                                const Patching& patching,
                                                const Placement& factors) {
  const Patching::Change& change = *patching.change_of(asset);
  const std::uint64_t row_bytes = bytes_of(asset.dtype, {asset.columns()});
  std::size_t next = change.first_factor;
  const auto next_factor = [&] {
    const std::size_t factor = next++;
    return factors.slice(patching.factor_bounds()[factor], patching.factors()[factor].size());
  };
  std::vector<backend::LowRankUpdate> updates;
  for (const TensorPatch::Band& band : change.patch->bands()) {
    updates.push_back({asset.dtype, weight.slice(band.first_row * row_bytes, band.rows * row_bytes),
                       next_factor(), next_factor(), band.rows, asset.columns(), band.rank});
  }
  return updates;
}

}  // namespace hoist::residency
