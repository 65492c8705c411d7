// Choosing the dimension in which a tensor is cut.
#include <algorithm>
#include <string>
#include <utility>

#include "base/fail.hpp"
#include "hoist/shard.hpp"
#include "shard/division.hpp"
#include "tensor/slicing.hpp"

namespace hoist {
namespace {

constexpr std::uint64_t rows_for_batch = 4;
constexpr std::uint64_t long_row = 1 << 20;

struct Axis {
  ShardBy by;
  std::size_t dimension;
  std::string why;
};

/// Of those behind the first that can be cut; else the last.
std::size_t longest_feature(const Shape& shape, std::span<const std::uint64_t> blocks) {
  const auto length = [&](std::size_t i) { return blocks[i] > 0 ? shape[i] : 0; };
  std::size_t longest = shape.size() - 1;
  for (std::size_t i = longest; i > 0; --i) {
    if (length(i) > length(longest)) longest = i;
  }
  return longest;
}

Axis choose_axis(const Shape& shape, std::size_t devices, std::optional<std::size_t> feature,
                 std::span<const std::uint64_t> blocks) {
  if (shape.empty()) return {ShardBy::replicate, 0, "a scalar cannot be cut"};
  const bool has_many_rows = shape[0] / devices >= rows_for_batch;
  const std::string rows = fmt::format("there are {} {} rows a device",
                                       has_many_rows ? "at least" : "under", rows_for_batch);
  if (has_many_rows) return {ShardBy::batch, 0, rows};
  if (const auto row = tensor::elements_between(shape, 1, shape.size()); row > long_row) {
    return {ShardBy::feature, feature.value_or(longest_feature(shape, blocks)),
            fmt::format("{}, and a row has {} elements, which is over 2^20", rows, row)};
  }
  if (shape.size() > 3) {
    return {ShardBy::pipeline, 1,
            fmt::format("{}, rows are short, and there are {} dimensions", rows, shape.size())};
  }
  return {ShardBy::batch, 0, rows + ", but rows are short and have few dimensions"};
}

/// Falls back to rows, and then to replicas, where the blocks allow nothing else.
Axis possible_axis(Axis axis, std::span<const std::uint64_t> blocks) {
  if (axis.by == ShardBy::replicate || blocks[axis.dimension] > 0) return axis;
  return {blocks[0] > 0 ? ShardBy::batch : ShardBy::replicate, 0,
          fmt::format("{}; but dimension {} cannot be cut", axis.why, axis.dimension)};
}

Axis named_axis(const Shape& shape, ShardBy by, std::optional<std::size_t> feature,
                std::span<const std::uint64_t> blocks) {
  Axis axis{by, 0, "that was asked for"};
  if (feature && by != ShardBy::feature) {
    fail(ErrorCode::invalid_argument, "only a split by feature takes a dimension, not {}",
         name_of(by));
  }
  if (by == ShardBy::replicate) return axis;
  if (shape.empty()) {
    fail(ErrorCode::invalid_argument, "a scalar cannot be split by {}; replicate it", name_of(by));
  }
  if (by == ShardBy::feature) axis.dimension = feature.value_or(shape.size() - 1);
  if (by == ShardBy::pipeline) axis.dimension = 1;
  if (axis.dimension >= shape.size()) {
    fail(ErrorCode::invalid_argument, "cannot split {} by pipeline: it has no second dimension",
         format_shape(shape));
  }
  if (blocks[axis.dimension] == 0) {
    fail(ErrorCode::unsupported,
         "cannot split {} by {}: its packing allows no cut in dimension {}; {}",
         format_shape(shape), name_of(by), axis.dimension,
         blocks[0] > 0 ? "split it by batch" : "replicate it");
  }
  return axis;
}

}  // namespace

std::string_view name_of(ShardBy by) noexcept {
  switch (by) {
    case ShardBy::automatic: return "auto";
    case ShardBy::batch: return "batch";
    case ShardBy::feature: return "feature";
    case ShardBy::pipeline: return "pipeline";
    case ShardBy::replicate: return "replicate";
  }
  return "";
}

Shape ShardPlan::shape_of(std::size_t piece) const {
  Shape kept = shape;
  if (by != ShardBy::replicate) kept.at(dimension) = runs.at(piece).count;
  return kept;
}

ShardPlan plan_shards(const Shape& shape, std::span<const double> weights, ShardBy by,
                      std::optional<std::size_t> dimension, std::span<const std::uint64_t> blocks) {
  if (weights.empty()) fail(ErrorCode::invalid_argument, "a split needs at least one device");
  if (dimension && *dimension >= shape.size()) {
    fail(ErrorCode::invalid_argument, "the shape {} has no dimension {}", format_shape(shape),
         *dimension);
  }
  const std::vector<std::uint64_t> ones(shape.size(), 1);
  if (blocks.empty()) blocks = ones;
  if (blocks.size() != shape.size()) {
    fail(ErrorCode::invalid_argument, "the shape {} needs {} sizes of block, not {}",
         format_shape(shape), shape.size(), blocks.size());
  }

  const Axis axis =
      by == ShardBy::automatic
          ? possible_axis(choose_axis(shape, weights.size(), dimension, blocks), blocks)
          : named_axis(shape, by, dimension, blocks);
  if (axis.by == ShardBy::replicate) {
    return {shape, axis.by, 0, {}, "replicated, because " + axis.why};
  }
  const std::uint64_t block = blocks[axis.dimension];
  ShardPlan plan{
      shape, axis.by, axis.dimension, divide_extent(shape[axis.dimension], weights, block),
      fmt::format("by {} in dimension {}, because {}", name_of(axis.by), axis.dimension, axis.why)};
  if (block > 1) plan.reason += fmt::format("; cuts are multiples of {}", block);
  if (const auto idle = std::ranges::count(plan.runs, 0U, &Interval::count); idle > 0) {
    plan.reason += fmt::format("; nothing is left for {} of the {} devices", idle, weights.size());
  }
  return plan;
}

}  // namespace hoist
