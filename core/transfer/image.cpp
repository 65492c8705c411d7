#include "transfer/image.hpp"

#include <algorithm>
#include <memory>

#include "hoist/units.hpp"

namespace hoist::transfer {

std::uint64_t Image::bytes_as(const TensorInfo& tensor, DType dtype) noexcept {
  if (dtype == tensor.dtype) return tensor.bytes;
  return tensor.bytes / (bits_of(tensor.dtype) / 8) * (bits_of(dtype) / 8);
}

std::uint64_t Image::next_offset() const noexcept {
  return (bytes_ + alignment_ - 1) / alignment_ * alignment_;
}

void Image::append(const TensorInfo& tensor, DType dtype) {
  const std::uint64_t bytes = bytes_as(tensor, dtype);
  segments_.push_back({&tensor, dtype, bytes > 0 ? next_offset() : bytes_, bytes});
  bytes_ = segments_.back().offset + bytes;
}

std::span<const Segment> Image::within(std::uint64_t offset, std::uint64_t bytes) const {
  const auto first = std::ranges::partition_point(
      segments_, [&](const Segment& segment) { return segment.offset + segment.bytes <= offset; });
  const auto last = std::partition_point(first, segments_.end(), [&](const Segment& segment) {
    return segment.offset < offset + bytes;
  });
  return {first, last};
}

void Image::fill(std::uint64_t offset, std::span<std::byte> into, Simd simd) const {
  for (const Segment& segment : within(offset, into.size())) {
    const std::uint64_t begin = std::max(offset, segment.offset);
    const std::uint64_t end = std::min(offset + into.size(), segment.offset + segment.bytes);
    const std::span<std::byte> part = into.subspan(begin - offset, end - begin);
    if (segment.dtype == segment.tensor->dtype) {
      checkpoint_.read(*segment.tensor, begin - segment.offset, part);
    } else {
      read_cast(segment, begin - segment.offset, part, simd);
    }
  }
}

// The stored form passes through a block small enough to stay in the processor's cache.
void Image::read_cast(const Segment& segment, std::uint64_t offset, std::span<std::byte> into,
                      Simd simd) const {
  const std::size_t from_size = bits_of(segment.tensor->dtype) / 8;
  const std::size_t to_size = bits_of(segment.dtype) / 8;
  const std::size_t count = into.size() / to_size;
  const std::size_t step = std::min<std::size_t>(count, 120 * kib / from_size);
  const auto block = std::make_unique_for_overwrite<std::byte[]>(step * from_size);
  for (std::size_t done = 0; done < count; done += step) {
    const std::size_t now = std::min(step, count - done);
    checkpoint_.read(*segment.tensor, (offset / to_size + done) * from_size,
                     {block.get(), now * from_size});
    cast(block.get(), segment.tensor->dtype, into.data() + done * to_size, segment.dtype, now,
         {.threads = 1, .simd = simd, .bypass_cache = true});
  }
}

}  // namespace hoist::transfer
