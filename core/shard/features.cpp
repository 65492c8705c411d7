#include "shard/features.hpp"

#include <string>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "checkpoint/marking.hpp"
#include "checkpoint/slicing.hpp"
#include "hoist/shard.hpp"
#include "shard/division.hpp"
#include "tensor/slicing.hpp"

namespace hoist::shard {

Features::Features(const Request& request, const residency::Blueprint& whole,
                   std::span<const double> shares)
    : checkpoint_(request.checkpoint) {
  std::map<const TensorInfo*, std::optional<std::size_t>> stated;
  for (const auto& [name, dimension] : request.split.output_dimensions) {
    stated[&original_named(name)] = dimension;
  }
  std::vector<const TensorInfo*> vectors;
  for (const residency::Asset& asset : whole.assets) {
    const TensorInfo& tensor = asset.tensor();
    if (checkpoint_.role_of(tensor) != TensorRole::weight) continue;
    if (const auto found = stated.find(&tensor); found != stated.end()) {
      if (const auto& dimension = found->second) divide(asset, *dimension, shares);
    } else if (asset.shape.size() > 1) {
      divide(asset, 0, shares);
    } else {
      vectors.push_back(&tensor);
    }
  }
  for (const TensorInfo* vector : vectors) follow_weight(*vector);
}

const TensorInfo& Features::original_named(std::string_view name) const {
  const TensorInfo* tensor = checkpoint_.find(name);
  if (tensor == nullptr) {
    fail(ErrorCode::not_found, "{}: there is no tensor {}", printable(checkpoint_.path().string()),
         quote(name));
  }
  return checkpoint_.original_of(*tensor);
}

void Features::divide(const residency::Asset& asset, std::size_t dimension,
                      std::span<const double> shares) {
  const TensorInfo& tensor = asset.tensor();
  if (dimension >= asset.shape.size()) {
    fail(ErrorCode::invalid_argument, "tensor {} is {}, and has no dimension {}",
         quote(tensor.name), format_shape(asset.shape), dimension);
  }
  const auto layout = asset.quantization != nullptr ? asset.layout : nullptr;
  std::uint64_t block = 0;
  if (asset.quantization == nullptr) {
    block = tensor::dense_block_along(tensor.dtype, asset.shape, dimension);
  } else if (layout) {
    block = layout->block_along(asset.shape, dimension);
  }
  if (block == 0) {
    ++uncuttable_;
    return;
  }
  divisions_[&tensor] = {asset.shape, layout, dimension,
                         divide_extent(asset.shape[dimension], shares, block)};
}

void Features::follow_weight(const TensorInfo& bias) {
  constexpr std::string_view ending = "bias";
  if (!bias.name.ends_with(ending) || block_of(bias.dtype).elements > 1 ||
      checkpoint_.quantization_of(bias) != nullptr) {
    return;
  }
  const TensorInfo* weight =
      checkpoint_.find(bias.name.substr(0, bias.name.size() - ending.size()) + "weight");
  const auto found = divisions_.find(weight ? &checkpoint_.original_of(*weight) : nullptr);
  if (found == divisions_.end()) return;
  const Division& matrix = found->second;
  if (bias.shape == Shape{matrix.shape[matrix.dimension]}) {
    divisions_[&bias] = {bias.shape, nullptr, 0, matrix.runs};
  }
}

std::span<const Interval> Features::of(std::string_view tensor) const {
  const auto found = divisions_.find(&original_named(tensor));
  return found == divisions_.end() ? std::span<const Interval>() : found->second.runs;
}

Checkpoint Features::shard(std::size_t device, ModelOptions& options) const {
  checkpoint::Slices slices;
  for (const auto& [weight, division] : divisions_) {
    const auto& [shape, layout, dimension, runs] = division;
    const Interval run = runs[device];
    Shape decoded = shape;
    decoded[dimension] = run.count;
    if (!layout) {
      const PartInfo stored{weight->name, weight->dtype, weight->shape, weight->bytes};
      slices[weight] = {tensor::dense_slice(stored, dimension, run)};
      continue;
    }
    const Quantization& quantization = *checkpoint_.quantization_of(*weight);
    for (const PartInfo& part : checkpoint::stored_parts(*weight, quantization)) {
      const auto companion = quantization.companions.find(part.name);
      const TensorInfo& tensor =
          companion == quantization.companions.end() ? *weight : *companion->second;
      slices[&checkpoint_.original_of(tensor)] = {layout->slice(shape, part, dimension, run),
                                                  decoded};
    }
  }
  std::erase_if(options.shapes, [&](const auto& given) { return !of(given.first).empty(); });
  return checkpoint::sliced(checkpoint_, slices);
}

}  // namespace hoist::shard
