// Questions that the functions of this folder ask of tensors.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "hoist/dispatch.hpp"
#include "hoist/tensor.hpp"

namespace hoist::backend {
class Device;
class Stream;
}  // namespace hoist::backend

namespace hoist::ops {

/// The tensor itself, or all its parts.
std::vector<Tensor> parts_of(const Operand& operand);

/// Null for a tensor on the host, or without bytes.
const backend::Device* device_of(const Tensor& tensor);
/// Whether all of it is on this device, or with null on the host.
bool lies_on(const Operand& operand, const backend::Device* device);
/// "cuda:0" or "the host".
std::string place_of(const Operand& operand);

/// "f16 [2, 3]" or "nvfp4 [2, 3], transposed".
std::string describe(const Operand& operand);

/// The same tensor, for work that is queued on this stream now. It keeps only what the stream's
/// order does not, so that a lease's ring or a stream's own memory can be used again before the
/// work has run.
Tensor borrow(const Tensor& tensor, const backend::Stream& stream);
QuantizedTensor borrow(const QuantizedTensor& tensor, const backend::Stream& stream);

/// Where a host function finds a tensor.
std::span<std::byte> address_of(const Tensor& tensor);

/// All the granules of a tensor, for a host function.
template <class Range = PackedRange>
Range range_of(const QuantizedTensor& tensor) {
  const Shape& shape = tensor.form().shape;
  Range range{.shape = shape,
              .count = tensor.layout()->granules(shape).count,
              .data = address_of(tensor.data()).data()};
  for (const Tensor& part : tensor.companions()) range.companions.push_back(address_of(part));
  return range;
}

/// Throws ErrorCode::invalid_argument unless the bytes of one mean the same in the other.
void check_twins(const Tensor& from, const Tensor& to);
void check_twins(const QuantizedTensor& from, const QuantizedTensor& to);

}  // namespace hoist::ops
