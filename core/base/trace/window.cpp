#include "base/trace/window.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <vector>

#include "base/trace/idleness.hpp"

namespace hoist::trace {
namespace {

/// A model's leases on one device. Its first pass ends with the last lease of a group that is new.
struct Passes {
  std::map<std::string_view, std::vector<Seconds>> ends;  ///< of each group's leases
  Seconds first_ends{};
  bool has_more = false;

  /// As many as the median group has.
  [[nodiscard]] unsigned after(Seconds time) const {
    std::vector<std::ptrdiff_t> counts;
    counts.reserve(ends.size());
    for (const auto& [group, times] : ends) {
      counts.push_back(std::ranges::count_if(times, [&](Seconds end) { return end > time; }));
    }
    std::ranges::sort(counts);
    return static_cast<unsigned>(counts[counts.size() / 2]);
  }
};

/// Leaves out the first pass, which is taken to last at least until `earliest`.
Window own_window(const Trace& trace, std::string_view device, Seconds earliest) {
  Window window;
  const auto include = [&](const auto& event) {
    if (trace.tracks.at(event.track).device != device) return false;
    window.start = std::min(window.start, event.start);
    window.end = std::max(window.end, event.start + event.duration);
    return true;
  };
  for (const Trace::Stall& stall : trace.stalls) include(stall);
  std::map<std::string_view, Passes> models;
  for (const Trace::Span& span : trace.spans) {
    if (span.activity != Activity::compute || !include(span)) continue;
    if (span.model.empty() || span.resumes) continue;
    Passes& model = models[span.model];
    std::vector<Seconds>& ends = model.ends[span.name];
    model.has_more = !ends.empty();
    ends.push_back(span.start + span.duration);
    if (!model.has_more) model.first_ends = ends.back();
  }

  // In a pipeline, the model with the most passes sets the pace.
  for (const auto& [name, model] : models) {
    const Seconds start = std::max(model.first_ends, earliest);
    const unsigned later = model.after(start);
    if (!model.has_more || later <= window.passes) continue;
    window.passes = later;
    window.start = start;
  }
  return window;
}

}  // namespace

Window steady_window(const Trace& trace, std::string_view device) {
  Seconds all_loaded{};
  for (const std::string_view partner : partners_of(trace, device)) {
    const Window theirs = own_window(trace, partner, {});
    if (theirs.passes > 0) all_loaded = std::max(all_loaded, theirs.start);
  }
  const Window shared = own_window(trace, device, all_loaded);
  return shared.passes > 0 ? shared : own_window(trace, device, {});
}

}  // namespace hoist::trace
