#include "residency/store.hpp"

#include <algorithm>
#include <utility>

namespace hoist::residency {
namespace {

/// An operation that has ended is no reason to wait, even if it failed.
void wait_also_for(std::vector<Operation>& after, const Operation& operation) {
  if (operation.state() < OperationState::done) after.push_back(operation);
}

void wait_for_users(std::vector<Operation>& after, const Placement& placement) {
  if (placement.load) wait_also_for(after, *placement.load);
  for (const Operation& reader : placement.readers) wait_also_for(after, reader);
}

}  // namespace

Store::Store(const Blueprint& blueprint, const Venue& venue)
    : blueprint_(blueprint),
      venue_(venue),
      room_(blueprint.plan.budget_bytes),
      scratch_{venue.pool->allocate(blueprint.scratch_share * venue.transfer_streams),
               blueprint.scratch_share},
      ring_memory_(venue.pool->allocate(blueprint.plan.ring_bytes)),
      ring_(blueprint.plan.ring_bytes, blueprint.layout.alignment),
      current_(blueprint.layout.groups.size()) {
  room_ -= scratch_.buffer.bytes() + ring_memory_.bytes();
  for (std::size_t group = 0; group < current_.size(); ++group) {
    if (blueprint.plan.groups[group].resident) allocate(group);
  }
}

PlacementPtr Store::allocate(std::size_t group) {
  auto placement = std::make_shared<Placement>();
  placement->group = group;
  for (const Part& part : blueprint_.layout.groups[group].parts) {
    placement->parts.push_back(venue_.pool->allocate(part.held->bytes()));
  }
  room_ -= footprint(group);
  return current_[group] = std::move(placement);
}

PlacementPtr Store::put_in_ring(std::size_t group, std::uint64_t offset) {
  auto placement = std::make_shared<Placement>();
  placement->group = group;
  placement->in_ring = true;
  placement->parts = {ring_memory_.slice(offset, footprint(group))};

  std::vector<Operation> after;
  ring_.for_each_in(offset, footprint(group), [&](const PlacementPtr& tenant) {
    wait_for_users(after, *tenant);
    count_moved(*tenant);
    if (current_[tenant->group] == tenant) current_[tenant->group] = nullptr;
  });
  start_load(*placement, std::move(after));
  ring_.place(offset, footprint(group), placement);
  return current_[group] = std::move(placement);
}

void Store::start_load(Placement& placement, std::vector<Operation> after) {
  const GroupLayout& group = blueprint_.layout.groups[placement.group];
  const OperationOptions options{.after = std::move(after)};
  std::vector<Operation> loads;
  for (std::size_t i = 0; i < group.parts.size(); ++i) {
    const auto& [held, narrow] = group.parts[i];
    const Buffer& to = placement.parts[i];
    if (to.bytes() == 0) continue;
    loads.push_back(narrow && scratch_.share > 0
                        ? venue_.transfers->load_narrow(narrow, held, scratch_, to, options)
                        : venue_.transfers->load(held, to, options));
  }
  placement.load = loads.size() == 1 ? loads.front() : venue_.scheduler().barrier(loads);
  placement.uncounted_bytes = scratch_.share > 0 ? group.narrow_bytes : group.bytes;
}

void Store::ensure_loading(Placement& placement) {
  if (!placement.load) start_load(placement, {});
}

PlacementPtr Store::prefetch(std::size_t group, std::uint64_t step) {
  const auto offset = ring_.next(footprint(group));
  if (!offset || blueprint_.layout.groups[group].parts.size() > 1) return nullptr;
  bool blocked = false;
  ring_.for_each_in(*offset, footprint(group), [&](const PlacementPtr& tenant) {
    blocked |=
        tenant->holds > 0 || (tenant->wanted_before > step && current_[tenant->group] == tenant);
  });
  return blocked ? nullptr : put_in_ring(group, *offset);
}

PlacementPtr Store::fetch(std::size_t group) {
  const bool has_room = footprint(group) <= room_;
  const bool goes_home = has_room && blueprint_.plan.groups[group].resident;
  if (!goes_home && blueprint_.layout.groups[group].parts.size() == 1) {
    const auto offset = ring_.search(footprint(group),
                                     [](const PlacementPtr& tenant) { return tenant->holds > 0; });
    if (offset) return put_in_ring(group, *offset);
  }
  return has_room ? allocate(group) : nullptr;
}

void Store::note_stream(const std::shared_ptr<backend::Stream>& stream) {
  const auto is_same = [&](const auto& known) {
    return !known.owner_before(stream) && !stream.owner_before(known);
  };
  if (std::ranges::any_of(streams_, is_same)) return;
  std::erase_if(streams_, [](const auto& known) { return known.expired(); });
  streams_.push_back(stream);
}

PlacementPtr Store::evict_for(std::size_t group) {
  // Guests go before residents, and then the one that frees the least.
  const auto rank = [&](const Placement& placement) {
    return std::pair(blueprint_.plan.groups[placement.group].resident, footprint(placement.group));
  };
  PlacementPtr* victim = nullptr;
  std::uint64_t possible = room_;
  for (PlacementPtr& placement : current_) {
    if (!placement || placement->in_ring || placement->holds > 0) continue;
    if (footprint(placement->group) == 0) continue;
    possible += footprint(placement->group);
    if (victim == nullptr || rank(*placement) < rank(**victim)) victim = &placement;
  }
  if (victim == nullptr || possible < footprint(group)) return nullptr;
  count_moved(**victim);
  return std::exchange(*victim, nullptr);
}

Operation Store::retire(const std::vector<PlacementPtr>& placements) const {
  std::vector<Operation> after;
  std::vector<Buffer> memory;
  for (const PlacementPtr& placement : placements) {
    // A load that stands for others, the ring's earlier tenants or its own parts, runs its course.
    if (placement->load && !placement->in_ring && placement->parts.size() == 1) {
      placement->load->cancel();
    }
    wait_for_users(after, *placement);
    for (Buffer& part : std::exchange(placement->parts, {})) memory.push_back(std::move(part));
  }
  for (const auto& known : streams_) {
    if (const auto stream = known.lock()) after.push_back(venue_.scheduler().record(stream));
  }
  return venue_.scheduler().submit([memory = std::move(memory)] {}, {.after = std::move(after)});
}

void Store::freed(std::size_t group) { room_ += footprint(group); }

void Store::forget_load(const PlacementPtr& placement) {
  if (!placement->load || placement->load->state() <= OperationState::done) return;
  placement->uncounted_bytes = 0;
  if (!placement->in_ring) {
    placement->load.reset();
  } else if (current_[placement->group] == placement) {
    current_[placement->group] = nullptr;
  }
}

std::vector<PlacementPtr> Store::clear() {
  std::vector<PlacementPtr> all;
  for (PlacementPtr& placement : current_) {
    if (placement && !placement->in_ring) all.push_back(placement);
    placement = nullptr;
  }
  ring_.for_each_in(0, ring_memory_.bytes(),
                    [&](const PlacementPtr& tenant) { all.push_back(tenant); });
  ring_memory_ = {};
  scratch_ = {};
  return all;
}

void Store::count_moved(Placement& placement) noexcept {
  bytes_moved_ += std::exchange(placement.uncounted_bytes, 0);
}

}  // namespace hoist::residency
