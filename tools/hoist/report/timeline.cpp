#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "sections.hpp"

namespace hoist::cli {
namespace {

Caption caption_of(const Trace& trace, const Trace::Span& span) {
  std::string tip = span.name.empty() ? "" : span.name + ": ";
  if (span.bytes > 0) tip += format_size(span.bytes) + " in ";
  tip += fmt::format("{}, on {}", format_duration(span.duration), trace.tracks[span.track].name);
  return {span.name, tip};
}

Caption caption_of(const Trace& /*trace*/, const Trace::Stall& stall) {
  return {stall.group,
          fmt::format("{}: came {} late", stall.group, format_duration(stall.duration))};
}

/// Draws the lanes of one device.
struct Lanes {
  /// Nothing if no event is wanted. The figure is the share of the time that they take.
  template <class Event, class Wanted>
  void add(std::string_view name, std::string_view colour, const std::vector<Event>& events,
           Wanted is_wanted) {
    std::vector<Box> boxes;
    std::vector<const Event*> shown;
    for (const Event& event : events) {
      const Box box{window.place_of(event.start), window.place_of(event.start + event.duration)};
      if (box.left == box.right || !is_wanted(event)) continue;
      if (trace.tracks[event.track].device != device) continue;
      boxes.push_back(box);
      shown.push_back(&event);
    }
    const std::vector<double> columns = coverage_of(boxes);
    const double share = std::reduce(columns.begin(), columns.end()) / chart_columns;
    constexpr double visible = 0.001;
    if (share < visible) return;
    const auto caption = [&](std::size_t box) { return caption_of(trace, *shown[box]); };
    html += draw_lane(name, draw_boxes(boxes, colour, caption), Html("{}", format_share(share)));
  }

  void add(std::string_view name, Activity activity) {
    add(name, name_of(activity), trace.spans,
        [&](const Trace::Span& span) { return span.activity == activity; });
  }

  void add(StallCause cause) {
    add(waiting_words(cause), name_of(cause), trace.stalls,
        [&](const Trace::Stall& stall) { return stall.cause == cause; });
  }

  const Trace& trace;
  Window window;
  std::string_view device;
  Html html{};
};

/// A pass lasts from one end of the last group to the next.
std::optional<Window> typical_pass(const Trace& trace) {
  const auto is_lease = [](const Trace::Span& span) {
    return span.activity == Activity::compute && !span.model.empty() && !span.resumes;
  };
  const auto last = std::find_if(trace.spans.rbegin(), trace.spans.rend(), is_lease);
  if (last == trace.spans.rend()) return std::nullopt;
  std::vector<Window> passes;
  std::optional<Seconds> start;
  for (const Trace::Span& span : trace.spans) {
    if (!is_lease(span) || span.track != last->track || span.name != last->name) continue;
    const Seconds end = span.start + span.duration;
    if (start) passes.push_back({*start, end});
    start = end;
  }
  if (passes.empty()) return std::nullopt;
  std::ranges::sort(passes, {}, &Window::length);
  return passes[(passes.size() - 1) / 2];
}

}  // namespace

Html draw_timeline(const Trace& trace, const Window& window) {
  Html html;
  std::string_view previous;
  for (const Trace::Track& track : trace.tracks) {
    if (std::exchange(previous, track.device) == track.device) continue;
    Lanes lanes{trace, window, track.device};
    lanes.add("Computing", Activity::compute);
    for (const StallCause cause : stall_causes) lanes.add(cause);
    lanes.add("Copying", Activity::copy);
    lanes.add("Converting", Activity::convert);
    lanes.add("Reading the file", Activity::read);
    lanes.add("Writing a file", Activity::write);
    if (!lanes.html.empty()) html += Html("<h3>{}</h3>{}", track.device, lanes.html);
  }
  return html;
}

Html draw_typical_pass(const Trace& trace) {
  const std::optional<Window> pass = typical_pass(trace);
  if (!pass) return {};
  return Html(R"(<section id="pass"><h2>A typical pass <small>from {} into the run</small></h2>)"
              "{}{}</section>\n",
              format_duration(pass->start), draw_timeline(trace, *pass),
              draw_axis({Seconds{}, pass->length()}));
}

}  // namespace hoist::cli
