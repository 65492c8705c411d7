#include "ops/weight_tiles.hpp"

#include <variant>

#include "ops/operands.hpp"

namespace hoist::ops {

WeightTiles::WeightTiles(const Operand& weight, std::uint64_t longest, Simd simd) : simd_(simd) {
  if (const auto* packed = std::get_if<QuantizedTensor>(&weight)) {
    layout_ = packed->layout().get();
    dtype_ = packed->dtype();
    range_ = range_of(*packed);
    data_ = range_.data;
    granules_ = layout_->granules(range_.shape);
    longest += 2 * granules_.elements;  // a run may begin and end inside a granule
    if (dtype_ != DType::f32) halves_ = std::make_unique_for_overwrite<std::uint16_t[]>(longest);
  } else {
    dtype_ = std::get<Tensor>(weight).dtype();
    data_ = address_of(std::get<Tensor>(weight)).data();
  }
  values_ = std::make_unique_for_overwrite<float[]>(longest);
}

const float* WeightTiles::read(std::uint64_t first, std::uint64_t count) {
  const auto widen = [&](const void* from) {
    cast(from, dtype_, values_.get(), DType::f32, count, {.threads = 1, .simd = simd_});
    return values_.get();
  };
  if (layout_ == nullptr) return widen(data_ + first * block_of(dtype_).bytes);

  const std::uint64_t skipped = first % granules_.elements;
  range_.first = first / granules_.elements;
  range_.count = (skipped + count + granules_.elements - 1) / granules_.elements;
  range_.data = data_ + range_.first * granules_.bytes;
  // Going through the tensor's own dtype gives the values that a decoded copy would hold.
  void* const to = halves_ ? static_cast<void*>(halves_.get()) : values_.get();
  layout_->decode(range_, to, dtype_, {.threads = 1, .simd = simd_});
  return halves_ ? widen(halves_.get() + skipped) : values_.get() + skipped;
}

}  // namespace hoist::ops
