#include "transfer/image.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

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
  append({.tensor = &tensor, .dtype = dtype, .bytes = bytes_as(tensor, dtype)});
}

void Image::append(Segment segment) {
  const bool as_stored = segment.source == nullptr && !segment.recipe &&
                         segment.tensor != nullptr && segment.dtype == segment.tensor->dtype;
  if (as_stored) segment.source = checkpoint_.address_of(*segment.tensor);
  segment.offset = segment.bytes > 0 ? next_offset() : bytes_;
  if (segment.bytes > 0) {
    only_reads_ &= as_stored && segment.source == nullptr;
    converts_ |= !as_stored && segment.source == nullptr;
    if (segment.source != nullptr) mirror(segment);
  }
  bytes_ = segment.offset + segment.bytes;
  segments_.push_back(std::move(segment));
}

void Image::mirror(const Segment& segment) {
  if (!mirrors_.empty()) {
    Mirror& last = mirrors_.back();
    const std::uint64_t distance = segment.offset - last.offset;
    if (last.offset + last.bytes.size() == bytes_ &&
        reinterpret_cast<std::uintptr_t>(last.bytes.data()) + distance ==
            reinterpret_cast<std::uintptr_t>(segment.source)) {
      last.has_gaps |= segment.offset > bytes_;
      last.bytes = {last.bytes.data(), distance + segment.bytes};
      return;
    }
  }
  mirrors_.push_back({segment.offset, {segment.source, segment.bytes}});
}

std::span<const Segment> Image::within(std::uint64_t offset, std::uint64_t bytes) const {
  const auto first = std::ranges::partition_point(
      segments_, [&](const Segment& segment) { return segment.offset + segment.bytes <= offset; });
  const auto last = std::partition_point(first, segments_.end(), [&](const Segment& segment) {
    return segment.offset < offset + bytes;
  });
  return {first, last};
}

void Image::fill(std::uint64_t offset, std::span<std::byte> into, Simd simd,
                 Caching caching) const {
  for (const Segment& segment : within(offset, into.size())) {
    const std::uint64_t begin = std::max(offset, segment.offset);
    const std::uint64_t end = std::min(offset + into.size(), segment.offset + segment.bytes);
    if (begin >= end) continue;
    const std::span<std::byte> part = into.subspan(begin - offset, end - begin);
    const std::uint64_t skipped = begin - segment.offset;
    if (segment.source != nullptr) {
      std::memcpy(part.data(), segment.source + skipped, part.size());
    } else if (segment.recipe) {
      segment.recipe->fill(skipped, part);
    } else if (segment.dtype == segment.tensor->dtype) {
      checkpoint_.read(*segment.tensor, skipped, part, caching);
    } else {
      read_cast(segment, skipped, part, simd, caching);
    }
  }
}

void Image::read_cast(const Segment& segment, std::uint64_t offset, std::span<std::byte> into,
                      Simd simd, Caching caching) const {
  const TensorInfo& tensor = *segment.tensor;
  const std::size_t from_size = bits_of(tensor.dtype) / 8;
  const std::size_t to_size = bits_of(segment.dtype) / 8;
  const std::size_t count = into.size() / to_size;
  const std::uint64_t first = offset / to_size * from_size;
  const CastOptions options{.threads = 1, .simd = simd, .bypass_cache = true};
  if (const std::byte* stored = checkpoint_.address_of(tensor)) {
    return cast(stored + first, tensor.dtype, into.data(), segment.dtype, count, options);
  }

  // The stored form passes through a block small enough to stay in the processor's cache, unless
  // every read goes to the disk.
  const std::size_t room = caching == Caching::keep ? 120 * kib : mib;
  const std::size_t step = std::min(count, room / from_size);
  const auto block = std::make_unique_for_overwrite<std::byte[]>(step * from_size);
  for (std::size_t done = 0; done < count; done += step) {
    const std::size_t now = std::min(step, count - done);
    checkpoint_.read(tensor, first + done * from_size, {block.get(), now * from_size}, caching);
    cast(block.get(), tensor.dtype, into.data() + done * to_size, segment.dtype, now, options);
  }
}

}  // namespace hoist::transfer
