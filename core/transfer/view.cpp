#include "hoist/view.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "base/fail.hpp"
#include "hoist/text.hpp"
#include "transfer/stored.hpp"
#include "transfer/walk.hpp"

namespace hoist {
namespace {

/// The bytes from the first element to the end of the last, or the largest number if too many.
std::uint64_t extent_of(DType dtype, const Shape& shape, const Strides& strides) {
  const std::uint64_t dense = bytes_of(dtype, shape);
  if (dense == 0 || block_of(dtype).elements > 1) return dense;
  std::uint64_t elements = 1;
  bool overflows = false;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    std::uint64_t reach = 0;
    overflows |= __builtin_mul_overflow(shape[i] - 1, strides[i], &reach);
    overflows |= __builtin_add_overflow(elements, reach, &elements);
  }
  std::uint64_t bytes = 0;
  overflows |= __builtin_mul_overflow(elements, block_of(dtype).bytes, &bytes);
  return overflows ? UINT64_MAX : bytes;
}

}  // namespace

TensorView::TensorView(const Buffer& buffer, DType dtype, Shape shape, Strides strides) {
  describe(dtype, std::move(shape), std::move(strides), buffer.bytes());
  buffer_ = buffer.slice(0, extent_);
}

TensorView::TensorView(const HostBuffer& buffer, DType dtype, Shape shape, Strides strides)
    : TensorView(buffer.span(), dtype, std::move(shape), std::move(strides)) {
  owner_ = std::make_shared<HostBuffer>(buffer);
}

TensorView::TensorView(const Checkpoint& checkpoint, std::string_view tensor)
    : is_writable_(false) {
  const TensorInfo* found = checkpoint.find(tensor);
  if (found == nullptr) {
    fail(ErrorCode::not_found, "{}: there is no tensor \"{}\"",
         printable(checkpoint.path().string()), printable(tensor));
  }
  describe(found->dtype, found->shape, {}, found->bytes);
  host_ = const_cast<std::byte*>(checkpoint.address_of(*found));
  if (host_ != nullptr) {
    owner_ = std::make_shared<Checkpoint>(checkpoint);
  } else {
    file_ = std::make_shared<transfer::Stored>(checkpoint, *found);
  }
}

TensorView TensorView::in_file(const std::filesystem::path& path, std::uint64_t offset, DType dtype,
                               Shape shape, FileAccess access) {
  constexpr std::uint64_t largest_file = std::numeric_limits<std::int64_t>::max();
  TensorView view;
  view.describe(dtype, std::move(shape), {}, largest_file - std::min(offset, largest_file));
  view.is_writable_ = access == FileAccess::update;
  view.offset_ = offset;
  view.file_ =
      std::make_shared<transfer::Stored>(view.is_writable_ ? File::for_update(path) : File(path));
  if (!view.is_writable_ && offset + view.extent_ > view.file_->size()) {
    fail(ErrorCode::bad_file, "{}: has {} bytes, but {} {} at offset {} ends at {}",
         printable(path.string()), view.file_->size(), name_of(dtype), format_shape(view.shape_),
         offset, offset + view.extent_);
  }
  return view;
}

void TensorView::describe(DType dtype, Shape shape, Strides strides, std::uint64_t room) {
  if (strides.empty()) {
    strides = transfer::dense_strides(shape);
  } else if (strides.size() != shape.size()) {
    fail(ErrorCode::invalid_argument, "the shape {} cannot have the strides {}",
         format_shape(shape), format_shape(strides));
  } else if (block_of(dtype).elements > 1 && strides != transfer::dense_strides(shape)) {
    fail(ErrorCode::invalid_argument, "{} packs its elements into blocks, so it cannot be strided",
         name_of(dtype));
  }
  extent_ = extent_of(dtype, shape, strides);
  if (extent_ > room) {
    fail(ErrorCode::invalid_argument, "{} {} with strides {} runs past the {} bytes that it has",
         name_of(dtype), format_shape(shape), format_shape(strides), room);
  }
  dtype_ = dtype;
  shape_ = std::move(shape);
  strides_ = std::move(strides);
}

void TensorView::require_dimension(std::size_t dimension) const {
  if (dimension < shape_.size()) return;
  fail(ErrorCode::invalid_argument, "the shape {} has no dimension {}", format_shape(shape_),
       dimension);
}

TensorView TensorView::sliced(std::size_t dimension, std::uint64_t first, std::uint64_t count,
                              std::uint64_t step) const {
  require_dimension(dimension);
  const std::uint64_t extent = shape_[dimension];
  if (step == 0 || first > extent ||
      (count > 0 && (first == extent || count - 1 > (extent - first - 1) / step))) {
    fail(ErrorCode::invalid_argument, "cannot take {} indices, {} apart, from {} on, out of {}",
         count, step, first, extent);
  }
  Shape shape = shape_;
  Strides strides = strides_;
  shape[dimension] = count;
  if (count > 1) strides[dimension] *= step;

  TensorView view = *this;
  view.describe(dtype_, std::move(shape), std::move(strides), extent_);
  const std::uint64_t skip = view.extent_ > 0 ? bytes_of(dtype_, {first * strides_[dimension]}) : 0;
  if (buffer_.bytes() > 0) view.buffer_ = buffer_.slice(skip, view.extent_);
  if (host_ != nullptr) view.host_ += skip;
  if (file_) view.offset_ += skip;
  return view;
}

TensorView TensorView::transposed(std::size_t one, std::size_t other) const {
  require_dimension(std::max(one, other));
  Shape shape = shape_;
  Strides strides = strides_;
  std::swap(shape[one], shape[other]);
  std::swap(strides[one], strides[other]);
  TensorView view = *this;
  view.describe(dtype_, std::move(shape), std::move(strides), extent_);
  return view;
}

TensorView TensorView::owning(std::shared_ptr<const void> owner) const {
  TensorView view = *this;
  view.owner_ = std::make_shared<std::array<std::shared_ptr<const void>, 2>>(
      std::array{owner_, std::move(owner)});
  return view;
}

TensorView TensorView::viewed_as(DType dtype, Shape shape) const {
  if (extent_ > 0 &&
      !transfer::Walk(shape_, strides_, transfer::dense_strides(shape_)).is_one_row()) {
    fail(ErrorCode::invalid_argument,
         "{} with strides {} is not dense, so it cannot be read as {} {}", format_shape(shape_),
         format_shape(strides_), name_of(dtype), format_shape(shape));
  }
  TensorView view = *this;
  view.describe(dtype, std::move(shape), {}, extent_);
  if (buffer_.bytes() > 0) view.buffer_ = buffer_.slice(0, view.extent_);
  return view;
}

}  // namespace hoist
