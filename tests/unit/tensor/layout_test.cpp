// tests/integration/test_layouts.py compares the values with other libraries'.
#include "hoist/layout.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "support/rig.hpp"

namespace hoist::testing_support {
namespace {

PartInfo part_of(std::string name, DType dtype, const Shape& shape) {
  return {std::move(name), dtype, shape, bytes_of(dtype, shape)};
}

/// A tensor of random bytes, whose scales of f32 are 0.75.
struct Noise {
  Noise(const Layout& layout, Shape logical)
      : shape(std::move(logical)), all(layout.granules(shape)) {
    for (const PartInfo& part : layout.parts(shape)) {
      Bytes& bytes = parts.emplace_back(random_bytes(part.bytes, 1));
      if (part.dtype == DType::f32) std::memcpy(bytes.data(), &scale, sizeof scale);
    }
  }

  [[nodiscard]] PackedRange range(std::uint64_t first, std::uint64_t count) const {
    return {
        shape, first, count, parts[0].data() + first * all.bytes, {parts.begin() + 1, parts.end()}};
  }

  static constexpr float scale = 0.75F;
  Shape shape;
  Granules all;
  std::vector<Bytes> parts;
};

class Layouts : public testing::Test {
 protected:
  LayoutRegistry registry;
};

TEST_F(Layouts, DecodeAnyRangeToAnyAddressAsTheyDoTheWholeAndWriteNothingElse) {
  for (const auto& layout : registry.all()) {
    const Noise tensor(*layout, {256, 71});
    const std::uint64_t count = tensor.all.count;
    for (const DType dtype : {DType::f32, DType::bf16}) {
      const std::uint64_t step = tensor.all.elements * bits_of(dtype) / 8;
      Bytes whole(count * step);
      layout->decode(tensor.range(0, count), whole.data(), dtype, {.simd = Simd::portable});
      for (const std::size_t shift : {0, 1, 4, 32}) {
        const std::uint64_t first = count / 3 + shift % 3;
        const std::uint64_t size = (count - first) * step;
        Bytes expected(size + 192, std::byte{0xaa});
        Bytes actual = expected;
        const std::size_t start =
            64 + -reinterpret_cast<std::uintptr_t>(actual.data()) % 64 + shift;
        std::memcpy(&expected[start], &whole[first * step], size);
        layout->decode(tensor.range(first, count - first), &actual[start], dtype,
                       {.bypass_cache = true});
        EXPECT_EQ(std::memcmp(actual.data(), expected.data(), actual.size()), 0)
            << layout->name() << " to " << name_of(dtype) << " at " << shift;
      }
    }
  }
}

TEST_F(Layouts, EncodeOnManyThreadsAsTheyDoInPieces) {
  const Shape shape{1056, 2048};
  const Bytes source = [&] {  // as e4m3fn, without its NaNs
    Bytes bytes = random_bytes(4099, 2);
    for (std::byte& byte : bytes) byte &= std::byte{0xbf};
    while (bytes.size() < elements_of(shape)) {
      const Bytes again = bytes;
      bytes.insert(bytes.end(), again.begin(), again.end());
    }
    return bytes;
  }();
  for (const char* name : {"int8_tensorwise", "nvfp4", "q4_0"}) {
    const auto layout = registry.at(name);
    const Granules all = layout->granules(shape);
    const auto encoded = [&](std::uint64_t split, unsigned threads) {
      std::vector<Bytes> parts;
      for (const PartInfo& part : layout->parts(shape)) parts.emplace_back(part.bytes);
      const std::vector<std::span<std::byte>> companions(parts.begin() + 1, parts.end());
      layout->calibrate(shape, 2, companions);
      for (const auto& [first, end] : {std::pair(split, all.count), std::pair(0UL, split)}) {
        layout->encode(&source[first * all.elements], DType::f8_e4m3fn,
                       {shape, first, end - first, &parts[0][first * all.bytes], companions},
                       {.threads = threads});
      }
      return parts;
    };
    EXPECT_TRUE(encoded(0, 3) == encoded(all.count / 7, 1)) << name;
  }
}

TEST_F(Layouts, TakeAScaleForEachRowOrNoneWithinARange) {
  const std::int8_t codes[] = {1, 2, 3, 4, 5, 6};
  const float scales[] = {10, 100, 1000};
  const auto decoded = [&](std::span<const float> scale) {
    std::vector<float> values(4);
    registry.at("int8_tensorwise")
        ->decode({{3, 2}, 1, 4, &std::as_bytes(std::span(codes))[1], {std::as_bytes(scale)}},
                 values.data(), DType::f32);
    return values;
  };
  EXPECT_THAT(decoded(scales), testing::ElementsAre(20, 300, 400, 5000));
  EXPECT_THAT(decoded({}), testing::ElementsAre(2, 3, 4, 5));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"weight_scale has 8 bytes"},
                     [&] { return decoded(std::span(scales).first(2)); }));
  const float broken[] = {NAN};
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"a scale is nan"}, [&] { return decoded(broken); }));
}

TEST_F(Layouts, AcceptPartsAsFilesHaveThem) {
  const PartInfo input_scale = part_of("input_scale", DType::f32, {});
  const auto accepts = [&](const char* name, const Shape& shape,
                           const std::vector<PartInfo>& parts) {
    EXPECT_NO_THROW(registry.at(name)->validate(shape, parts)) << name;
    EXPECT_EQ(registry.at(name)->padded_shape(parts.back()), shape);
  };
  for (const Shape& scale : {Shape{}, Shape{1}, Shape{6}, Shape{6, 1}}) {
    accepts("float8_e5m2", {6, 4},
            {input_scale, part_of("weight_scale", DType::f32, scale),
             part_of("weight", DType::f8_e5m2, {6, 4})});
  }
  accepts(
      "mxfp8", {200, 96},
      {part_of("weight_scale", DType::u8, {1024}), part_of("weight", DType::f8_e4m3fn, {200, 96})});
  accepts("nvfp4", {208, 112},
          {part_of("weight_scale_2", DType::f32, {1}),
           part_of("weight_scale", DType::f8_e4m3fn, {256, 8}),
           part_of("weight", DType::u8, {208, 56})});
  accepts("q8_0", {3, 64}, {part_of("weight", DType::u8, {3, 68})});
}

TEST_F(Layouts, NameThePartThatIsWrong) {
  const PartInfo data = part_of("weight", DType::i8, {6, 4});
  const PartInfo scale = part_of("weight_scale", DType::f32, {});
  const auto refuses = [&](const std::vector<PartInfo>& parts, std::string_view words) {
    return throws(ErrorCode::invalid_argument, {"int8_tensorwise", words},
                  [&] { registry.at("int8_tensorwise")->validate({6, 4}, parts); });
  };
  EXPECT_TRUE(refuses({data}, "weight_scale is missing"));
  EXPECT_TRUE(refuses({part_of("weight", DType::u8, {6, 4}), scale}, "weight is u8 [6, 4]"));
  EXPECT_TRUE(refuses({data, part_of("weight_scale", DType::f32, {1, 4})}, "is f32 [1, 4]"));
  EXPECT_TRUE(
      refuses({data, scale, part_of("pre_quant_scale", DType::f32, {4})}, "pre_quant_scale"));
  EXPECT_TRUE(refuses({data, scale, scale}, "twice"));
  EXPECT_TRUE(refuses({{"weight", DType::i8, {6, 4}, 23}, scale}, "23 bytes"));
}

TEST_F(Layouts, RefuseWhatTheyCannotHold) {
  const auto refuses = [](std::string_view words, const auto& body) {
    return throws(ErrorCode::invalid_argument, {words}, body);
  };
  const auto q8 = registry.at("q8_0");
  Bytes block(34);
  std::vector<float> values(32, 1e7F);
  EXPECT_TRUE(refuses("inside a block", [&] { return q8->parts({33}); }));
  EXPECT_TRUE(refuses("overflows", [&] { return registry.at("nvfp4")->parts({1ULL << 62, 1}); }));
  EXPECT_TRUE(refuses("matrices", [&] { return registry.at("mxfp8")->parts({~0ULL, 0}); }));
  EXPECT_TRUE(refuses("1 granules",
                      [&] { q8->decode({{32}, 1, 1, block.data()}, values.data(), DType::f32); }));
  EXPECT_TRUE(refuses("not f8_e5m2", [&] {
    q8->decode({{32}, 0, 1, block.data()}, values.data(), DType::f8_e5m2);
  }));
  EXPECT_TRUE(refuses("scale of a block overflows",
                      [&] { q8->encode(values.data(), DType::f32, {{32}, 0, 1, block.data()}); }));
  Bytes unset(4);
  EXPECT_TRUE(refuses("calibrate first", [&] {
    registry.at("float8_e5m2")
        ->encode(values.data(), DType::f32, {{32}, 0, 32, block.data(), {unset}});
  }));
  EXPECT_TRUE(refuses("already", [&] { registry.add(q8); }));
}

TEST_F(Layouts, KnowWhichDevicesMultiplyThemFast) {
  const auto fast_on = [&](const char* backend, const char* architecture,
                           std::vector<DType> dtypes = {}) {
    DeviceInfo device;
    device.backend = backend;
    device.architecture = architecture;
    device.dtypes = std::move(dtypes);
    std::string names;
    for (const auto& layout : registry.all()) {
      if (layout->has_fast_product(device)) names += layout->name() + " ";
    }
    return names;
  };
  EXPECT_EQ(fast_on("cuda", "7.0"), "");
  EXPECT_EQ(fast_on("cuda", "8.6"), "int8_tensorwise ");
  EXPECT_EQ(fast_on("cuda", "9.0"), "float8_e4m3fn float8_e5m2 int8_tensorwise ");
  EXPECT_EQ(fast_on("cuda", "10.0"), "float8_e4m3fn float8_e5m2 int8_tensorwise mxfp8 nvfp4 ");
  EXPECT_EQ(fast_on("cuda", "sm_90"), "");
  EXPECT_EQ(fast_on("xpu", "12.55"), "");
  EXPECT_EQ(fast_on("rocm", "gfx942"), "");
  EXPECT_EQ(fast_on("rocm", "gfx1201", {DType::f8_e4m3fn}), "float8_e4m3fn ");
}

TEST(LargestMagnitude, IgnoresSignsAndIsNotFiniteIfAnElementIsNot) {
  for (const DType dtype :
       {DType::f32, DType::f16, DType::bf16, DType::f8_e4m3fn, DType::f8_e5m2}) {
    const float values[] = {0.5F, -12, 8, NAN};
    Bytes bytes(sizeof values);
    cast(values, DType::f32, bytes.data(), dtype, 4);
    EXPECT_EQ(largest_magnitude(bytes.data(), dtype, 0), 0);
    EXPECT_EQ(largest_magnitude(bytes.data(), dtype, 3), 12);
    EXPECT_TRUE(std::isnan(largest_magnitude(bytes.data(), dtype, 4)));
  }
}

}  // namespace
}  // namespace hoist::testing_support
