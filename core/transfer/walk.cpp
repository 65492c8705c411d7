#include "transfer/walk.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace hoist::transfer {
namespace {

using Dimension = std::pair<std::uint64_t, std::uint64_t>;  // stride, extent

/// Those with several indices, by rising stride.
std::vector<Dimension> sorted_dimensions(const Shape& shape, const Strides& strides) {
  std::vector<Dimension> dimensions;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] > 1) dimensions.emplace_back(strides[i], shape[i]);
  }
  std::ranges::sort(dimensions);
  return dimensions;
}

/// Whether some steps along these dimensions, forth or back, come within an element of `distance`.
/// The inner ones reach less than one stride of the outermost, which leaves it two choices.
bool spans(std::span<const Dimension> dimensions, std::uint64_t element, std::uint64_t distance) {
  if (dimensions.empty()) return distance < element;
  const std::uint64_t stride = dimensions.back().first * element;
  const std::uint64_t extent = dimensions.back().second;
  const auto inner = dimensions.first(dimensions.size() - 1);
  const std::uint64_t steps = distance / stride;
  return (steps < extent && spans(inner, element, distance % stride)) ||
         (steps + 1 < extent && spans(inner, element, stride - distance % stride));
}

}  // namespace

Strides dense_strides(const Shape& shape) {
  Strides strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::uint64_t{1},
                      std::multiplies());
  return strides;
}

void walk_in_order_of(Strides& leading, Strides& following, Shape& shape) {
  // A dimension that only repeats its elements goes outermost.
  const auto rank = [&](std::size_t i) { return leading[i] > 0 ? leading[i] : UINT64_MAX; };
  for (std::size_t next = 1; next < shape.size(); ++next) {
    for (std::size_t i = next; i > 0 && rank(i - 1) < rank(i); --i) {
      for (auto* list : {&leading, &following, &shape}) std::swap((*list)[i - 1], (*list)[i]);
    }
  }
}

bool is_one_to_one(const Shape& shape, const Strides& strides) {
  std::uint64_t reach = 0;
  for (const auto& [stride, extent] : sorted_dimensions(shape, strides)) {
    if (stride <= reach) return false;
    reach += stride * (extent - 1);
  }
  return true;
}

bool meets_itself(const Shape& shape, const Strides& strides, std::uint64_t element_bytes,
                  std::uint64_t distance) {
  return spans(sorted_dimensions(shape, strides), element_bytes, distance);
}

Walk::Walk(const Shape& shape, const Strides& to, const Strides& from) {
  for (std::size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    Axis& inner = axes_.back();
    if (to[i] == inner.to * inner.extent && from[i] == inner.from * inner.extent) {
      inner.extent *= shape[i];
    } else {
      axes_.push_back({shape[i], to[i], from[i]});
    }
  }
}

Walk::Rows Walk::rows_at(std::uint64_t first, std::uint64_t most) const noexcept {
  Rows rows;
  std::uint64_t rest = first;
  for (const Axis& axis : axes_) {
    rows.to += rest % axis.extent * axis.to;
    rows.from += rest % axis.extent * axis.from;
    rest /= axis.extent;
  }
  rows.length = std::min(row_length() - first % row_length(), most);
  rows.to_pitch = rows.from_pitch = rows.length;
  if (rows.length == row_length() && !is_one_row()) {
    const Axis& across = axes_[1];
    rows.count = std::min(most / rows.length, across.extent - first / rows.length % across.extent);
    rows.to_pitch = across.to;
    rows.from_pitch = across.from;
  }
  return rows;
}

}  // namespace hoist::transfer
