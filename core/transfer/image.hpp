#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hoist/cast.hpp"
#include "hoist/checkpoint.hpp"

namespace hoist::transfer {

/// One tensor's place in an image.
struct Segment {
  const TensorInfo* tensor;
  DType dtype;  ///< in the image; cast to if it is not as stored
  std::uint64_t offset;
  std::uint64_t bytes;
};

/// Tensors of a checkpoint laid out in one run of bytes, so that many small ones move as one.
class Image {
 public:
  /// Every segment starts at a multiple of `alignment`, which must suit every element type.
  Image(Checkpoint checkpoint, std::uint64_t alignment)
      : checkpoint_(std::move(checkpoint)), alignment_(alignment) {}

  static std::uint64_t bytes_as(const TensorInfo& tensor, DType dtype) noexcept;
  /// Where the next tensor would start.
  [[nodiscard]] std::uint64_t next_offset() const noexcept;
  void append(const TensorInfo& tensor, DType dtype);

  [[nodiscard]] const Checkpoint& checkpoint() const noexcept { return checkpoint_; }
  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::span<const Segment> segments() const noexcept { return segments_; }
  /// The segments that reach into a range.
  [[nodiscard]] std::span<const Segment> within(std::uint64_t offset, std::uint64_t bytes) const;

  /// Reads and casts a range that starts and ends between elements. Padding is left as it was.
  void fill(std::uint64_t offset, std::span<std::byte> into, Simd simd) const;

 private:
  void read_cast(const Segment& segment, std::uint64_t offset, std::span<std::byte> into,
                 Simd simd) const;

  Checkpoint checkpoint_;
  std::uint64_t alignment_;
  std::uint64_t bytes_ = 0;
  std::vector<Segment> segments_;
};

}  // namespace hoist::transfer
