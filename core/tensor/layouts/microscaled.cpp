// Matrices with a one-byte scale for each short block of a row, in a swizzled grid: MXFP8 and
// NVFP4.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>

#include "base/arithmetic.hpp"
#include "tensor/kernels.hpp"
#include "tensor/layouts/builtin.hpp"
#include "tensor/slicing.hpp"
#include "tensor/swizzle.hpp"

namespace hoist::tensor {
namespace {

struct BlockGeometry {
  std::uint64_t elements;  ///< both extents of the data are padded to a multiple of this
  std::uint64_t bytes;
  DType data_dtype;
  DType scale_dtype;
};

class MicroscaledLayout : public Layout {
 public:
  [[nodiscard]] std::vector<PartInfo> parts(const Shape& shape) const override {
    const Granules rows = granules(shape);
    return {
        make_part("weight", block_.data_dtype, {round_up(shape[0], block_.elements), rows.bytes}),
        make_part("weight_scale", block_.scale_dtype,
                  {round_up(shape[0], swizzle_rows), grid_columns(shape)})};
  }

  [[nodiscard]] Granules granules(const Shape& shape) const override {
    // The limit keeps padding from overflowing.
    if (shape.size() != 2 || std::ranges::max(shape) > std::numeric_limits<std::int64_t>::max()) {
      refuse(*this, "it holds matrices, not " + format_shape(shape));
    }
    return {elements_of(shape) > 0 ? shape[0] : 0, shape[1], blocks_in_row(shape) * block_.bytes};
  }

  [[nodiscard]] Shape padded_shape(const PartInfo& data) const override {
    Shape shape = data.shape;
    if (!shape.empty()) shape.back() *= block_.elements / block_.bytes;
    return shape;
  }

  /// Cuts fall between the tiles of the grid, so that its order holds in each piece.
  [[nodiscard]] std::uint64_t block_along(const Shape& /*shape*/,
                                          std::size_t dimension) const override {
    return dimension == 0 ? swizzle_rows : swizzle_columns * block_.elements;
  }

 protected:
  MicroscaledLayout(std::string name, const BlockGeometry& block, bool needs_amax)
      : Layout({.name = std::move(name),
                .parents = {"microscaled", "quantized"},
                .fast_product = {{"cuda", "10.0"}},
                .encodes = true,
                .needs_amax = needs_amax}),
        block_(block) {}

  void unpack_rows(Coding coding, float scale, const PackedRange& from, void* to, DType dtype,
                   const CodingOptions& options) const {
    const DecodeKernel kernel = kernels_for(options.simd).decode(coding, dtype);
    kernel({.from = from.data,
            .to = static_cast<std::byte*>(to),
            .columns = from.shape[1],
            .rows = from.count,
            .row_bytes = granules(from.shape).bytes,
            .first_row = from.first,
            .scales = from.companions[0].data(),
            .scale_columns = grid_columns(from.shape),
            .scale = scale,
            .bypass_cache = options.bypass_cache});
  }

  /// Calls `work(values, data, scale)` for each block. The last of a row is padded with zeros.
  template <std::size_t elements>
  void pack_blocks(const float* from, const MutablePackedRange& to, const auto& work) const {
    const std::uint64_t columns = to.shape[1];
    std::byte* data = to.data;
    for (std::uint64_t row = 0; row < to.count; ++row, from += columns) {
      std::byte* scales = &to.companions[0][swizzled_row(to.first + row, grid_columns(to.shape))];
      for (std::uint64_t column = 0; column < columns; column += elements, data += block_.bytes) {
        std::array<float, elements> values{};
        std::copy_n(from + column, std::min<std::uint64_t>(elements, columns - column),
                    values.begin());
        work(values, data, scales + swizzled_column(column / elements));
      }
    }
  }

 private:
  [[nodiscard]] PartSlice cut(const Shape& shape, const PartInfo& stored, std::size_t dimension,
                              Interval run) const override {
    Shape kept = shape;
    kept[dimension] = run.count;
    if (stored.name == "weight") {
      if (dimension == 1) {
        return dense_slice(stored, 1,
                           {run.first / block_.elements * block_.bytes, granules(kept).bytes});
      }
      const bool takes_padding = run.count > 0 && run.first + run.count == shape[0];
      return dense_slice(stored, 0,
                         {run.first, takes_padding ? stored.shape[0] - run.first : run.count});
    }
    if (stored.name != "weight_scale") return {stored};
    PartInfo grid = make_part(stored.name, stored.dtype, parts(kept)[1].shape);
    if (grid.bytes == 0) return {std::move(grid)};
    if (dimension == 0) return {std::move(grid), 1, swizzled_row(run.first, grid_columns(shape))};
    const std::uint64_t rows_of_tiles = grid.shape[0] / swizzle_rows;
    return {std::move(grid), rows_of_tiles, swizzled_column(run.first / block_.elements)};
  }

  [[nodiscard]] std::uint64_t blocks_in_row(const Shape& shape) const {
    return round_up(shape[1], block_.elements) / block_.elements;
  }
  [[nodiscard]] std::uint64_t grid_columns(const Shape& shape) const {
    return round_up(blocks_in_row(shape), swizzle_columns);
  }

  [[nodiscard]] bool accepts(const Shape& shape, const PartInfo& usual,
                             const PartInfo& stored) const override {
    if (Layout::accepts(shape, usual, stored)) return true;
    if (usual.name == "weight") {  // without its rows of padding
      return stored.dtype == usual.dtype && stored.shape == Shape{shape[0], usual.shape[1]};
    }
    return usual.name == "weight_scale" && elements_of(stored.shape) == usual.bytes &&
           (stored.dtype == usual.dtype || stored.dtype == DType::u8);
  }

  BlockGeometry block_;
};

constexpr float largest_e4m3 = 448;
constexpr float largest_e2m1 = 6;

class Mxfp8Layout final : public MicroscaledLayout {
 public:
  Mxfp8Layout() : MicroscaledLayout("mxfp8", {32, 32, DType::f8_e4m3fn, DType::f8_e8m0}, false) {}

 private:
  void unpack(const PackedRange& from, void* to, DType dtype,
              const CodingOptions& options) const override {
    unpack_rows(Coding::mxfp8, 1, from, to, dtype, options);
  }

  void pack(const float* from, const MutablePackedRange& to) const override {
    const CastKernel narrow = kernels_for(Simd::avx512).cast(DType::f32, DType::f8_e4m3fn);
    pack_blocks<32>(from, to, [&](const auto& values, std::byte* data, std::byte* scale) {
      // Any bit of the mantissa carries into the exponent, which rounds up to a power of two.
      const float least = largest_magnitude_of(values) / largest_e4m3;
      const std::uint32_t exponent =
          least <= 0x1p-127F ? 0 : (scalar::as_bits(least) + 0x7f'ffff) >> 23;
      *scale = static_cast<std::byte>(exponent);
      narrow({.from = std::as_bytes(std::span(values)).data(),
              .to = data,
              .count = values.size(),
              .scale = scalar::as_float((254 - exponent) << 23)});
    });
  }
};

/// The nearest of 0, 0.5, 1, 1.5, 2, 3, 4 and 6, with ties to an even code, and the sign as bit 3.
unsigned to_e2m1(float value) {
  const float m = std::abs(value);
  const int code =
      (m > 0.25F) + (m >= 0.75F) + (m > 1.25F) + (m >= 1.75F) + (m > 2.5F) + (m >= 3.5F) + (m > 5);
  return code | (scalar::as_bits(value) >> 28 & 8);
}

class Nvfp4Layout final : public MicroscaledLayout {
 public:
  Nvfp4Layout() : MicroscaledLayout("nvfp4", {16, 8, DType::u8, DType::f8_e4m3fn}, true) {}

  [[nodiscard]] std::vector<PartInfo> parts(const Shape& shape) const override {
    std::vector<PartInfo> all = MicroscaledLayout::parts(shape);
    all.push_back(make_part("weight_scale_2", DType::f32, {}));
    return all;
  }

 private:
  void unpack(const PackedRange& from, void* to, DType dtype,
              const CodingOptions& options) const override {
    const float scale = finite_scale_at(*this, from.companions[1].data());
    unpack_rows(Coding::nvfp4, scale, from, to, dtype, options);
  }

  void set_scales(float amax, const std::vector<std::span<std::byte>>& companions) const override {
    scalar::write<DType::f32>(companions[1].data(), scale_for(amax, largest_e4m3 * largest_e2m1));
  }

  void pack(const float* from, const MutablePackedRange& to) const override {
    const float shared = finite_scale_at(*this, to.companions[1].data());
    if (!std::isnormal(shared)) refuse(*this, "the scale is not set; calibrate first");
    pack_blocks<16>(from, to, [&](const auto& values, std::byte* data, std::byte* scale) {
      scalar::write<DType::f8_e4m3fn>(scale, largest_magnitude_of(values) / largest_e2m1 / shared);
      const float unit = shared * scalar::read<DType::f8_e4m3fn>(scale);
      std::array<unsigned, 16> codes{};
      if (unit != 0) {
        for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = to_e2m1(values[i] / unit);
      }
      for (std::size_t i = 0; i < codes.size() / 2; ++i) {
        data[i] = static_cast<std::byte>(codes[2 * i] << 4 | codes[2 * i + 1]);
      }
    });
  }
};

}  // namespace

void add_microscaled_layouts(LayoutRegistry& registry) {
  registry.add(std::make_shared<Mxfp8Layout>());
  registry.add(std::make_shared<Nvfp4Layout>());
}

}  // namespace hoist::tensor
