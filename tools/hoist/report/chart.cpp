#include "chart.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hoist::cli {
namespace {

constexpr auto chart_width = static_cast<double>(chart_columns);

Html canvas(const Html& shapes, std::string_view colour) {
  return Html(R"(<svg class="{}" viewBox="0 0 {} 100" preserveAspectRatio="none">{}</svg>)", colour,
              chart_columns, shapes);
}

/// 1, 2 or 5 times a power of ten, so that the length holds about six.
double tick_step(double length) {
  const double power = std::pow(10, std::floor(std::log10(length / 8)));
  for (const double factor : {1, 2, 5}) {
    if (length / (factor * power) <= 8) return factor * power;
  }
  return 10 * power;
}

}  // namespace

double Window::place_of(Seconds time) const {
  return end > start ? std::clamp((time - start) / length(), 0.0, 1.0) : 0;
}

std::vector<double> coverage_of(std::span<const Box> boxes) {
  std::vector<double> filled(chart_columns);
  double reached = 0;
  for (const Box& box : boxes) {
    const double left = std::max(box.left * chart_width, reached);
    const double right = std::min(box.right, 1.0) * chart_width;
    if (right <= left) continue;
    reached = right;
    for (auto column = static_cast<std::size_t>(left); static_cast<double>(column) < right;
         ++column) {
      const auto edge = static_cast<double>(column);
      filled[column] += box.height * (std::min(right, edge + 1) - std::max(left, edge));
    }
  }
  return filled;
}

Html draw_area(std::span<const double> heights, std::string_view colour) {
  Html steps;
  long top = 100;
  for (std::size_t column = 0; column < heights.size(); ++column) {
    const long next = 100 - std::lround(100 * heights[column]);
    if (std::exchange(top, next) != next) steps += Html("H{}V{}", column, next);
  }
  return canvas(Html(R"(<path d="M0 100{}H{}V100Z"/>)", steps, chart_columns), colour);
}

Html draw_boxes(std::span<const Box> boxes, std::string_view colour,
                const std::function<Caption(std::size_t box)>& caption_of) {
  if (boxes.size() > most_boxes) return draw_area(coverage_of(boxes), colour);
  Html shapes;
  Html labels;
  double labelled_until = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const auto [left, right, height] = boxes[i];
    const auto [label, tip] = caption_of(i);
    const double width = right - left;
    const double gap = std::min(width * chart_width / 10, 0.5);  // which sets neighbours apart
    shapes +=
        Html(R"(<rect x="{:.2f}" width="{:.2f}" y="{:.0f}" height="100"><title>{}</title></rect>)",
             left * chart_width, width * chart_width - gap, 100 - 100 * height, tip);
    if (label.empty() || width < 0.03 || left + width / 10 < labelled_until) continue;
    labelled_until = right;
    labels += Html(R"(<span style="left:{:.2f}%;width:{:.2f}%">{}</span>)", 100 * left, 100 * width,
                   label);
  }
  return canvas(shapes, colour) += labels;
}

Html draw_lane(std::string_view name, const Html& layers, const Html& figure, bool is_tall) {
  return Html(R"(<div class="row"><div class="name">{}</div><div class="lane{}">{}</div>)"
              R"(<div class="figure">{}</div></div>)"
              "\n",
              name, is_tall ? " tall" : "", layers, figure);
}

Html draw_axis(const Window& window) {
  if (window.length() <= Seconds{}) return {};
  const double step = tick_step(window.length().count());
  const auto [scale, unit] = step >= 0.5    ? std::pair(1.0, "s")
                             : step >= 5e-4 ? std::pair(1e3, "ms")
                                            : std::pair(1e6, "µs");
  Html ticks;
  for (double tick = std::ceil(window.start.count() / step); tick * step <= window.end.count();
       ++tick) {
    ticks += Html(R"(<span style="left:{:.2f}%">{:g} {}</span>)",
                  100 * window.place_of(Seconds(tick * step)), tick * step * scale, unit);
  }
  return Html(R"(<div class="row"><div></div><div class="axis">{}</div></div>)", ticks);
}

Html draw_parts(std::span<const Part> parts) {
  double total = 0;
  for (const Part& part : parts) total += part.size;
  Html bar;
  Html legend;
  for (const auto& [name, colour, size, figure] : parts) {
    if (size <= 0) continue;
    bar += Html(R"(<i class="{}" style="width:{:.2f}%"></i>)", colour, 100 * size / total);
    legend += Html(R"(<li><i class="{}"></i>{} <b>{}</b></li>)", colour, name, figure);
  }
  return Html(R"(<div class="parts">{}</div><ul class="legend">{}</ul>)", bar, legend);
}

std::string format_share(double share) {
  return share > 0 && share < 0.005 ? "<1%" : fmt::format("{:.0f}%", 100 * share);
}

}  // namespace hoist::cli
