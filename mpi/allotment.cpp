// Sharing a machine's devices out among its ranks.
#include "allotment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <tuple>
#include <utility>

#include "hoist/text.hpp"
#include "state.hpp"

namespace hoist::mpi {
namespace {

struct Claim {
  std::size_t rank;
  std::size_t candidate;
};

/// A launcher may show each rank another GPU as "cuda:0".
std::string identity_of(const DeviceInfo& device) {
  if (!device.uuid.empty()) return device.uuid;
  return device.pci_address.empty() ? device.id : device.pci_address;
}

}  // namespace

std::vector<std::vector<Allotment>> allot(const std::vector<std::vector<std::string>>& candidates) {
  std::map<std::string, std::vector<Claim>> claims;
  for (std::size_t rank = 0; rank < candidates.size(); ++rank) {
    for (std::size_t i = 0; i < candidates[rank].size(); ++i) {
      std::vector<Claim>& others = claims[candidates[rank][i]];
      if (others.empty() || others.back().rank != rank) others.push_back({rank, i});
    }
  }
  // Those that few ranks see go first, since the others can still even things out.
  std::vector<std::vector<Claim>> devices;
  devices.reserve(claims.size());
  for (const auto& [name, claimants] : claims) devices.push_back(claimants);
  std::ranges::sort(devices, {}, [](const std::vector<Claim>& claimants) {
    return std::tuple(claimants.size(), claimants[0].rank, claimants[0].candidate);
  });

  std::vector<std::vector<Allotment>> shares(candidates.size());
  for (const std::vector<Claim>& claimants : devices) {
    const Claim& poorest = *std::ranges::min_element(
        claimants, {}, [&](const Claim& claim) { return shares[claim.rank].size(); });
    shares[poorest.rank].push_back({poorest.candidate});
  }
  std::map<std::string, unsigned> guests;
  for (std::size_t rank = 0; rank < shares.size(); ++rank) {
    const std::vector<std::string>& names = candidates[rank];
    if (!shares[rank].empty() || names.empty()) continue;
    const auto quietest =
        std::ranges::min_element(names, {}, [&](const std::string& name) { return guests[name]; });
    ++guests[*quietest];
    shares[rank].push_back({static_cast<std::size_t>(quietest - names.begin())});
  }
  for (std::size_t rank = 0; rank < shares.size(); ++rank) {
    std::ranges::sort(shares[rank], {}, &Allotment::candidate);
    for (Allotment& one : shares[rank]) one.users += guests[candidates[rank][one.candidate]];
  }
  return shares;
}

void Job::State::restore_budgets() {
  for (const auto& [device, whole, part] : std::exchange(divisions, {})) {
    if (device.memory().budget_bytes == part) device.set_budget(whole);
  }
}

std::vector<Device> Job::share_out(const std::vector<Device>& candidates) const {
  state_->restore_budgets();
  std::string lines;
  for (const Device& device : candidates) {
    lines +=
        fmt::format("{} {}\n", state_->session.machine(), printable(identity_of(device.info())));
  }
  std::vector<std::vector<std::string>> names;
  for (const std::string& given : exchange(lines)) {
    std::vector<std::string>& own = names.emplace_back();
    std::istringstream stream(given);
    for (std::string line; std::getline(stream, line);) own.push_back(line);
  }

  const std::vector<Allotment> share = allot(names)[rank()];
  std::vector<Device> devices;
  devices.reserve(share.size());
  for (const auto [candidate, users] : share) {
    const Device& device = devices.emplace_back(candidates[candidate]);
    if (users == 1) continue;
    const std::uint64_t whole = device.memory().budget_bytes;
    device.set_budget(whole / users);
    state_->divisions.push_back({device, whole, whole / users});
  }
  return devices;
}

}  // namespace hoist::mpi
