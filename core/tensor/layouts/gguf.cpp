// GGUF's block types. simd/gguf_blocks.hpp describes their fields. The encoders give ggml's bits.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "tensor/kernels.hpp"
#include "tensor/layouts/builtin.hpp"
#include "tensor/slicing.hpp"

namespace hoist::tensor {
namespace {

using BlockValues = std::span<const float, 32>;
using BlockEncoder = void (*)(BlockValues values, std::byte* block);

/// Stores a block's scale, and returns what takes its values to codes.
float put_scale(std::byte* block, float scale) {
  scalar::write<DType::f16>(block, scale);
  return std::isnormal(scale) ? 1 / scale : 0;
}

void encode_q8_0(BlockValues values, std::byte* block) {
  const float factor = put_scale(block, largest_magnitude_of(values) / 127);
  std::array<std::byte, 32> codes{};
  for (std::size_t i = 0; i < codes.size(); ++i) {
    // Halves round away from zero. With a whole half added, so would the float just below one.
    const float code = values[i] * factor;
    codes[i] = static_cast<std::byte>(static_cast<int>(code + std::copysign(0x1.fffffep-2F, code)));
  }
  std::ranges::copy(codes, block + 2);
}

void encode_q4_0(BlockValues values, std::byte* block) {
  // The first value of the largest magnitude becomes -8, whatever its sign.
  const float largest = largest_magnitude_of(values);
  const float extreme = *std::ranges::find(values, largest, [](float x) { return std::abs(x); });
  const float factor = put_scale(block, extreme / -8);
  const auto code = [&](std::size_t i) {
    return std::min(static_cast<int>(values[i] * factor + 8.5F), 15);
  };
  std::array<std::byte, 16> codes{};
  for (std::size_t i = 0; i < codes.size(); ++i) {
    codes[i] = static_cast<std::byte>(code(i) | code(i + 16) << 4);
  }
  std::ranges::copy(codes, block + 2);
}

class GgufLayout final : public Layout {
 public:
  GgufLayout(DType dtype, Coding coding, BlockEncoder encoder)
      : Layout({.name = std::string(name_of(dtype)),
                .parents = {"gguf", "quantized"},
                .encodes = encoder != nullptr}),
        dtype_(dtype),
        block_(block_of(dtype)),
        coding_(coding),
        encoder_(encoder) {}

  [[nodiscard]] std::vector<PartInfo> parts(const Shape& shape) const override {
    return {make_part("weight", dtype_, shape)};
  }

  [[nodiscard]] Granules granules(const Shape& shape) const override {
    return {bytes_of(dtype_, shape) / block_.bytes, block_.elements, block_.bytes};
  }

  /// Where there are no block types, as in safetensors, the last extent counts bytes.
  [[nodiscard]] Shape padded_shape(const PartInfo& data) const override {
    Shape shape = data.shape;
    if (data.dtype == DType::u8 && !shape.empty()) {
      shape.back() = shape.back() / block_.bytes * block_.elements;
    }
    return shape;
  }

  [[nodiscard]] std::uint64_t block_along(const Shape& shape,
                                          std::size_t dimension) const override {
    return dense_block_along(dtype_, shape, dimension);
  }

 private:
  /// What is stored as bytes stays so: in rows of them, unless blocks span rows.
  [[nodiscard]] PartSlice cut(const Shape& shape, const PartInfo& stored, std::size_t dimension,
                              Interval run) const override {
    PartSlice slice = dense_slice(parts(shape).front(), dimension, run);
    if (stored.dtype != DType::u8) return slice;
    PartInfo& part = slice.part;
    part.dtype = DType::u8;
    if (part.shape.back() % block_.elements == 0) {
      part.shape.back() = part.shape.back() / block_.elements * block_.bytes;
    } else {
      part.shape = {part.bytes};
    }
    return slice;
  }

  [[nodiscard]] bool accepts(const Shape& /*shape*/, const PartInfo& usual,
                             const PartInfo& stored) const override {
    return (stored.dtype == dtype_ || stored.dtype == DType::u8) && stored.bytes == usual.bytes;
  }

  void unpack(const PackedRange& from, void* to, DType dtype,
              const CodingOptions& options) const override {
    const DecodeKernel kernel = kernels_for(options.simd).decode(coding_, dtype);
    kernel({.from = from.data,
            .to = static_cast<std::byte*>(to),
            .columns = from.count * block_.elements,
            .bypass_cache = options.bypass_cache});
  }

  void pack(const float* from, const MutablePackedRange& to) const override {
    for (std::uint64_t i = 0; i < to.count; ++i) {
      std::byte* block = to.data + i * block_.bytes;
      encoder_(BlockValues(from + i * BlockValues::extent, BlockValues::extent), block);
      if (std::isinf(scalar::read<DType::f16>(block))) {
        refuse(*this, "the values are so large that the f16 scale of a block overflows");
      }
    }
  }

  DType dtype_;
  DTypeBlock block_;
  Coding coding_;
  BlockEncoder encoder_;
};

}  // namespace

void add_gguf_layouts(LayoutRegistry& registry) {
  const auto add = [&](DType dtype, Coding coding, BlockEncoder encoder = nullptr) {
    registry.add(std::make_shared<GgufLayout>(dtype, coding, encoder));
  };
  add(DType::q4_0, Coding::q4_0, encode_q4_0);
  add(DType::q4_1, Coding::q4_1);
  add(DType::q5_0, Coding::q5_0);
  add(DType::q5_1, Coding::q5_1);
  add(DType::q8_0, Coding::q8_0, encode_q8_0);
  add(DType::q2_k, Coding::q2_k);
  add(DType::q3_k, Coding::q3_k);
  add(DType::q4_k, Coding::q4_k);
  add(DType::q5_k, Coding::q5_k);
  add(DType::q6_k, Coding::q6_k);
}

}  // namespace hoist::tensor
