#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/trace/event.hpp"
#include "hoist/cast.hpp"
#include "hoist/checkpoint.hpp"

namespace hoist::transfer {

/// Makes a segment's bytes on the host. Several threads may call it at once.
class Recipe {
 public:
  virtual ~Recipe() = default;
  /// Makes any range of the segment that starts and ends between elements.
  virtual void fill(std::uint64_t offset, std::span<std::byte> into) const = 0;
};

/// One tensor's place in an image. Its bytes come from `source`, else `recipe`, else `tensor`.
struct Segment {
  const TensorInfo* tensor = nullptr;
  DType dtype = DType::u8;  ///< in the image; `tensor` is cast to it if it is not as stored
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  const std::byte* source = nullptr;  ///< in host memory, and already in `dtype`
  std::shared_ptr<const Recipe> recipe{};
};

/// A range of an image that lies in host memory just as it does in the image, padding included.
struct Mirror {
  std::uint64_t offset = 0;
  std::span<const std::byte> bytes;
  bool has_gaps = false;  ///< padding, which only a pin over it all shows to be readable
};

/// Tensors of a checkpoint laid out in one run of bytes, so that many small ones move as one.
class Image {
 public:
  /// Every segment starts at a multiple of `alignment`, which must suit every element type.
  Image(Checkpoint checkpoint, std::uint64_t alignment, trace::Subject subject = {})
      : checkpoint_(std::move(checkpoint)), alignment_(alignment), subject_(std::move(subject)) {}

  static std::uint64_t bytes_as(const TensorInfo& tensor, DType dtype) noexcept;
  /// Where the next tensor would start.
  [[nodiscard]] std::uint64_t next_offset() const noexcept;
  void append(const TensorInfo& tensor, DType dtype);
  /// Chooses the segment's offset. A tensor that is in memory and needs no cast becomes its source.
  void append(Segment segment);
  /// Keeps what sources point into alive as long as the image, which outlives its loads.
  void keep(std::shared_ptr<const void> owner) { owners_.push_back(std::move(owner)); }

  [[nodiscard]] const Checkpoint& checkpoint() const noexcept { return checkpoint_; }
  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::span<const Segment> segments() const noexcept { return segments_; }
  /// The segments that reach into a range.
  [[nodiscard]] std::span<const Segment> within(std::uint64_t offset, std::uint64_t bytes) const;
  /// The segments with sources, neighbours merged.
  [[nodiscard]] std::span<const Mirror> mirrors() const noexcept { return mirrors_; }
  /// Whether filling it does nothing but read files.
  [[nodiscard]] bool only_reads() const noexcept { return only_reads_; }
  /// What filling it is, in a trace, and what it is for.
  [[nodiscard]] Activity activity() const noexcept {
    return converts_ ? Activity::convert : only_reads_ ? Activity::read : Activity::copy;
  }
  [[nodiscard]] const trace::Subject& subject() const noexcept { return subject_; }

  /// Makes a range that starts and ends between elements. Padding is left as it was.
  void fill(std::uint64_t offset, std::span<std::byte> into, Simd simd,
            Caching caching = Caching::keep) const;

 private:
  void mirror(const Segment& segment);
  void read_cast(const Segment& segment, std::uint64_t offset, std::span<std::byte> into, Simd simd,
                 Caching caching) const;

  Checkpoint checkpoint_;
  std::uint64_t alignment_;
  trace::Subject subject_;
  std::uint64_t bytes_ = 0;
  bool only_reads_ = true;
  bool converts_ = false;
  std::vector<Segment> segments_;
  std::vector<Mirror> mirrors_;
  std::vector<std::shared_ptr<const void>> owners_;
};

}  // namespace hoist::transfer
