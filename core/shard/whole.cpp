#include "shard/whole.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "hoist/text.hpp"
#include "tensor/slicing.hpp"

namespace hoist::shard {
namespace {

TensorView bytes_in(const TensorView& whole, const PartSlice& slice) {
  const std::uint64_t bytes = bytes_of(whole.dtype(), whole.shape());
  return whole.viewed_as(DType::u8, {slice.runs, bytes / slice.runs})
      .sliced(1, slice.offset, slice.part.bytes / slice.runs);
}

}  // namespace

Whole::Whole(const TensorView& plain) : shape_(plain.shape()), parts_{{"", plain}} {}

Whole::Whole(const QuantizedTensor& packed)
    : shape_(packed.shape()), layout_(packed.layout()), form_(packed.form()) {
  for (const auto& [name, part] : packed.parts()) {
    parts_.insert(&part == &packed.data() ? parts_.begin() : parts_.end(), {name, part.view()});
  }
}

Whole::Whole(const Checkpoint& checkpoint, std::string_view weight, const LayoutRegistry& layouts) {
  const TensorView data(checkpoint, weight);
  const Quantization* quantization = checkpoint.quantization_of(*checkpoint.find(weight));
  try {
    if (quantization == nullptr) {
      fail(ErrorCode::invalid_argument, "it is not quantized; split a TensorView of it");
    }
    shape_ = quantization->shape;
    layout_ = layouts.at(quantization->layout);
    const DType original = quantization->original_dtype.value_or(DType::f32);
    const bool is_half = original == DType::f16 || original == DType::bf16;
    form_ = {layout_->name(), shape_, is_half ? original : DType::f32};
    parts_.push_back({layout_->parts(shape_).front().name, data});
    for (const auto& [name, tensor] : quantization->companions) {
      parts_.push_back({name, {checkpoint, tensor->name}});
    }
    layout_->validate(shape_, stored());
  } catch (const Error& error) {
    fail(error.code(), "{}: weight \"{}\": {}", printable(checkpoint.path().string()),
         printable(weight), error.what());
  }
}

std::vector<PartInfo> Whole::stored() const {
  std::vector<PartInfo> all(layout_ ? parts_.size() : 0);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = parts_[i].info();
  return all;
}

std::vector<std::uint64_t> Whole::blocks() const {
  std::vector<std::uint64_t> blocks(shape_.size());
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = layout_ ? layout_->block_along(form_.shape, as_stored(i))
                        : tensor::dense_block_along(parts_.front().view.dtype(), shape_, i);
  }
  return blocks;
}

Window Whole::window(const Part& part, const ShardPlan& plan, std::size_t piece) const {
  const PartInfo whole = part.info();
  if (plan.by == ShardBy::replicate) return {whole, part.view, true};
  const Interval run = plan.runs.at(piece);
  const PartSlice slice = layout_
                              ? layout_->slice(form_.shape, whole, as_stored(plan.dimension), run)
                              : tensor::dense_slice(whole, plan.dimension, run);
  if (!layout_ && block_of(whole.dtype).elements == 1) {  // it may have strides
    return {slice.part, part.view.sliced(plan.dimension, run.first, run.count), false};
  }
  if (slice.part.bytes == 0) return {slice.part, part.view.viewed_as(DType::u8, {0}), false};
  return {slice.part, bytes_in(part.view, slice), slice.part.bytes == whole.bytes};
}

QuantizedTensor Whole::assemble(Shape shape, NamedTensors parts) const {
  if (form_.is_transposed) std::ranges::reverse(shape);
  const QuantizedTensor piece(layout_, std::move(shape), form_.dtype, std::move(parts));
  return form_.is_transposed ? piece.transposed() : piece;
}

}  // namespace hoist::shard
