#include "page.hpp"

#include <algorithm>

#include "sections.hpp"

namespace hoist::cli {
namespace {

Html draw_header(const Story& story) {
  Html devices;
  for (const auto& [device, plan] : story.shares) {
    devices += Html("<li>{}, {}{}</li>", device.id, device.name,
                    device.simulated ? Html("<mark>simulated</mark>") : Html());
  }
  Html caveats;
  for (const std::string& caveat : story.caveats)
    caveats += Html(R"(<p class="caveat">{}</p>)", caveat);
  return Html("<header><h1>{}</h1><ul>{}</ul></header>\n{}", story.model, devices, caveats);
}

Html draw_tile(std::string_view name, const std::string& figure, const std::string& detail) {
  return Html("<div><dt>{}</dt><dd>{}<small>{}</small></dd></div>", name, figure, detail);
}

Html draw_tiles(const Story& story) {
  Html tiles;
  if (story.passes.size() > 1) {
    std::vector<Seconds> later(story.passes.begin() + 1, story.passes.end());
    std::ranges::sort(later);
    tiles += draw_tile("A pass", format_duration(later[(later.size() - 1) / 2]),
                       fmt::format("median of {} after the first", later.size()));
  }
  if (!story.passes.empty()) {
    tiles += draw_tile("The first pass", format_duration(story.passes[0]), "with loading");
  }
  if (story.shares.size() == 1) {
    const Plan& plan = story.shares[0].plan;
    tiles += draw_tile("The bound", format_duration(plan.bound), "no plan beats it in this budget");
    tiles += draw_tile("Kernels", format_duration(plan.compute), "in a pass");
    tiles += draw_tile("Streamed", format_size(plan.streamed_bytes),
                       "in a pass, of " + format_size(plan.model_bytes));
  }
  return Html("<dl>{}</dl>\n", tiles);
}

Html draw_whole_run(const Trace& trace) {
  const Window window{trace.start, trace.end};
  return Html(R"(<section id="run"><h2>{} <small>where a lane is too crowded to show each event, )"
              "its height is the share of the time</small></h2>{}{}{}</section>\n",
              trace.start > Seconds{} ? "The end of the run" : "The whole run",
              draw_timeline(trace, window), draw_memory(trace, window), draw_axis(window));
}

}  // namespace

std::string page_of(const Story& story) {
  Html body = draw_header(story);
  for (const Verdict& verdict : story.verdicts) body += draw_verdict(verdict);
  body += draw_tiles(story);
  body += draw_typical_pass(story.trace);
  body += draw_whole_run(story.trace);
  for (const Share& share : story.shares) body += draw_residents(share);
  return Html(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Hoist: {}</title>
<style>{}</style>
</head>
<body>
{}<footer>Point at a box for its figures. To zoom in, open the file of <code>hoist run --trace</code> in
Perfetto. Written by Hoist {}.</footer>
</body>
</html>
)",
              story.model, style_sheet(), body, HOIST_VERSION)
      .markup();
}

}  // namespace hoist::cli
