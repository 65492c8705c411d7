// The members of Runtime that split, gather and broadcast tensors.
#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "ops/operands.hpp"
#include "runtime/parts.hpp"
#include "shard/scatter.hpp"

namespace hoist {
namespace {

std::vector<shard::Recipient> recipients_of(const auto& parts, const std::vector<Device>& devices) {
  std::vector<shard::Recipient> recipients;
  recipients.reserve(devices.size());
  for (const Device& device : devices) {
    recipients.push_back({device, parts.open(device).device.get()});
  }
  return recipients;
}

template <class Piece>
Sharded<Piece> split_whole(const auto& parts, const shard::Whole& whole,
                           const std::vector<Device>& devices, const ShardOptions& how,
                           const OperationOptions& options) {
  auto [plan, targets, held, ready, stored] =
      shard::scatter(*parts.commons.transfers, whole, recipients_of(parts, devices), how, options);
  std::vector<Piece> pieces;
  pieces.reserve(held.size());
  for (NamedTensors& piece : held) {
    if constexpr (std::is_same_v<Piece, Tensor>) {
      pieces.push_back(piece.begin()->second);
    } else {
      pieces.push_back(whole.assemble(plan.shape_of(pieces.size()), std::move(piece)));
    }
  }
  return {std::move(plan), std::move(targets), std::move(pieces), std::move(ready),
          std::move(stored)};
}

/// An application may have put its own pieces in place of those that were split.
template <class Piece>
void check_pieces(const Sharded<Piece>& from, const Shape& target, const auto& suits) {
  const ShardPlan& plan = from.plan;
  if (target != plan.shape) {
    fail(ErrorCode::invalid_argument, "cannot gather the shape {} into {}",
         format_shape(plan.shape), format_shape(target));
  }
  std::uint64_t next = 0;
  const auto follows = [&](Interval run) {
    return run.first == std::exchange(next, next + run.count);
  };
  const bool is_covered =
      plan.by == ShardBy::replicate ||
      (plan.runs.size() == from.pieces.size() && plan.dimension < target.size() &&
       std::ranges::all_of(plan.runs, follows) && next == target[plan.dimension]);
  if (from.pieces.empty() || !is_covered) {
    fail(ErrorCode::invalid_argument, "cannot gather {}: these {} pieces do not cover it",
         format_shape(target), from.pieces.size());
  }
  for (std::size_t i = 0; i < from.pieces.size(); ++i) {
    if (from.pieces[i].shape() != plan.shape_of(i) || !suits(from.pieces[i])) {
      fail(ErrorCode::invalid_argument,
           "cannot gather piece {}, which is {}: it must be {}, and stored as the target is", i,
           ops::describe(from.pieces[i]), format_shape(plan.shape_of(i)));
    }
  }
}

}  // namespace

Sharded<Tensor> Runtime::split(const TensorView& from, const std::vector<Device>& devices,
                               const ShardOptions& how, const OperationOptions& options) const {
  return split_whole<Tensor>(*parts_, shard::Whole(from), devices, how, options);
}

Sharded<QuantizedTensor> Runtime::split(const QuantizedTensor& from,
                                        const std::vector<Device>& devices, const ShardOptions& how,
                                        const OperationOptions& options) const {
  return split_whole<QuantizedTensor>(*parts_, shard::Whole(from), devices, how, options);
}

Sharded<QuantizedTensor> Runtime::split(const Checkpoint& checkpoint, std::string_view weight,
                                        const std::vector<Device>& devices, const ShardOptions& how,
                                        const OperationOptions& options) const {
  return split_whole<QuantizedTensor>(*parts_, {checkpoint, weight, layouts()}, devices, how,
                                      options);
}

Sharded<Tensor> Runtime::broadcast(const TensorView& from, const std::vector<Device>& devices,
                                   const OperationOptions& options) const {
  return split(from, devices, {.by = ShardBy::replicate}, options);
}

Operation Runtime::gather(const Sharded<Tensor>& from, const TensorView& to,
                          const OperationOptions& options) const {
  check_pieces(from, to.shape(), [&](const Tensor& piece) {
    return piece.dtype() == to.dtype() && !piece.is_transposed();
  });
  std::vector<NamedTensors> pieces;
  pieces.reserve(from.pieces.size());
  for (const Tensor& piece : from.pieces) pieces.push_back({{"", piece}});
  return shard::gather(*parts_->commons.transfers, from.plan, pieces, shard::Whole(to), options);
}

Operation Runtime::gather(const Sharded<QuantizedTensor>& from, const QuantizedTensor& to,
                          const OperationOptions& options) const {
  check_pieces(from, to.shape(), [&](const QuantizedTensor& piece) {
    return piece.form().layout == to.form().layout && piece.is_transposed() == to.is_transposed();
  });
  // Pieces of one row could not tell a scale for each row from one for all.
  for (const PartInfo& part : from.parts) {
    if (const Tensor& place = to.part(part.name); place.bytes() != part.bytes) {
      fail(ErrorCode::invalid_argument, "cannot gather {} {} into a tensor whose {} is {}",
           name_of(part.dtype), format_shape(part.shape), part.name, ops::describe(place));
    }
  }
  std::vector<NamedTensors> pieces;
  pieces.reserve(from.pieces.size());
  for (const QuantizedTensor& piece : from.pieces) pieces.push_back(piece.parts());
  return shard::gather(*parts_->commons.transfers, from.plan, pieces, shard::Whole(to), options);
}

}  // namespace hoist
