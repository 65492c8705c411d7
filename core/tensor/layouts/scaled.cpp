// One byte an element, with a scale for the tensor or for each row: fp8 and int8.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "tensor/kernels.hpp"
#include "tensor/layouts/builtin.hpp"
#include "tensor/slicing.hpp"

namespace hoist::tensor {
namespace {

void pack_int8(const float* from, std::byte* to, std::uint64_t count, float scale) {
  // The last place of this number is worth 1, so a sum with it has the nearest integer there.
  constexpr float anchor = 0x1.8p23F;
  for (std::uint64_t i = 0; i < count; ++i) {
    const float code = std::min(std::max(-128.0F, from[i] / scale), 127.0F);
    to[i] = static_cast<std::byte>(scalar::as_bits(code + anchor));
  }
}

class ScaledLayout final : public Layout {
 public:
  ScaledLayout(LayoutInfo info, DType dtype, float largest_code)
      : Layout(std::move(info)), dtype_(dtype), largest_code_(largest_code) {}

  [[nodiscard]] std::vector<PartInfo> parts(const Shape& shape) const override {
    return {make_part("weight", dtype_, shape), make_part("weight_scale", DType::f32, {})};
  }

  [[nodiscard]] Granules granules(const Shape& shape) const override {
    return {.count = elements_of(shape)};
  }

  [[nodiscard]] std::uint64_t block_along(const Shape& /*shape*/,
                                          std::size_t /*dimension*/) const override {
    return 1;
  }

 private:
  [[nodiscard]] PartSlice cut(const Shape& shape, const PartInfo& stored, std::size_t dimension,
                              Interval run) const override {
    if (stored.name == "weight") {
      return dense_slice(make_part(stored.name, stored.dtype, shape), dimension, run);
    }
    const bool is_for_each_row = elements_of(stored.shape) != 1;
    return is_for_each_row && dimension == 0 ? dense_slice(stored, 0, run) : PartSlice{stored};
  }

  [[nodiscard]] bool accepts(const Shape& shape, const PartInfo& usual,
                             const PartInfo& stored) const override {
    if (Layout::accepts(shape, usual, stored)) return true;
    return usual.dtype == DType::f32 && stored.dtype == DType::f32 && !shape.empty() &&
           elements_of(stored.shape) == shape[0] && !stored.shape.empty() &&
           stored.shape[0] == shape[0];
  }

  [[nodiscard]] bool accepts_size(const Shape& shape, const PartInfo& usual,
                                  std::uint64_t bytes) const override {
    return bytes == 0 || bytes == usual.bytes ||
           (!shape.empty() && bytes % sizeof(float) == 0 && bytes / sizeof(float) == shape[0]);
  }

  /// Calls `work(offset, count, scale)` for each run of the range that has one scale.
  template <class Byte>
  void for_each_run(const BasicPackedRange<Byte>& range, const auto& work) const {
    const std::span<Byte> scales = range.companions[0];
    if (scales.empty()) return work(0, range.count, 1.0F);
    const std::uint64_t length = elements_of(range.shape) / (scales.size() / sizeof(float));
    for (std::uint64_t done = 0; done < range.count;) {
      const std::uint64_t element = range.first + done;
      const std::uint64_t count = std::min(length - element % length, range.count - done);
      work(done, count, finite_scale_at(*this, &scales[element / length * sizeof(float)]));
      done += count;
    }
  }

  void unpack(const PackedRange& from, void* to, DType dtype,
              const CodingOptions& options) const override {
    const CastKernel kernel = kernels_for(options.simd).cast(dtype_, dtype);
    const std::size_t width = block_of(dtype).bytes;
    for_each_run(from, [&](std::uint64_t offset, std::uint64_t count, float scale) {
      kernel({from.data + offset, static_cast<std::byte*>(to) + offset * width, count, scale,
              options.bypass_cache});
    });
  }

  void set_scales(float amax, const std::vector<std::span<std::byte>>& companions) const override {
    for (std::size_t offset = 0; offset < companions[0].size(); offset += sizeof(float)) {
      scalar::write<DType::f32>(&companions[0][offset], scale_for(amax, largest_code_));
    }
  }

  void pack(const float* from, const MutablePackedRange& to) const override {
    for_each_run(to, [&](std::uint64_t offset, std::uint64_t count, float scale) {
      if (!std::isnormal(scale)) refuse(*this, "the scale is not set; calibrate first");
      if (dtype_ == DType::i8) return pack_int8(from + offset, to.data + offset, count, scale);
      cast(from + offset, DType::f32, to.data + offset, dtype_, count,
           {.scale = 1 / scale, .threads = 1});
    });
  }

  DType dtype_;
  float largest_code_;
};

}  // namespace

void add_scaled_layouts(LayoutRegistry& registry) {
  const auto add = [&](std::string name, std::vector<std::string> parents, DType dtype,
                       float largest_code, std::vector<Hardware> fast_product) {
    LayoutInfo info{.name = std::move(name),
                    .parents = std::move(parents),
                    .fast_product = std::move(fast_product),
                    .encodes = true,
                    .needs_amax = true};
    registry.add(std::make_shared<ScaledLayout>(std::move(info), dtype, largest_code));
  };
  add("float8_e4m3fn", {"float8", "scaled", "quantized"}, DType::f8_e4m3fn, 448,
      {{"cuda", "8.9"}, {"rocm", "", DType::f8_e4m3fn}});
  add("float8_e5m2", {"float8", "scaled", "quantized"}, DType::f8_e5m2, 57344,
      {{"cuda", "8.9"}, {"rocm", "", DType::f8_e5m2}});
  add("int8_tensorwise", {"scaled", "quantized"}, DType::i8, 127, {{"cuda", "7.5"}});
}

}  // namespace hoist::tensor
