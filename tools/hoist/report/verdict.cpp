#include <algorithm>

#include "sections.hpp"

namespace hoist::cli {

std::string_view waiting_words(StallCause cause) {
  switch (cause) {
    case StallCause::link: return "Waiting for the link";
    case StallCause::disk: return "Waiting for the disk";
    case StallCause::conversion: return "Waiting for conversion";
    case StallCause::no_room: return "Waiting for room";
    case StallCause::unforeseen: return "Waiting, unforeseen";
    case StallCause::queue: break;
  }
  return "Waiting in a queue";
}

Html draw_verdict(const Verdict& verdict) {
  std::vector<Part> parts;
  const auto add = [&](std::string_view name, std::string_view colour, Seconds time) {
    const double share = time / (verdict.end - verdict.start);
    if (share >= 0.005) parts.push_back({std::string(name), colour, share, format_share(share)});
  };
  add("Computing", "compute", verdict.computing);
  for (std::size_t i = 0; i < stall_causes.size(); ++i) {
    add(waiting_words(stall_causes[i]), name_of(stall_causes[i]), verdict.stalled_by[i]);
  }
  add("Idle", "spare", verdict.idle);

  Html advice;
  for (const std::string& item : verdict.advice) advice += Html("<li>{}</li>", item);

  const bool is_well = verdict.bound_by == Bottleneck::compute && verdict.idle <= verdict.computing;
  const std::string_view summary = verdict.summary;
  const std::string_view headline = summary.substr(0, summary.find(". "));
  return Html(R"(<section class="verdict {}"><div><h2>{}</h2>{}<p>{}</p></div>)"
              "<div><h3>What would help</h3><ol>{}</ol></div></section>\n",
              is_well ? "well" : "ill", headline, draw_parts(parts),
              summary.substr(std::min(headline.size() + 2, summary.size())), advice);
}

}  // namespace hoist::cli
