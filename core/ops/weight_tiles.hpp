#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "hoist/dispatch.hpp"

namespace hoist::ops {

/// Reads runs of a plain or quantized tensor as f32, from a host function. One thread uses it.
class WeightTiles {
 public:
  /// `longest` is the most elements that will be read at once.
  WeightTiles(const Operand& weight, std::uint64_t longest, Simd simd);

  /// Elements in the order in which they are stored. They last until the next call.
  [[nodiscard]] const float* read(std::uint64_t first, std::uint64_t count);

 private:
  const Layout* layout_ = nullptr;  // null for a plain tensor
  DType dtype_ = DType::f32;
  const std::byte* data_ = nullptr;
  PackedRange range_;
  Granules granules_;
  Simd simd_;
  std::unique_ptr<float[]> values_;
  std::unique_ptr<std::uint16_t[]> halves_;
};

}  // namespace hoist::ops
