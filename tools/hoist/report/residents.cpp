#include <algorithm>

#include "sections.hpp"

namespace hoist::cli {
namespace {

/// The groups from left to right, each as wide as it is large, filled as far as it is resident.
Html draw_groups(const Plan& plan) {
  double total = 0;
  for (const PlannedGroup& group : plan.groups) total += static_cast<double>(group.bytes);
  std::vector<Box> whole;
  std::vector<Box> resident;
  std::vector<const PlannedGroup*> shown;
  for (const PlannedGroup& group : plan.groups) {
    if (group.bytes == 0) continue;
    const auto bytes = static_cast<double>(group.bytes);
    const double left = whole.empty() ? 0 : whole.back().right;
    whole.push_back({left, left + bytes / total});
    resident.push_back(
        {left, whole.back().right, static_cast<double>(group.resident_bytes) / bytes});
    shown.push_back(&group);
  }
  const auto caption = [&](std::size_t box) {
    const auto& [name, bytes, resident_bytes] = *shown[box];
    return Caption{name, fmt::format("{}: {} of {} resident", name, format_size(resident_bytes),
                                     format_size(bytes))};
  };
  const auto unlabelled = [&](std::size_t box) { return Caption{"", caption(box).tip}; };
  return draw_boxes(whole, "streamed", unlabelled) += draw_boxes(resident, "resident", caption);
}

Part part_of(const char* name, std::string_view colour, std::uint64_t bytes) {
  return {name, colour, static_cast<double>(bytes), format_size(bytes)};
}

}  // namespace

Html draw_residents(const Share& share) {
  const Plan& plan = share.plan;
  const std::uint64_t used = plan.resident_bytes + plan.ring_bytes + plan.workspace_bytes;
  const Part budget[] = {
      part_of("Resident", "resident", plan.resident_bytes),
      part_of("Ring, for streamed groups", "streamed", plan.ring_bytes),
      part_of("Workspace", "convert", plan.workspace_bytes),
      part_of("Unused", "spare", plan.budget_bytes - std::min(used, plan.budget_bytes))};
  return Html(R"(<section class="residents"><h2>What is resident on {} )"
              "<small>dark stays; pale is streamed in every pass</small></h2>{}"
              R"(<div class="row"><div class="name">Budget</div><div>{}</div>)"
              R"(<div class="figure">{}</div></div><p>The plan: {}.</p></section>)"
              "\n",
              share.device.id,
              draw_lane("Groups, in order", draw_groups(plan),
                        Html("{}", format_size(plan.model_bytes)), true),
              draw_parts(budget), format_size(plan.budget_bytes), plan.reason);
}

}  // namespace hoist::cli
