#include "residency/tiers/arena.hpp"

#include <utility>

namespace hoist::residency {

bool Arena::is_held() const {
  bool held = false;
  ring_.for_each_in(0, bytes(), [&](const PlacementPtr& tenant) { held |= tenant->holds > 0; });
  return held;
}

void Arena::open(Buffer memory, std::uint64_t alignment) {
  memory_ = std::move(memory);
  ring_ = {bytes(), alignment};
}

Buffer Arena::close(std::vector<Operation>& after) {
  ring_.for_each_in(0, bytes(), [&](const PlacementPtr& tenant) { turn_out(*tenant, after); });
  ring_ = {0, 1};
  return std::exchange(memory_, {});
}

bool Arena::lodge(const PlacementPtr& placement) {
  const auto offset = ring_.search(placement->bytes(),
                                   [](const PlacementPtr& tenant) { return tenant->holds > 0; });
  if (offset) lodge_at(*offset, placement);
  return offset.has_value();
}

std::optional<std::uint64_t> Arena::next_free(std::uint64_t bytes, std::uint64_t position,
                                              std::uint64_t latest_lease) const {
  const auto offset = ring_.search(bytes, [&](const PlacementPtr& tenant) {
    return tenant->holds > 0 && tenant->last_lease != latest_lease;
  });
  if (!offset) return std::nullopt;
  bool blocked = false;
  ring_.for_each_in(*offset, bytes, [&](const PlacementPtr& tenant) {
    blocked |= tenant->holds > 0 ||
               (tenant->exists() && (tenant->is_awaited || tenant->wanted_before > position));
  });
  return blocked ? std::nullopt : offset;
}

void Arena::lodge_at(std::uint64_t offset, const PlacementPtr& placement) {
  std::vector<Operation> after;
  ring_.for_each_in(offset, placement->bytes(),
                    [&](const PlacementPtr& tenant) { turn_out(*tenant, after); });
  placement->users.add(after);
  placement->slabs = {{placement->begin(), memory_.slice(offset, placement->bytes())}};
  placement->in_arena = true;
  ring_.place(offset, placement->bytes(), placement);
}

void Arena::turn_out(Placement& tenant, std::vector<Operation>& after) {
  tenant.append_users_to(after);
  tenant.slabs.clear();
  wasted_bytes_ += std::exchange(tenant.uncounted_bytes, 0);
}

}  // namespace hoist::residency
