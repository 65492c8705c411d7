// How much memory Hoist takes.
#include <fmt/core.h>

#include <algorithm>

#include "policy/rules.hpp"

namespace hoist {
namespace {

std::uint64_t share_of(std::uint64_t bytes, double share) {
  return share >= 1 ? bytes : static_cast<std::uint64_t>(share * static_cast<double>(bytes));
}

void choose_budget(MemoryChoice& choice, const policy::Traits& traits, std::uint64_t free,
                   std::uint64_t asked_for) {
  choice.reasons.push_back(fmt::format("{} are left to the driver and the desktop: {}",
                                       format_size(choice.driver_reserve_bytes),
                                       traits.driver_reserve.why()));
  const std::uint64_t usual = traits.working_memory.value;
  choice.reasons.push_back(
      fmt::format("{} are kept for activations: {}", format_size(choice.working_memory_bytes),
                  asked_for > usual ? "the caller asks for that" : traits.working_memory.why()));

  const std::uint64_t most = share_of(free, traits.most_reserved_share.value);
  const std::uint64_t for_driver = std::min(choice.driver_reserve_bytes, most);
  const std::uint64_t for_work = std::min(usual, most - for_driver);
  // The defaults shrink on a small device, but what the caller needs does not.
  choice.budget_bytes = free - for_driver;
  choice.budget_bytes -= std::min(choice.budget_bytes, std::max(for_work, asked_for));
  const bool is_small = for_driver < choice.driver_reserve_bytes || for_work < usual;
  choice.reasons.push_back(fmt::format(
      "the budget is the free {} less those{}", format_size(free),
      is_small
          ? fmt::format(", whose defaults take {} of it at most", traits.most_reserved_share.value)
          : ""));
}

}  // namespace

MemoryChoice Policy::memory(const DeviceProfile& device, const MemoryRequest& request) const {
  const policy::Traits traits = tables_->traits_in({.device = device, .system = request.system});
  MemoryChoice choice{
      .driver_reserve_bytes = traits.driver_reserve.value,
      .working_memory_bytes = std::max(traits.working_memory.value, request.working_memory),
      .most_resident_bytes = traits.most_resident.value,
      .transfer_streams = traits.transfer_streams.value,
      .free_figure_lifetime = traits.free_figure_lifetime.value};
  Reasons& reasons = choice.reasons;

  if (request.budget) {
    choice.budget_bytes = *request.budget;
    choice.driver_reserve_bytes = choice.working_memory_bytes = 0;
    reasons.emplace_back("the budget is explicit, so nothing is subtracted from it");
  } else {
    choose_budget(choice, traits, device.free_bytes, request.working_memory);
  }

  if (device.shares_host_memory || device.mode == Mode::shared ||
      tables_->backend_named(device.backend) == "cpu") {
    reasons.emplace_back("nothing is pinned, since the device shares the host's memory");
  } else {
    choice.pinned_bytes =
        std::min(share_of(request.ram_bytes, traits.pinned_share.value), traits.most_pinned.value);
    reasons.push_back(fmt::format("{} of the {} of RAM may be pinned, and {} at most: {}",
                                  traits.pinned_share.value, format_size(request.ram_bytes),
                                  format_size(traits.most_pinned.value),
                                  traits.pinned_share.why()));
  }
  if (choice.most_resident_bytes) {
    reasons.push_back(fmt::format("at most {} of a model are resident: {}",
                                  format_size(*choice.most_resident_bytes),
                                  traits.most_resident.why()));
  }
  reasons.push_back(fmt::format("{} streams move weights: {}", choice.transfer_streams,
                                traits.transfer_streams.why()));
  reasons.push_back(fmt::format("the driver's figure of free memory is reused for {}: {}",
                                format_duration(choice.free_figure_lifetime),
                                traits.free_figure_lifetime.why()));
  return choice;
}

}  // namespace hoist
