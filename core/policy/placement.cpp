// Where a model runs, rests and is first loaded to.
#include <fmt/core.h>

#include <optional>
#include <utility>

#include "policy/rules.hpp"

namespace hoist {
namespace {

struct SideAndReason {
  Side side;
  std::string why;
};

SideAndReason where_it_runs(const policy::Traits& traits, const DeviceProfile& device,
                            std::optional<DType> forced) {
  using policy::RunsOn;
  if (traits.runs_on.value == RunsOn::device_if_f16 && forced) {
    return {forced == DType::f16 ? Side::device : Side::host,
            fmt::format("{} is forced, and {}", name_of(*forced), traits.runs_on.why())};
  }
  const auto f16 = policy::computes_in(DType::f16, traits, device);
  if (traits.runs_on.value == RunsOn::device_if_f16 && !f16.value) {
    return {Side::host, fmt::format("the device does not compute in f16, since {}", f16.why())};
  }
  return {traits.runs_on.value == RunsOn::host ? Side::host : Side::device,
          std::string(traits.runs_on.why())};
}

SideAndReason where_it_starts(const policy::Traits& traits, std::uint64_t bytes, std::uint64_t free,
                              std::uint64_t host_free) {
  using policy::FirstLoad;
  if (traits.first_loaded_to.value != FirstLoad::device_if_room) {
    return {traits.first_loaded_to.value == FirstLoad::host ? Side::host : Side::device,
            std::string(traits.first_loaded_to.why())};
  }
  if (bytes <= traits.preload_over.value) {
    return {Side::host, fmt::format("its {} are not over {}, so they move quickly when needed",
                                    format_size(bytes), format_size(traits.preload_over.value))};
  }
  const double headroom = traits.preload_headroom.value;
  const std::string need = headroom == 1
                               ? fmt::format("its {}", format_size(bytes))
                               : fmt::format("{} times its {}", headroom, format_size(bytes));
  if (headroom * static_cast<double>(bytes) > static_cast<double>(free)) {
    return {Side::host, fmt::format("{} do not fit the device's free {}", need, format_size(free))};
  }
  const double share = traits.preload_host_share.value;
  const bool has_more = static_cast<double>(free) > share * static_cast<double>(host_free);
  return {has_more ? Side::device : Side::host,
          fmt::format("{} fit the device's free {}, {} more than {}the host's free {}", need,
                      format_size(free), has_more ? "and that is" : "but that is no",
                      share == 1 ? "" : fmt::format("{} of ", share), format_size(host_free))};
}

}  // namespace

PlacementChoice Policy::placement(const DeviceProfile& device, const ModelProfile& model,
                                  std::uint64_t host_free_bytes) const {
  const policy::Traits traits = tables_->traits_in({.device = device, .role = model.role});
  PlacementChoice choice{.first_loaded_to = Side::host,
                         .results_rest_on = traits.results_rest_on.value};
  const auto decide = [&](Side& side, std::string_view what, const SideAndReason& verdict) {
    side = verdict.side;
    choice.reasons.push_back(fmt::format("it {} the {}: {}", what, name_of(side), verdict.why));
  };

  decide(choice.runs_on, "runs on", where_it_runs(traits, device, tables_->forced));
  if (choice.runs_on == Side::host) {
    choice.results_rest_on = Side::host;
    return choice;
  }
  decide(choice.rests_on, "rests on", {traits.rests_on.value, std::string(traits.rests_on.why())});
  decide(choice.first_loaded_to, "is first loaded to",
         where_it_starts(traits, model.bytes, device.free_bytes, host_free_bytes));
  return choice;
}

}  // namespace hoist
