#include "residency/tiers/read_ahead.hpp"

#include <utility>
#include <vector>

namespace hoist::residency {

bool ReadAhead::is_untaken(const Tenant& tenant) const {
  const auto found = untaken_.find(tenant.unit);
  return found != untaken_.end() && found->second == tenant.copy;
}

bool ReadAhead::has_room(std::uint64_t bytes, std::uint64_t now) const {
  const auto offset = ring_.next(bytes);
  if (!offset) return false;
  bool is_wanted = false;
  ring_.for_each_in(*offset, bytes, [&](const Tenant& tenant) {
    is_wanted |= tenant.position >= now && is_untaken(tenant);
  });
  return !is_wanted;
}

void ReadAhead::read(std::size_t unit, const HostCopyPtr& copy, std::uint64_t position,
                     transfer::Engine& transfers) {
  const std::uint64_t offset = *ring_.next(copy->bytes());
  std::vector<HostCopyPtr> earlier;
  ring_.for_each_in(offset, copy->bytes(), [&](const Tenant& tenant) {
    if (is_untaken(tenant)) untaken_.erase(tenant.unit);
    earlier.push_back(tenant.copy);
  });
  copy->fill({block_, block_.get() + offset}, earlier, transfers);
  ring_.place(offset, copy->bytes(), {copy, unit, position});
  untaken_[unit] = copy;
}

HostCopyPtr ReadAhead::take(std::size_t unit) {
  auto entry = untaken_.extract(unit);
  return entry ? std::move(entry.mapped()) : nullptr;
}

}  // namespace hoist::residency
