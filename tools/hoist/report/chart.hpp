// The parts of a chart. However much they are given, their size is bounded.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/units.hpp"
#include "html.hpp"

namespace hoist::cli {

/// How finely a chart is divided where there is too much to draw each thing.
inline constexpr std::size_t chart_columns = 500;
inline constexpr std::size_t most_boxes = 300;

/// A stretch of a trace's time.
struct Window {
  Seconds start{};
  Seconds end{};

  [[nodiscard]] Seconds length() const { return end - start; }
  /// From 0 at its start to 1 at its end, and no further.
  [[nodiscard]] double place_of(Seconds time) const;
};

/// Lies between 0 and 1 in both directions.
struct Box {
  double left = 0;
  double right = 0;
  double height = 1;
};

struct Caption {
  std::string label;  ///< on the box, if there is room
  std::string tip;    ///< under the pointer
};

/// How much of each column the boxes fill, where those that overlap count once. They must be in
/// the order of their left edges.
std::vector<double> coverage_of(std::span<const Box> boxes);

/// A layer of a lane. `colour` is a class of the style sheet, and heights are from 0 to 1.
Html draw_area(std::span<const double> heights, std::string_view colour);
/// Each box with its caption; or their coverage, if they are more than `most_boxes`.
Html draw_boxes(std::span<const Box> boxes, std::string_view colour,
                const std::function<Caption(std::size_t box)>& caption_of);

/// A row of a chart: its name, its layers, and a figure.
Html draw_lane(std::string_view name, const Html& layers, const Html& figure, bool is_tall = false);
Html draw_axis(const Window& window);

struct Part {
  std::string name;
  std::string_view colour;
  double size = 0;
  std::string figure;
};

/// One bar divided among the parts, with a legend. Empty parts are left out.
Html draw_parts(std::span<const Part> parts);

/// "38%"; "<1%" rather than "0%" for something.
std::string format_share(double share);

}  // namespace hoist::cli
