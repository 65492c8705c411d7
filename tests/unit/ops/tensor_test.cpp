#include <gmock/gmock.h>

#include <cmath>

#include "unit/ops/fixture.hpp"

namespace hoist::testing_support {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Key;
using testing::Pointwise;

using Quantized = TensorFixture;

TEST_F(Quantized, TellsItsLogicalShapeFromItsStorageAndCountsEveryByte) {
  const QuantizedTensor tensor = quantized("nvfp4", {200, 100}, sim);
  EXPECT_THAT(tensor.shape(), ElementsAre(200, 100));
  EXPECT_THAT(tensor.storage_shape(), ElementsAre(208, 112));
  EXPECT_THAT(tensor.data().shape(), ElementsAre(208, 56));
  EXPECT_EQ(tensor.bytes(), 208 * 56 + 256 * 8 + 4);
  EXPECT_EQ(read_back(runtime, tensor.data().buffer().slice(200 * 56, 8 * 56)), Bytes(8 * 56));
}

TEST_F(Quantized, DecodesToWhatWasQuantizedWithinItsPrecision) {
  const std::pair<const char*, float> bounds[] = {{"float8_e4m3fn", 1 / 28.F},
                                                  {"float8_e5m2", 1 / 14.F},
                                                  {"int8_tensorwise", 1 / 254.F},
                                                  {"mxfp8", 1 / 32.F},
                                                  {"nvfp4", 1 / 6.F},
                                                  {"q8_0", 1 / 220.F},
                                                  {"q4_0", 1 / 8.F}};
  for (const Shape& shape : {Shape{10, 48}, Shape{0, 32}, Shape{3, 0}}) {
    for (const auto& [layout, bound] : bounds) {
      for (const Device& device : {cpu, sim}) {
        EXPECT_THAT(download(quantized(layout, shape, device), device),
                    Pointwise(FloatNear(bound * 1.001F), random_values(shape, 0)))
            << layout << " on " << device.info().id;
      }
    }
  }
}

TEST_F(Quantized, CarriesItsScalesWhereverItGoes) {
  NamedTensors parts = quantized("nvfp4", {20, 40}, cpu).parts();
  parts.emplace("input_scale", upload({0.25F}, {}, cpu));
  const QuantizedTensor tensor(runtime.layouts().at("nvfp4"), {20, 40}, DType::f16, parts);
  const Values expected = download(tensor, cpu);

  const QuantizedTensor moved = runtime.move(tensor, sim);
  const QuantizedTensor pinned = runtime.pin(moved, sim);
  const QuantizedTensor twin = pinned.empty_like(sim);
  runtime.copy(runtime.pin(pinned, sim), twin).wait();
  for (const auto& [name, part] : pinned.parts()) EXPECT_TRUE(part.is_pinned()) << name;
  for (const QuantizedTensor& copy : {moved, runtime.move(pinned, sim), twin}) {
    EXPECT_EQ(copy.form(), tensor.form());
    EXPECT_EQ(download(copy, sim), expected);
    EXPECT_THAT(download(copy.part("input_scale"), sim), ElementsAre(0.25F));
  }
}

TEST_F(Quantized, MovesNothingToWhereItIsWhileACloneIsItsOwn) {
  const QuantizedTensor tensor = quantized("float8_e4m3fn", {4, 8}, sim);
  const Values before = download(tensor, sim);
  const QuantizedTensor same = runtime.move(tensor, sim);
  const QuantizedTensor clone = runtime.clone(tensor, sim);
  const QuantizedTensor other =
      runtime.quantize(upload(Values(32, 7), {4, 8}, sim), "float8_e4m3fn", cpu);

  runtime.copy(other, tensor).wait();
  EXPECT_EQ(download(same, sim), Values(32, 7));
  EXPECT_EQ(download(clone, sim), before);
}

TEST_F(Quantized, ChangesItsDtypeAndTransposesWithoutTouchingMemory) {
  const QuantizedTensor tensor = quantized("mxfp8", {3, 40}, sim);
  const QuantizedTensor view = tensor.as(DType::bf16).transposed();
  EXPECT_EQ(view.data().buffer().data(), tensor.data().buffer().data());
  EXPECT_THAT(view.shape(), ElementsAre(40, 3));
  EXPECT_THAT(view.storage_shape(), ElementsAre(32, 64));
  EXPECT_EQ(view.transposed().as(DType::f32).form(), tensor.form());
  EXPECT_EQ(runtime.clone(view, cpu).form(), view.form());

  const Tensor decoded = runtime.decode(sim.stream(), view);
  EXPECT_EQ(decoded.dtype(), DType::bf16);
  EXPECT_TRUE(decoded.is_transposed());
  EXPECT_THAT(decoded.shape(), ElementsAre(40, 3));
  EXPECT_EQ(download(decoded, sim), download(tensor, sim));  // bf16 holds every value of MXFP8

  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"f32, f16 or bf16, not i8"},
                     [&] { return tensor.as(DType::i8); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"q8_0 [2, 2, 32]", "not a matrix"},
                     [&] { return quantized("q8_0", {2, 2, 32}, cpu).transposed(); }));
}

TEST_F(Quantized, RefusesACopyThatWouldChangeTheMeaningOfBytesAndKeepsTheTarget) {
  const QuantizedTensor target = quantized("int8_tensorwise", {8, 8}, sim);
  const Values before = download(target, sim);
  const auto refuses = [&](const QuantizedTensor& from, std::string_view words) {
    return throws(ErrorCode::invalid_argument, {words}, [&] { runtime.copy(from, target); });
  };
  EXPECT_TRUE(refuses(quantized("float8_e5m2", {8, 8}, sim, 1),
                      "float8_e5m2 [8, 8] into int8_tensorwise [8, 8]"));
  EXPECT_TRUE(refuses(quantized("int8_tensorwise", {4, 16}, sim, 1), "[4, 16]"));
  EXPECT_TRUE(refuses(quantized("int8_tensorwise", {8, 8}, sim, 1).transposed(), "transposed"));
  EXPECT_TRUE(refuses(target.with_parts({{"weight", Tensor::empty(DType::i8, {8, 8}, sim)},
                                         {"weight_scale", upload(Values(8, 1), {8, 1}, sim)}}),
                      "weight_scale (f32 [8, 1])"));
  EXPECT_EQ(download(target, sim), before);
}

TEST_F(Quantized, FlattensToNamedTensorsAndBack) {
  const QuantizedTensor tensor = quantized("nvfp4", {5, 7}, cpu).as(DType::f16).transposed();
  NamedTensors flat = tensor.flatten("h.0.");
  EXPECT_THAT(flat,
              ElementsAre(Key("h.0.weight"), Key("h.0.weight_scale"), Key("h.0.weight_scale_2")));
  flat.emplace("h.0.bias", upload(Values(5), {5}, cpu));
  flat.emplace("h.0.input_scale", upload({2}, {}, cpu));

  const auto back = [&] {
    return QuantizedTensor::unflatten(runtime.layouts(), tensor.form(), flat, "h.0.");
  };
  EXPECT_EQ(back().form(), tensor.form());
  EXPECT_EQ(back().bytes(), tensor.bytes() + 4);
  EXPECT_EQ(download(back(), cpu), download(tensor, cpu));
  flat.erase("h.0.weight_scale_2");
  EXPECT_TRUE(throws(ErrorCode::not_found, {"h.0.weight_scale_2 is missing"}, back));
}

TEST_F(Quantized, IsMadeOverExistingBuffers) {
  const Buffer memory = sim.allocate(256);
  const std::int8_t codes[] = {100, -50, 1, 2};
  const float scales[] = {0.5F, 4};
  runtime.copy(std::as_bytes(std::span(codes)), memory.slice(0, 4)).wait();
  runtime.copy(std::as_bytes(std::span(scales)), memory.slice(64, 8)).wait();
  const auto over = [&](const Tensor& scale) {
    return QuantizedTensor(runtime.layouts().at("int8_tensorwise"), {2, 2}, DType::f32,
                           {{"weight", {DType::i8, {2, 2}, memory}}, {"weight_scale", scale}});
  };
  const Tensor decoded = runtime.decode(
      sim.stream(), over({DType::f32, {2, 1}, memory.slice(64, 8)}), memory.slice(128, 128));
  EXPECT_EQ(decoded.buffer().data(), memory.slice(128, 16).data());
  EXPECT_THAT(download(decoded, sim), ElementsAre(50, -25, 4, 8));

  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"weight_scale is on cpu:0", "sim:0"},
                     [&] { return over(upload({1}, {}, cpu)); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"weight_scale is f16"},
                     [&] { return over({DType::f16, {}, memory}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"f32 [65] needs 260 bytes", "has 256"},
                     [&] { return Tensor(DType::f32, {65}, memory); }));
}

TEST_F(Quantized, SaysWhyItCannotBeMade) {
  const auto refuses = [&](const Tensor& from, const char* layout, ErrorCode code,
                           std::string_view words) {
    return throws(code, {words}, [&] { return runtime.quantize(from, layout, cpu); });
  };
  const Tensor good = upload(Values(256, 1), {256}, cpu);
  EXPECT_TRUE(refuses(good, "awq", ErrorCode::unsupported, "unknown layout \"awq\""));
  EXPECT_TRUE(refuses(good, "q4_k", ErrorCode::unsupported, "not encoded"));
  EXPECT_TRUE(refuses(good, "nvfp4", ErrorCode::invalid_argument, "matrices"));
  EXPECT_TRUE(refuses(Tensor::empty(DType::i32, {32}, cpu), "q8_0", ErrorCode::unsupported, "i32"));
  for (const char* layout : {"q8_0", "mxfp8", "nvfp4", "float8_e4m3fn"}) {
    EXPECT_TRUE(refuses(upload(Values(32, NAN), {1, 32}, cpu), layout, ErrorCode::invalid_argument,
                        "finite"));
  }
}

TEST_F(Quantized, MayHaveALayoutOfTheApplicationsOwn) {
  runtime.add_layout(std::make_shared<OffsetLayout>());
  const Values values{-2.5F, 0.5F, 99.5F};
  // No plugin knows it, so the simulated device's copy is decoded by way of the host.
  for (const Device& device : {cpu, sim}) {
    EXPECT_EQ(download(runtime.quantize(upload(values, {3}, device), "offset", device), device),
              values);
  }
  EXPECT_EQ(make_runtime().layouts().find("offset"), nullptr);
}

}  // namespace
}  // namespace hoist::testing_support
