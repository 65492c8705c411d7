#include <algorithm>
#include <utility>

#include "sections.hpp"

namespace hoist::cli {
namespace {

/// The most that a counter reaches in each column.
std::vector<double> peaks_of(const Trace::Counter& counter, const Window& window) {
  const auto column_of = [&](Seconds time) {
    return std::min(static_cast<std::size_t>(window.place_of(time) * chart_columns),
                    chart_columns - 1);
  };
  std::vector<double> peaks(chart_columns);
  const auto& samples = counter.samples;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Seconds until = i + 1 < samples.size() ? samples[i + 1].time : window.end;
    if (until <= window.start) continue;
    for (std::size_t column = column_of(samples[i].time); column <= column_of(until); ++column) {
      peaks[column] = std::max(peaks[column], static_cast<double>(samples[i].bytes));
    }
  }
  return peaks;
}

const Trace::Counter* find_counter(const Trace& trace, std::string_view device,
                                   std::string_view name) {
  const auto found = std::ranges::find_if(trace.counters, [&](const Trace::Counter& counter) {
    return counter.device == device && counter.name == name && !counter.samples.empty();
  });
  return found != trace.counters.end() ? &*found : nullptr;
}

/// Nothing if it stays at zero. A budget far above it would flatten it, so that is only stated.
Html draw_counter(std::string_view name, const Trace::Counter* counter,
                  const Trace::Counter* budget, const Window& window) {
  if (counter == nullptr) return {};
  std::vector<double> heights = peaks_of(*counter, window);
  const double peak = std::ranges::max(heights);
  if (peak == 0) return {};
  const std::uint64_t limit = budget != nullptr ? budget->samples.back().bytes : 0;
  const bool draws_limit = limit > 0 && static_cast<double>(limit) <= 4 * peak;
  const double top = 1.15 * std::max(peak, draws_limit ? static_cast<double>(limit) : 0);
  for (double& height : heights) height /= top;

  Html layers = draw_area(heights, "memory");
  if (draws_limit)
    layers += Html(R"(<hr style="bottom:{:.1f}%">)", 100 * static_cast<double>(limit) / top);
  Html figure("{}", format_size(static_cast<std::uint64_t>(peak)));
  if (budget != nullptr) figure += Html("<small>of {}</small>", format_size(limit));
  return draw_lane(name, layers, figure, true);
}

}  // namespace

Html draw_memory(const Trace& trace, const Window& window) {
  Html lanes;
  const auto add = [&](std::string_view device, std::string_view name) {
    lanes +=
        draw_counter(fmt::format("{}, {}", device, name), find_counter(trace, device, name),
                     name == "reserved" ? find_counter(trace, device, "budget") : nullptr, window);
  };
  for (const Trace::Counter& counter : trace.counters) {
    if (counter.name == "reserved" && counter.device != "host") add(counter.device, counter.name);
  }
  for (const char* name : {"reserved", "pinned"}) add("host", name);
  if (lanes.empty()) return {};
  return Html("<h3>Memory <small>with its peak; a dashed line is a budget</small></h3>{}", lanes);
}

}  // namespace hoist::cli
