// The geometry of strided copies. All is in elements unless it says otherwise.
#pragma once

#include <boost/container/small_vector.hpp>

#include <cstddef>
#include <cstdint>

#include "hoist/view.hpp"

namespace hoist::transfer {

Strides dense_strides(const Shape& shape);

/// Reorders the dimensions so that `leading` is walked as its memory lies. `following` has the same
/// shape.
void walk_in_order_of(Strides& leading, Strides& following, Shape& shape);

/// False if two indices may name one element.
bool is_one_to_one(const Shape& shape, const Strides& strides);

/// Whether a one-to-one pattern meets itself when shifted by `distance` bytes.
bool meets_itself(const Shape& shape, const Strides& strides, std::uint64_t element_bytes,
                  std::uint64_t distance);

/// Pairs the elements of two patterns of one shape, in row-major order, as rows that are as long
/// and as many as both allow.
class Walk {
 public:
  struct Rows {
    std::uint64_t to = 0;  ///< where the first starts
    std::uint64_t from = 0;
    std::uint64_t length = 0;
    std::uint64_t count = 1;
    std::uint64_t to_pitch = 0;
    std::uint64_t from_pitch = 0;
  };

  Walk(const Shape& shape, const Strides& to, const Strides& from);

  [[nodiscard]] bool is_one_row() const noexcept { return axes_.size() == 1; }
  [[nodiscard]] std::uint64_t row_length() const noexcept { return axes_.front().extent; }
  /// The rows that start with element `first`, and have at most `most` elements.
  [[nodiscard]] Rows rows_at(std::uint64_t first, std::uint64_t most) const noexcept;

 private:
  struct Axis {
    std::uint64_t extent;
    std::uint64_t to;
    std::uint64_t from;
  };

  /// Innermost first. The first is contiguous in both, if only by having one element.
  boost::container::small_vector<Axis, 2> axes_{{1, 1, 1}};
};

}  // namespace hoist::transfer
