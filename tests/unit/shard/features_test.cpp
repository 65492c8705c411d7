// Models whose matrices are cut by output feature.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

namespace hoist {
namespace {

using namespace testing_support;

class TensorSplit : public testing::Test {
 protected:
  using Floats = std::vector<float>;

  /// Small whole numbers, whose sums are exact in any order.
  static Floats numbers(std::size_t count, unsigned seed) {
    std::minstd_rand random(seed + 1);
    Floats values(count);
    for (float& value : values) value = static_cast<float>(random() % 17) - 8;
    return values;
  }
  static StoredTensor floats(std::string name, const Shape& shape, unsigned seed) {
    return {std::move(name), "F32", shape, bytes_from(numbers(elements_of(shape), seed))};
  }
  [[nodiscard]] Checkpoint save(const std::vector<StoredTensor>& tensors) const {
    write_safetensors(folder.path() / "model.safetensors", tensors);
    return Checkpoint::open(folder.path() / "model.safetensors");
  }
  [[nodiscard]] Bytes held(const Model& model, const std::string& name) const {
    const Stream stream = model.device().stream();
    const Lease lease = model.lease(name.substr(0, name.find('.', 2)), stream);
    const Weight weight = lease[name];
    return read_back(runtime, weight.buffer, {.after = {runtime.record(stream)}});
  }

  /// Each stage must have its features of a matrix of f32, as one device has them.
  void expect_features(const SplitModel& model, const Model& whole, const std::string& name,
                       std::uint64_t rows, std::size_t dimension) const {
    const Bytes all = held(whole, name);
    const std::uint64_t pitch = all.size() / rows;
    std::uint64_t next = 0;
    for (const Stage& stage : model.stages()) {
      const auto [first, count] = model.features_of(name)[stage.index];
      EXPECT_EQ(first, std::exchange(next, first + count));
      Bytes expected;
      for (std::uint64_t at = 0; at < all.size(); ++at) {
        const std::uint64_t feature = dimension == 0 ? at / pitch : at % pitch / sizeof(float);
        if (feature >= first && feature < next) expected.push_back(all[at]);
      }
      EXPECT_TRUE(held(stage.model, name) == expected) << name << " on stage " << stage.index;
    }
    EXPECT_EQ(next, dimension == 0 ? rows : pitch / sizeof(float));
  }

  const TempDir folder;
  const Runtime runtime = make_runtime({"backends.sim.devices=2", "backends.sim.jitter=20us"});
  const std::vector<Device> devices{runtime.device("sim:0"), runtime.device("cpu"),
                                    runtime.device("sim:1")};
};

TEST_F(TensorSplit, GatheredProductsOfStreamedShardsEqualTheWholeProduct) {
  constexpr std::uint64_t inputs = 64;
  constexpr std::uint64_t outputs = 50;
  constexpr unsigned layers = 6;
  std::vector<StoredTensor> tensors;
  tensors.reserve(std::size_t{2} * layers);
  for (unsigned layer = 0; layer < layers; ++layer) {
    tensors.push_back(floats("h." + std::to_string(layer) + ".weight", {outputs, inputs}, layer));
    tensors.push_back(floats("h." + std::to_string(layer) + ".bias", {outputs}, 100 + layer));
  }
  // Without compute times the measured links would decide, and a small share might not stream.
  const SplitModel model =
      runtime.load_split(save(tensors), devices, {.memory = 12 * kib},
                         {.split = Split::tensor, .compute_times = std::vector(3, Seconds(1))});
  const Floats x = numbers(2 * inputs, 200);
  const auto product = [&x](const float* weight, const float* bias, std::size_t count, float* y) {
    for (std::size_t i = 0; i < 2 * count; ++i) {
      y[i] = bias[i % count];
      for (std::size_t k = 0; k < inputs; ++k) {
        y[i] += x[i / count * inputs + k] * weight[i % count * inputs + k];
      }
    }
  };

  for (unsigned layer = 0; layer < layers; ++layer) {
    std::vector<Tensor> results;
    for (const Stage& stage : model.stages()) {
      const Stream stream = stage.model.device().stream();
      const Lease lease = stage.model.lease(layer, stream);
      const std::uint64_t count = lease["weight"].shape[0];
      results.push_back(Tensor::empty(DType::f32, {2, count}, stage.model.device()));
      stream.run([=, weight = lease["weight"].data<float>(), bias = lease["bias"].data<float>(),
                  y = results.back().buffer().data<float>()] { product(weight, bias, count, y); });
    }
    Floats on_host(2 * outputs);
    const Tensor on_device = Tensor::empty(DType::f32, {2, outputs}, devices[2]);
    model.gather(results, {{on_host, DType::f32, {2, outputs}}, on_device.view()}).wait();

    Floats expected(2 * outputs);
    product(numbers(outputs * inputs, layer).data(), numbers(outputs, 100 + layer).data(), outputs,
            expected.data());
    EXPECT_EQ(on_host, expected);
    EXPECT_EQ(read_back(runtime, on_device.buffer()), bytes_from(expected));
  }
  for (const StagePlan& stage : model.plan().stages) EXPECT_GT(stage.streamed_bytes, 0U);
}

TEST_F(TensorSplit, ResultsThatOnlyHaveTheRightSizeAreNotGathered) {
  const SplitModel model = runtime.load_split(save({floats("h.0.weight", {6, 4}, 1)}), devices, {},
                                              {.split = Split::tensor});
  const auto refuses = [&](const Tensor& odd, std::string_view words) {
    const Tensor right = Tensor::empty(DType::f16, {2, 2}, devices[0]);
    const Tensor whole = Tensor::empty(DType::f16, {2, 6}, devices[0]);
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"result 1", words, "must be f16 [2, 2]"},
                       [&] { return model.gather({right, odd, right}, {whole.view()}); }));
  };
  refuses(Tensor::empty(DType::bf16, {2, 2}, devices[1]), "bf16");
  refuses(Tensor::empty(DType::f16, {1, 2, 2}, devices[1]), "[1, 2, 2]");
  refuses(Tensor::empty(DType::f16, {2, 2}, devices[1]).transposed(), "transposed");
}

TEST_F(TensorSplit, AnAutomaticDTypeIsF32WhereTheDevicesDisagree) {
  const Checkpoint file = save({floats("h.0.weight", {6, 4}, 1), floats("h.1.weight", {6, 4}, 2)});
  const auto expect_dtype = [&](const std::vector<Device>& on, Split split, DType dtype) {
    const SplitModel model = runtime.load_split(file, on, {.auto_dtype = true}, {.split = split});
    ASSERT_EQ(model.stages().size(), 2U);
    for (const Stage& stage : model.stages()) {
      const Lease lease = stage.model.lease(0, stage.model.device().stream());
      EXPECT_EQ(lease["weight"].dtype, dtype);
    }
  };
  for (const Split split : {Split::pipeline, Split::data, Split::tensor}) {
    expect_dtype({devices[0], devices[2]}, split, DType::f16);
    expect_dtype({devices[0], devices[1]}, split, DType::f32);
  }
}

TEST_F(TensorSplit, MatricesAreCutWhereTheirOutputsLieAndVectorsOnlyIfTheyAreBiases) {
  const Checkpoint file =
      save({floats("h.0.conv.weight", {700, 401}, 1), floats("h.0.conv.bias", {401}, 2),
            floats("h.0.norm.weight", {9}, 3), floats("h.0.norm.bias", {9}, 4),
            floats("h.0.table", {9, 9}, 5), floats("h.0.pair.weight", {2, 9}, 6)});
  const Model whole = runtime.load(file, devices[0]);
  for (const Checkpoint& source : {file, file.load()}) {
    const SplitModel model = runtime.load_split(
        source, devices, {},
        {.split = Split::tensor,
         .output_dimensions = {{"h.0.conv.weight", 1}, {"h.0.table", std::nullopt}}});
    expect_features(model, whole, "h.0.conv.weight", 700, 1);
    expect_features(model, whole, "h.0.conv.bias", 401, 0);
    expect_features(model, whole, "h.0.pair.weight", 2, 0);
    for (const char* name : {"h.0.norm.weight", "h.0.norm.bias", "h.0.table"}) {
      EXPECT_TRUE(model.features_of(name).empty());
      EXPECT_EQ(held(model.stages()[2].model, name), held(whole, name));
    }
  }
}

TEST_F(TensorSplit, QuantizedShardsDecodeToTheirPartOfTheWhole) {
  const Checkpoint plain =
      save({floats("h.0.rows.weight", {264, 64}, 1), floats("h.0.columns.weight", {32, 288}, 2)});
  std::vector<Checkpoint> packed;
  for (const std::string layout : {"float8_e4m3fn", "int8_tensorwise", "mxfp8", "nvfp4", "q4_0"}) {
    convert(plain, folder.path() / layout, layout);
    packed.push_back(Checkpoint::open(folder.path() / layout));
  }
  Bytes blocks = random_bytes(std::size_t{264} * 2 * 34, 3);
  for (std::size_t at = 1; at < blocks.size(); at += 34) blocks[at] &= std::byte{0x3f};  // finite
  packed.push_back(Checkpoint::from_memory({{"h.0.rows.weight", DType::q8_0, {264, 64}, blocks},
                                            {"h.0.columns.weight",
                                             DType::q8_0,
                                             {32, 288},
                                             std::span(blocks).first(std::size_t{288} * 34)}},
                                           nullptr));

  for (const Checkpoint& checkpoint : packed) {
    SCOPED_TRACE(checkpoint.path());
    const ModelOptions options{.dtype = DType::f32, .shapes = {{"h.0.rows.weight", {264, 64}}}};
    const Model whole = runtime.load(checkpoint, devices[0], options);
    const SplitModel model = runtime.load_split(
        checkpoint, devices, options,
        {.split = Split::tensor, .output_dimensions = {{"h.0.columns.weight", 1}}});
    expect_features(model, whole, "h.0.rows.weight", 264, 0);
    expect_features(model, whole, "h.0.columns.weight", 32, 1);
    EXPECT_GT(model.features_of("h.0.rows.weight")[1].count, 0U);
  }
}

TEST_F(TensorSplit, SharesGoBySpeedAndAMatrixMayExceedEveryBudget) {
  const Checkpoint file = save({floats("h.0.weight", {120, 256}, 1)});
  SplitOptions split{.split = Split::tensor, .compute_times = {Seconds(6), Seconds(3), Seconds(2)}};
  const auto rows = [&](std::uint64_t memory) {
    const SplitModel model = runtime.load_split(file, devices, {.memory = memory}, split);
    const auto runs = model.features_of("h.0.weight");
    return std::array{runs[0].count, runs[1].count, runs[2].count};
  };
  EXPECT_EQ(rows(100 * kib), (std::array<std::uint64_t, 3>{20, 40, 60}));
  EXPECT_EQ(rows(40 * kib), (std::array<std::uint64_t, 3>{40, 40, 40}));
  EXPECT_TRUE(
      throws(ErrorCode::budget_too_small, {"1.0 KiB short"}, [&] { return rows(39 * kib); }));

  split.output_dimensions = {{"h.0.weight", 2}};
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"no dimension 2"}, [&] { return rows(mib); }));
  split.output_dimensions = {{"absent", 0}};
  EXPECT_TRUE(throws(ErrorCode::not_found, {"absent"}, [&] { return rows(mib); }));
}

}  // namespace
}  // namespace hoist
