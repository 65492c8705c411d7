#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "unit/ops/fixture.hpp"

namespace hoist::testing_support {
namespace {

class Dispatch : public TensorFixture {
 protected:
  /// Registers a handler of "op" on sim, which notes its label when it is asked.
  void offer(const std::string& layout, const std::string& label, bool takes) {
    runtime.add_handler({"op", layout, "sim"}, [this, label, takes](const Call& /*call*/) {
      asked.push_back(label);
      return takes;
    });
  }

  std::vector<std::string> asked_for(const std::vector<Operand>& inputs) {
    runtime.dispatch(sim.stream(), "op", inputs, output);
    return std::exchange(asked, {});
  }

  std::vector<std::string> asked;
  Tensor output = Tensor::empty(DType::f32, {2, 32}, sim);
};

TEST_F(Dispatch, TriesTheLayoutThenItsParentsThenThePlainOperation) {
  using testing::ElementsAre;
  const QuantizedTensor weight = quantized("float8_e4m3fn", {2, 32}, sim);
  offer("plain", "plain", true);
  offer("float8", "family", false);
  offer("float8_e4m3fn", "own", false);
  offer("scaled", "wider family", false);
  offer("nvfp4", "another layout", true);
  runtime.add_handler({"op", "float8_e4m3fn", "cpu"}, [](const Call&) { return true; });
  runtime.add_handler({"other", "float8_e4m3fn", "sim"}, [](const Call&) { return true; });
  EXPECT_THAT(asked_for({output, weight}), ElementsAre("own", "family", "wider family", "plain"));
  EXPECT_THAT(asked_for({output}), ElementsAre("plain"));
  EXPECT_THAT(asked_for({weight, quantized("nvfp4", {2, 32}, sim)}),
              ElementsAre("own", "another layout"));

  offer("float8", "later", true);
  EXPECT_THAT(asked_for({weight}), ElementsAre("own", "later"));
  EXPECT_EQ(runtime.fallbacks().at(0).count, 1);
}

TEST_F(Dispatch, GivesThePlainHandlerDecodedValuesThatLastForItsWorkAndCountsThem) {
  runtime.add_handler({"copy", plain_layout, "sim"}, [](const Call& call) {
    const float* from = std::get<Tensor>(call.inputs[0]).buffer().data<float>();
    call.stream.run([from, to = call.output.buffer().data<float>()] { std::copy_n(from, 64, to); });
    return true;
  });
  const QuantizedTensor weight = quantized("q8_0", {2, 32}, sim);
  const Values expected = download(weight, sim);
  Gate gate;
  sim.stream().run(gate.waiter());
  for (int i = 0; i < 3; ++i) runtime.dispatch(sim.stream(), "copy", {weight}, output);
  gate.open();
  EXPECT_EQ(download(output, sim), expected);

  const std::vector<Fallback> fallbacks = runtime.fallbacks();
  ASSERT_EQ(fallbacks.size(), 1);
  EXPECT_EQ(fallbacks[0].key, (HandlerKey{"copy", "q8_0", "sim"}));
  EXPECT_EQ(fallbacks[0].count, 3);
  EXPECT_EQ(fallbacks[0].decoded_bytes, 3 * 64 * 4);
}

TEST_F(Dispatch, SaysWhatIsMissingOrMisplaced) {
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"sim:0", "\"op\"", "q8_0 [32]", "plain"},
                     [&] { asked_for({quantized("q8_0", {32}, sim)}); }));
  EXPECT_TRUE(runtime.fallbacks().empty());
  offer("plain", "plain", true);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"q8_0 [32], which is on cpu:0"},
                     [&] { asked_for({quantized("q8_0", {32}, cpu)}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"on the host"},
                     [&] { asked_for({runtime.pin(output, sim)}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"another runtime"},
                     [&] { make_runtime().dispatch(sim.stream(), "op", {}, output); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"not a backend"},
                     [&] { runtime.add_handler({"op", "plain", "sim:0"}, host_linear()); }));
}

class Linear : public TensorFixture {
 protected:
  /// Compares with the sum as it is defined, in double, over the weight's decoded values.
  void check(const auto& weight, std::uint64_t m, const Device& device) {
    const std::uint64_t n = weight.shape()[0];
    const std::uint64_t k = weight.shape()[1];
    const Values x = random_values({m, k}, 1);
    const Values bias = random_values({n}, 2);
    const Tensor y = Tensor::empty(DType::f32, {m, n}, device);
    runtime.dispatch(device.stream(), "linear",
                     {upload(x, {m, k}, device), weight, upload(bias, {n}, device)}, y);
    const Values actual = download(y, device);
    const Values w = download(weight, device);
    const auto [row_step, step] = weight.is_transposed() ? std::pair(1UL, n) : std::pair(k, 1UL);
    double worst = 0;
    for (std::uint64_t i = 0; i < m * n; ++i) {
      const float* left = x.data() + i / n * k;
      const float* right = w.data() + i % n * row_step;
      double error = double{bias[i % n]} - actual[i];
      for (std::uint64_t j = 0; j < k; ++j) error += double{left[j]} * right[j * step];
      if (!(std::abs(error) <= worst)) worst = std::isnan(error) ? 1e9 : std::abs(error);
    }
    EXPECT_LT(worst, 2e-4) << m << " by " << format_shape(weight.shape());
  }
};

TEST_F(Linear, TakesEveryLayoutAsItIsInEitherOrientation) {
  for (const auto layouts = runtime.layouts(); const auto& layout : layouts.all()) {
    if (!layout->info().encodes) continue;
    SCOPED_TRACE(layout->name());
    // The blocks of GGUF span these rows.
    const QuantizedTensor weight = quantized(layout->name(), {16, 50}, cpu);
    for (const std::uint64_t m : {0, 1, 70}) {
      check(weight, m, cpu);
      check(weight.as(DType::bf16).transposed(), m, cpu);
    }
  }
  EXPECT_TRUE(runtime.fallbacks().empty());
}

TEST_F(Linear, JoinsTilesThatBeginInsideBlocks) {
  const QuantizedTensor weight = quantized("q4_0", {416, 333}, cpu);
  for (const std::uint64_t m : {1, 3}) {
    check(weight.as(DType::f16), m, cpu);
    check(weight.transposed(), m, cpu);
  }
}

TEST_F(Linear, TakesPlainWeightsAndAnyNumberOfLeadingExtents) {
  check(upload(random_values({7, 33}, 3), {7, 33}, cpu, DType::f8_e4m3fn), 9, cpu);
  check(upload(random_values({7, 33}, 3), {7, 33}, cpu, DType::f16).transposed(), 2, cpu);
  check(upload({}, {3, 0}, cpu), 2, cpu);

  const Tensor y = Tensor::empty(DType::bf16, {2, 1, 1}, cpu);
  runtime.dispatch(cpu.stream(), "linear",
                   {upload({1, 2, 3, 4}, {2, 1, 2}, cpu, DType::f16), upload({10, 1}, {1, 2}, cpu)},
                   y);
  EXPECT_THAT(download(y, cpu), testing::ElementsAre(12, 34));
}

TEST_F(Linear, NeedsNoRoomForADecodedWeightUnlessItFallsBack) {
  runtime.add_layout(std::make_shared<OffsetLayout>());
  runtime.add_handler({"linear", "plain", "sim"}, host_linear());
  runtime.add_handler({"linear", "gguf", "sim"}, host_linear());
  const Shape shape{1024, 1024};
  const auto zeros = [&](const char* layout) {
    return runtime.quantize(upload(Values(1 << 20), shape, cpu), layout, sim);
  };
  const QuantizedTensor known = zeros("q8_0");
  const QuantizedTensor unknown = zeros("offset");
  const Tensor x = upload(Values(1024, 1), {1024}, sim);
  const Tensor y = Tensor::empty(DType::f32, {1024}, sim);
  runtime.dispatch(sim.stream(), "linear", {x, unknown}, y);
  EXPECT_EQ(download(y, sim), Values(1024, 512));
  EXPECT_EQ(runtime.fallbacks().at(0).decoded_bytes, 4 * mib);

  sim.empty_cache();
  sim.set_budget(sim.memory().reserved_bytes);
  runtime.dispatch(sim.stream(), "linear", {x, known}, y);
  EXPECT_EQ(download(y, sim), Values(1024, 0));
  EXPECT_EQ(runtime.fallbacks().size(), 1);
}

TEST_F(Linear, FallsBackFarAheadOfItsStreamInTheRoomOfOneDecodedWeight) {
  runtime.add_handler({"linear", "plain", "sim"}, host_linear());
  const Tensor y = Tensor::empty(DType::f32, {512}, sim);
  Gate gate;
  {
    const QuantizedTensor weight = quantized("q8_0", {512, 1024}, sim);
    const Tensor x = upload(Values(1024), {1024}, sim);
    const Tensor bias = upload(Values(512, 3), {512}, sim);
    sim.stream().run(gate.waiter());
    runtime.dispatch(sim.stream(), "linear", {x, weight}, y);
    sim.set_budget(sim.memory().reserved_bytes);
    for (int i = 0; i < 20; ++i) runtime.dispatch(sim.stream(), "linear", {x, weight, bias}, y);
  }
  EXPECT_GT(sim.memory().active_bytes, 512 * 1024) << "the inputs are kept for the queued work";
  gate.open();
  EXPECT_EQ(download(y, sim), Values(512, 3));
}

TEST_F(Linear, DecodesAQuantizedInputFirst) {
  const QuantizedTensor x = runtime.quantize(upload({127, -3}, {2}, cpu), "int8_tensorwise", cpu);
  const Tensor y = Tensor::empty(DType::f32, {1}, cpu);
  runtime.dispatch(cpu.stream(), "linear", {x, upload({1, 2}, {1, 2}, cpu)}, y);
  EXPECT_THAT(download(y, cpu), testing::ElementsAre(121));
  EXPECT_EQ(runtime.fallbacks().at(0).key.layout, "int8_tensorwise");
}

TEST_F(Linear, RefusesTensorsThatDoNotFit) {
  const auto plain = [&](const Shape& shape) { return Tensor::empty(DType::f32, shape, cpu); };
  const auto refuses = [&](const std::vector<Operand>& inputs, std::string_view words) {
    return throws(ErrorCode::invalid_argument, {words},
                  [&] { runtime.dispatch(cpu.stream(), "linear", inputs, plain({2, 4})); });
  };
  const QuantizedTensor weight = quantized("nvfp4", {4, 8}, cpu);
  EXPECT_TRUE(refuses({weight}, "not 1"));
  EXPECT_TRUE(refuses({plain({2, 16}), weight}, "f32 [2, 16] and nvfp4 [4, 8]"));
  EXPECT_TRUE(refuses({plain({3, 8}), weight}, "the output is f32 [2, 4], but must be [3, 4]"));
  EXPECT_TRUE(refuses({plain({2, 8}), weight, plain({8})}, "the bias"));
  EXPECT_TRUE(refuses({plain({8, 2}).transposed(), weight}, "row-major"));
}

}  // namespace
}  // namespace hoist::testing_support
