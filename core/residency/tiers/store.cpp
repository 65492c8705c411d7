#include "residency/tiers/store.hpp"

#include <algorithm>

namespace hoist::residency {

using Kind = Placement::Kind;

Store::Store(const Blueprint& blueprint, const Facilities& facilities, Departures& departures)
    : blueprint_(blueprint),
      facilities_(facilities),
      departures_(departures),
      scratch_bounds_{0, blueprint.scratch_share * facilities.transfer_streams},
      target_{std::vector<std::uint64_t>(blueprint.units.size())},
      level_(facilities.tracer().recorder(), facilities.device().id(), "model", blueprint.name),
      homes_(blueprint.units.size()),
      visits_(blueprint.units.size()) {}

void Store::aim(Target target) {
  target_ = std::move(target);
  is_on_target_ = false;
}

void Store::tidy() {
  Batch batch;
  for (std::size_t unit = 0; unit < homes_.size(); ++unit) {
    if (resident(unit) != target_.resident[unit]) drop(homes_[unit], batch);
  }
  if (ring_.bytes() != target_.ring) drop(ring_, batch);
  if (workspace_.bytes() != target_.workspace) drop(workspace_, batch);
  send_off(std::move(batch));
}

std::optional<Shortage> Store::furnish() {
  bool is_complete = true;
  // Whether there is something to allocate, and nothing of its own is still in the way.
  const auto lacks = [&](std::uint64_t has, std::uint64_t wanted) {
    if (has == wanted) return false;
    const bool is_free = has == 0 && has_room(wanted, target_.bytes);
    is_complete &= is_free;
    return is_free;
  };
  if (lacks(workspace_.bytes(), target_.workspace)) {
    if (auto shortage = open(workspace_, target_.workspace)) return shortage;
  }
  if (lacks(ring_.bytes(), target_.ring)) {
    if (auto shortage = open(ring_, target_.ring)) return shortage;
  }
  // Homes must not take the room that an arena is waiting for.
  if (!is_complete && leaving_bytes() > 0) return std::nullopt;
  for (std::size_t unit = 0; unit < homes_.size(); ++unit) {
    const std::uint64_t wanted = target_.resident[unit];
    if (!lacks(resident(unit), wanted)) continue;
    auto home = std::make_shared<Placement>(
        Placement{Kind::home, blueprint_.units[unit].between(0, wanted), unit});
    if (auto shortage = allocate({&home, 1})) return shortage;
    homes_[unit] = std::move(home);
  }
  is_on_target_ = is_complete;
  return std::nullopt;
}

void Store::shrink_to(const std::vector<std::uint64_t>& resident_bytes) {
  Batch batch;
  for (std::size_t unit = 0; unit < homes_.size(); ++unit) {
    if (resident_bytes[unit] < resident(unit)) drop(homes_[unit], batch);
    target_.resident[unit] = resident(unit);
  }
  send_off(std::move(batch));
  target_.ring = ring_.bytes();
  target_.workspace = workspace_.bytes();
  target_.bytes = 0;
  is_on_target_ = true;
}

void Store::drop_extras(const Patching* kept) {
  if (extras_.empty()) return;
  Batch batch;
  for (PlacementPtr& extra : extras_) {
    if (extra->kind != Kind::factors || extra->contents.get() != kept) drop(extra, batch);
  }
  std::erase(extras_, nullptr);
  send_off(std::move(batch));
}

void Store::drop_fixtures() {
  Batch batch;
  drop(ring_, batch);
  drop(workspace_, batch);
  drop(scratch_, batch);
  send_off(std::move(batch));
  target_.ring = ring_.bytes();
  target_.workspace = workspace_.bytes();
}

std::uint64_t Store::held_bytes() const {
  const auto held = [](const PlacementPtr& placement) {
    return placement && placement->holds > 0 ? placement->bytes() : 0;
  };
  std::uint64_t total = held(scratch_);
  for (const PlacementPtr& home : homes_) total += held(home);
  for (const PlacementPtr& extra : extras_) total += held(extra);
  for (const Arena* arena : {&ring_, &workspace_}) total += arena->is_held() ? arena->bytes() : 0;
  return total;
}

/// All of them or none, each in as few slabs as the device's largest allocation allows.
std::optional<Shortage> Store::allocate(std::span<const PlacementPtr> placements) {
  Shortage shortage;
  for (const PlacementPtr& placement : placements) shortage.bytes += placement->bytes();
  const bool is_allowed = has_room(shortage.bytes, blueprint_.options.memory.value_or(UINT64_MAX));
  if (!is_allowed || shortage.bytes > facilities_.pool->room()) return shortage;

  const std::uint64_t most = facilities_.device().info().max_allocation_bytes;
  std::vector<std::vector<Placement::Slab>> slabs;
  for (const PlacementPtr& placement : placements) {
    slabs.emplace_back();
    for (Bounds rest = placement->bounds; rest.size() > 1;) {
      std::size_t count = 1;
      while (count + 1 < rest.size() && rest[count + 1] - rest.front() <= most) ++count;
      std::optional<Buffer> buffer = reserve(rest[count] - rest.front(), shortage.why);
      if (!buffer) return shortage;
      slabs.back().push_back({rest.front(), std::move(*buffer)});
      rest = rest.subspan(count);
    }
  }
  for (std::size_t i = 0; i < slabs.size(); ++i) placements[i]->slabs = std::move(slabs[i]);
  level_.set(bytes_ += shortage.bytes);
  return std::nullopt;
}

std::optional<Shortage> Store::open(Arena& arena, std::uint64_t bytes) {
  Shortage shortage{bytes};
  std::optional<Buffer> memory = reserve(bytes, shortage.why);
  if (!memory) return shortage;
  arena.open(std::move(*memory), blueprint_.alignment);
  level_.set(bytes_ += bytes);
  return std::nullopt;
}

std::optional<Buffer> Store::reserve(std::uint64_t bytes, memory::Refusal& why) const {
  const bool is_unified =
      facilities_.is_written_in_place() && !facilities_.device().info().host_addressable;
  return facilities_.pool->try_allocate(
      bytes, is_unified ? backend::Memory::Kind::unified : backend::Memory::Kind::device, &why);
}

void Store::drop(PlacementPtr& placement, Batch& batch) {
  if (!placement || placement->holds > 0) return;
  // Whatever a cancelled load was waiting for is waited for here too.
  if (placement->may_cancel) {
    for (const Operation& load : placement->loads) load.cancel();
  }
  placement->append_users_to(batch.after);
  count_moved(*placement);
  for (Placement::Slab& slab : std::exchange(placement->slabs, {})) {
    batch.memory.push_back(std::move(slab.buffer));
  }
  level_.set(bytes_ -= placement->bytes());
  placement = nullptr;
}

void Store::drop(Arena& arena, Batch& batch) {
  if (arena.bytes() == 0 || arena.is_held()) return;
  level_.set(bytes_ -= arena.bytes());
  batch.memory.push_back(arena.close(batch.after));
}

void Store::send_off(Batch batch) {
  if (batch.memory.empty()) return;
  append_readers_to(batch.after);
  std::vector<const void*> readers;
  readers.reserve(streams_.size());
  for (const auto& known : streams_) readers.push_back(known.lock().get());
  departures_.add(this, std::move(batch.memory), std::move(batch.after), std::move(readers));
}

void Store::note_stream(const StreamPtr& stream) {
  const auto is_same = [&](const auto& known) {
    return !known.owner_before(stream) && !stream.owner_before(known);
  };
  if (std::ranges::any_of(streams_, is_same)) return;
  std::erase_if(streams_, [](const auto& known) { return known.expired(); });
  streams_.push_back(stream);
}

void Store::append_readers_to(std::vector<Operation>& after) const {
  for (const auto& known : streams_) {
    if (const auto stream = known.lock()) after.push_back(facilities_.scheduler().record(stream));
  }
}

bool Store::is_read_by(const void* stream) const {
  return stream != nullptr && std::ranges::any_of(streams_, [&](const auto& known) {
           return known.lock().get() == stream;
         });
}

}  // namespace hoist::residency
