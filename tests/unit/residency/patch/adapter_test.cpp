#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "hoist/error.hpp"
#include "hoist/patch.hpp"
#include "residency/patch/resolve.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::residency {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing_support::StoredTensor;
using Floats = std::vector<float>;
using Tensors = std::vector<StoredTensor>;

/// Small whole numbers, so that every sum of products is exact.
Floats numbers(const Shape& shape, int seed) {
  Floats values(elements_of(shape));
  for (float& value : values) value = static_cast<float>((seed = (seed * 37 + 11) % 101) % 7 - 3);
  return values;
}

template <class Number = float>
StoredTensor stored(std::string name, Shape shape, const std::vector<Number>& values,
                    std::string dtype = "F32") {
  const auto bytes = std::as_bytes(std::span(values));
  return {std::move(name), std::move(dtype), std::move(shape), {bytes.begin(), bytes.end()}};
}

struct Factors {
  Shape down;
  Shape up;
  int seed = 1;

  [[nodiscard]] Tensors named(const std::string& down_name, const std::string& up_name) const {
    return {stored(down_name, down, numbers(down, seed)),
            stored(up_name, up, numbers(up, seed + 1))};
  }
  [[nodiscard]] Tensors peft(const std::string& key) const {
    return named(key + ".lora_A.weight", key + ".lora_B.weight");
  }
  [[nodiscard]] Tensors kohya(const std::string& key, float alpha) const {
    Tensors tensors = named(key + ".lora_down.weight", key + ".lora_up.weight");
    tensors.push_back(stored(key + ".alpha", {}, Floats{alpha}));
    return tensors;
  }

  [[nodiscard]] Floats product(float scale, bool transposed = false) const {
    const Floats a = numbers(down, seed);
    const Floats b = numbers(up, seed + 1);
    const std::size_t rank = down[0];
    const std::size_t in = a.size() / rank;
    Floats result(up[0] * in);
    for (std::size_t i = 0; i < up[0]; ++i) {
      for (std::size_t j = 0; j < in; ++j) {
        float& sum = result[transposed ? j * up[0] + i : i * in + j];
        for (std::size_t r = 0; r < rank; ++r) sum += scale * b[i * rank + r] * a[r * in + j];
      }
    }
    return result;
  }
};

Tensors operator+(Tensors tensors, const Tensors& more) {
  tensors.insert(tensors.end(), more.begin(), more.end());
  return tensors;
}

void add_at(Floats& sum, std::size_t first, const Floats& part) {
  for (std::size_t i = 0; i < part.size(); ++i) sum.at(first + i) += part[i];
}

class AdapterTest : public testing::Test {
 protected:
  Adapter file(const Tensors& tensors) {
    const auto path = dir.path() / (std::to_string(files_++) + ".safetensors");
    testing_support::write_safetensors(path, tensors);
    return Adapter::open(path);
  }

  Adapter folder(const Tensors& tensors, std::string_view config) {
    const auto path = dir.path() / std::to_string(files_++);
    std::filesystem::create_directory(path);
    testing_support::write_safetensors(path / "adapter_model.safetensors", tensors);
    testing_support::write_safetensors(path / "model.safetensors", {});
    if (!config.empty()) testing_support::write_file(path / "adapter_config.json", config);
    return Adapter::open(path);
  }

  /// What the patches add to each tensor that they touch.
  std::map<std::string, Floats> changes(const std::vector<Patch>& patches) {
    resolved = resolve_patches(base, patches);
    std::map<std::string, Floats> all;
    for (const BaseTensor& tensor : base) {
      const auto found = resolved.tensors.find(tensor.name);
      if (found == resolved.tensors.end()) continue;
      Floats& values = all[found->first] = Floats(elements_of(tensor.shape));
      found->second->merge(0, values);
    }
    return all;
  }

  static std::string refusal(ErrorCode code, const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), code) << error.what();
      return error.what();
    }
    return "(accepted)";
  }

  testing_support::TempDir dir;
  std::vector<BaseTensor> base{{"blocks.0.to_q.weight", {6, 4}}, {"blocks.0.to_q.bias", {6}}};
  ResolvedPatches resolved;
  const std::string weight = "blocks.0.to_q.weight";
  const std::string peft_key = "base_model.model.blocks.0.to_q";
  const Factors pair{{4, 4}, {6, 4}};

 private:
  int files_ = 0;
};

TEST_F(AdapterTest, ReadsEveryCommonNamingOfAPair) {
  const std::pair<std::string, std::string> namings[] = {
      {"base_model.model.blocks.0.to_q.lora_A.weight",
       "base_model.model.blocks.0.to_q.lora_B.weight"},
      {"blocks.0.to_q.lora_A.default.weight", "blocks.0.to_q.lora_B.default.weight"},
      {"transformer.blocks.0.to_q.lora.down.weight", "transformer.blocks.0.to_q.lora.up.weight"},
      {"diffusion_model.blocks.0.to_q.lora_down.weight",
       "diffusion_model.blocks.0.to_q.lora_up.weight"},
      {"lora_unet_blocks_0_to_q.lora_down.weight", "lora_unet_blocks_0_to_q.lora_up.weight"}};
  for (const std::string_view name :
       {"blocks.0.to_q.weight", "model.diffusion_model.blocks.0.to_q.weight"}) {
    base[0].name = name;
    for (const auto& [down, up] : namings) {
      EXPECT_EQ(changes({{file(pair.named(down, up)), -2}})[std::string(name)], pair.product(-2))
          << down;
      EXPECT_THAT(resolved.unmatched, IsEmpty());
    }
  }
}

TEST_F(AdapterTest, ScalesByAnAlphaTensorOfAnyUsualType) {
  for (const StoredTensor& alpha :
       {stored("blocks.0.to_q.alpha", {1}, std::vector<std::int64_t>{2}, "I64"),
        stored("blocks.0.to_q.alpha", {}, std::vector<double>{2}, "F64"),
        stored("blocks.0.to_q.alpha", {}, std::vector<std::uint16_t>{0x4000}, "BF16")}) {
    EXPECT_EQ(changes({{file(pair.peft("blocks.0.to_q") + Tensors{alpha})}})[weight],
              pair.product(0.5));
  }
}

TEST_F(AdapterTest, ScalesAsPeftsConfigurationSays) {
  const std::pair<std::string_view, float> cases[] = {
      {R"({"peft_type": "LORA", "r": 4, "use_dora": false, "target_parameters": []})", 2},
      {"\xEF\xBB\xBF{\"lora_alpha\": 2.0,\r\n\"use_rslora\": true}\r\n", 1},
      {R"({"lora_alpha": 2, "alpha_pattern": {"q": 1, "to_q": 16, "0.to_q": 64}})", 4},
      {R"({"lora_alpha": 2, "alpha_pattern": {"^to_q": 1, "^blocks\\.\\d+\\.to_[qk]": 12}})", 3}};
  for (const auto& [config, scale] : cases) {
    EXPECT_EQ(changes({{folder(pair.peft(peft_key), config)}})[weight], pair.product(scale))
        << config;
  }
}

TEST_F(AdapterTest, ScalesAsTheMetadataOfDiffusersSays) {
  const auto path = dir.path() / "pytorch_lora_weights.safetensors";
  testing_support::write_safetensors(
      path, pair.peft("transformer.blocks.0.to_q"), 0,
      {{"lora_adapter_metadata",
        R"({"text_encoder.lora_alpha": 1, "transformer.lora_alpha": 12})"}});
  EXPECT_EQ(changes({{Adapter::open(path)}})[weight], pair.product(3));
}

// PEFT saves false when its last layer is linear, as GPT-2's head is.
TEST_F(AdapterTest, TransposesASquareWeightThatLiesAsItsNeighboursDo) {
  const Factors square{{2, 4}, {4, 2}};
  base = {{"wide.weight", {4, 6}}, {"square.weight", {4, 4}}};
  auto sums =
      changes({{folder(pair.peft("wide") + square.peft("square"), R"({"lora_alpha": 4})")}});
  EXPECT_EQ(sums["wide.weight"], pair.product(1, true));
  EXPECT_EQ(sums["square.weight"], square.product(2, true));

  for (const bool fans : {false, true}) {
    const Adapter alone =
        folder(square.peft("square"), fans ? R"({"fan_in_fan_out": true})" : R"({"r": 2})");
    EXPECT_EQ(changes({{alone}})["square.weight"], square.product(4, fans));
  }
}

TEST_F(AdapterTest, PatchesConvolutionsAndEmbeddings) {
  base = {{"conv.weight", {5, 3, 3, 3}}, {"proj.weight", {6, 4, 1, 1}}, {"wte.weight", {4, 6}}};
  const Factors conv{{2, 3, 3, 3}, {5, 2, 1, 1}};
  auto sums = changes({{file(conv.kohya("lora_unet_conv", 1) + pair.kohya("lora_unet_proj", 4) +
                             pair.named("wte.lora_embedding_A", "wte.lora_embedding_B"))}});
  EXPECT_EQ(sums["conv.weight"], conv.product(0.5));
  EXPECT_EQ(sums["proj.weight"], pair.product(1));
  EXPECT_EQ(sums["wte.weight"], pair.product(1, true));
}

TEST_F(AdapterTest, AddsDeltasWithOrWithoutAnEnding) {
  const Floats delta = numbers({6, 4}, 3);
  const Floats bias = numbers({6}, 4);
  for (const auto& [for_weight, for_bias] :
       {std::pair{"lora_unet_blocks_0_to_q.diff", "lora_unet_blocks_0_to_q.diff_b"},
        std::pair{"blocks.0.to_q.weight", "blocks.0.to_q.bias"}}) {
    const Adapter adapter = file({stored(for_weight, {6, 4}, delta), stored(for_bias, {6}, bias)});
    auto sums = changes({{adapter, 3}, {adapter, -2}});
    EXPECT_EQ(sums[weight], delta);
    EXPECT_EQ(sums["blocks.0.to_q.bias"], bias);
    EXPECT_TRUE(resolved.tensors[weight]->has_deltas());
  }
}

// A single block of Flux holds q, k, v and the MLP in one weight.
TEST_F(AdapterTest, SendsSeparatePairsToRowsOfFluxsFusedWeights) {
  constexpr std::uint64_t hidden = 8;
  const std::string fused = "single_blocks.0.linear1.weight";
  const std::string joint = "double_blocks.0.img_attn.qkv.weight";
  base = {{joint, {3 * hidden, hidden}}, {fused, {7 * hidden, hidden}}};
  const Factors q{{2, hidden}, {hidden, 2}, 10};
  const Factors v{{4, hidden}, {hidden, 4}, 20};
  const Factors mlp{{2, hidden}, {4 * hidden, 2}, 30};
  const Factors whole{{1, hidden}, {7 * hidden, 1}, 40};
  const std::string single = "transformer.single_transformer_blocks.0.";
  const std::string twin = "transformer.transformer_blocks.0.";
  const Patch parts{file(q.peft(single + "attn.to_q") + v.peft(single + "attn.to_v") +
                         mlp.peft(single + "proj_mlp") + v.peft(twin + "attn.to_k") +
                         q.peft(twin + "attn.add_q_proj")),
                    2,
                    {{single + "attn.to_q", {fused, 0, hidden}},
                     {single + "attn.to_v", {fused, 2 * hidden, hidden}},
                     {single + "proj_mlp", {fused, 3 * hidden}},
                     {twin + "attn.to_k", {joint, hidden, hidden}},
                     {twin + "attn.to_v", {joint, 2 * hidden, hidden}}}};
  auto sums = changes({parts, {file(whole.kohya("lora_unet_single_blocks_0_linear1", 3))}});

  Floats expected = whole.product(3);
  add_at(expected, 0, q.product(2));
  add_at(expected, 2 * hidden * hidden, v.product(2));
  add_at(expected, 3 * hidden * hidden, mlp.product(2));
  EXPECT_EQ(sums[fused], expected);
  expected = Floats(3 * hidden * hidden);
  add_at(expected, hidden * hidden, v.product(2));
  EXPECT_EQ(sums[joint], expected);
  EXPECT_THAT(resolved.unmatched, ElementsAre(twin + "attn.add_q_proj"));

  std::vector<std::size_t> ranks;
  for (const auto& band : resolved.tensors[fused]->bands()) ranks.push_back(band.rank);
  EXPECT_THAT(ranks, ElementsAre(3, 1, 5, 3));
  EXPECT_FALSE(resolved.tensors[fused]->has_deltas());
}

TEST_F(AdapterTest, MergesToTheSameBitsHoweverATensorIsCut) {
  const Adapter delta = file({stored("part", {2, 4}, numbers({2, 4}, 5))});
  const Floats whole = changes({{file(pair.peft("blocks.0.to_q")), 0.37F},
                                {delta, 0.11F, {{"part", {weight, 3, 2}}}}})[weight];
  for (std::size_t cut = 0; cut <= whole.size(); ++cut) {
    Floats values(whole.size());
    resolved.tensors[weight]->merge(cut, std::span(values).subspan(cut));
    resolved.tensors[weight]->merge(0, std::span(values).first(cut));
    ASSERT_EQ(values, whole) << cut;
  }
}

TEST_F(AdapterTest, KnowsWhenTwoStacksDoTheSameToATensor) {
  const Adapter adapter = file(pair.peft("blocks.0.to_q"));
  const auto patch_by = [&](const std::vector<Patch>& patches) {
    return *resolve_patches(base, patches).tensors.at(weight);
  };
  EXPECT_TRUE(patch_by({{adapter}}) == patch_by({{adapter}, {adapter, 0}}));
  EXPECT_FALSE(patch_by({{adapter}}) == patch_by({{adapter, 0.5}}));
  EXPECT_THAT(changes({{adapter, 0}}), IsEmpty());
}

TEST_F(AdapterTest, ReportsKeysForOtherModelsAndTensorsThatAreNoChange) {
  const Factors wider{{2, 9}, {9, 2}};
  const Adapter adapter =
      file(pair.kohya("lora_te1_blocks_0_to_q", 4) + wider.kohya("lora_te2_blocks_0_to_q", 2) +
           pair.kohya("lora_unet_up_10", 1) + pair.kohya("lora_unet_up_9", 1) +
           Tensors{stored("blocks.0.to_q.bias", {6}, Floats(6))});
  const auto sums = changes({{adapter}});
  EXPECT_EQ(sums, (std::map<std::string, Floats>{{weight, pair.product(1)}}));
  EXPECT_THAT(resolved.unmatched, ElementsAre("blocks.0.to_q.bias", "lora_te2_blocks_0_to_q",
                                              "lora_unet_up_9", "lora_unet_up_10"));
  EXPECT_EQ(adapter.keys().size(), 5);
}

TEST_F(AdapterTest, RefusesOtherMethodsByName) {
  const Tensors good = pair.peft(peft_key);
  const std::pair<std::string, std::string> by_tensor[] = {
      {"x.dora_scale", "DoRA"},
      {"x.lora_magnitude_vector.weight", "DoRA"},
      {"x.hada_w1_a", "LoHa"},
      {"x.lokr_w1", "LoKr"},
      {"x.lora_mid.weight", "Tucker"}};
  for (const auto& [name, method] : by_tensor) {
    const Tensors tensors = good + Tensors{stored(name, {1}, Floats(1))};
    EXPECT_THAT(refusal(ErrorCode::unsupported, [&] { file(tensors); }), HasSubstr(method));
  }
  const std::pair<std::string, std::string> by_config[] = {
      {R"({"peft_type": "IA3"})", "IA3"},
      {R"({"use_dora": true})", "DoRA"},
      {R"({"layer_replication": [[0, 4]]})", "layer_replication"},
      {R"({"init_lora_weights": "pissa_niter_4"})", "pissa_niter_4"}};
  for (const auto& option : by_config) {
    EXPECT_THAT(refusal(ErrorCode::unsupported, [&] { folder(good, option.first); }),
                HasSubstr(option.second));
  }
  const Tensors with_head = good + Tensors{stored("base_model.model.score.weight", {1}, Floats(1))};
  EXPECT_THAT(refusal(ErrorCode::unsupported, [&] { folder(with_head, R"({"r": 4})"); }),
              HasSubstr("modules_to_save"));
}

TEST_F(AdapterTest, NamesWhatIsWrongWithAMalformedAdapter) {
  const Tensors good = pair.peft(peft_key);
  const std::pair<Tensors, std::string> files[] = {
      {{}, "no tensors"},
      {{good[0]}, "lacks its lora_B"},
      {Factors{{3, 4}, {6, 2}}.peft("x"), "[3, 4] and [6, 2]"},
      {Factors{{0, 4}, {6, 0}}.peft("x"), "[0, 4] and [6, 0]"},
      {good + pair.named(peft_key + ".lora_A.b.weight", peft_key + ".lora_B.b.weight"),
       "same role"},
      {good + Tensors{stored(peft_key + ".alpha", {2}, Floats(2))}, "not one number"},
      {pair.kohya("x", NAN), "not finite"}};
  for (const auto& bad : files) {
    EXPECT_THAT(refusal(ErrorCode::bad_file, [&] { file(bad.first); }), HasSubstr(bad.second));
  }
  const std::pair<std::string, std::string> configs[] = {
      {"{", "not valid JSON"},
      {"[]", "not a JSON object"},
      {"{}", "has none of"},
      {R"({"lora_alpha": "big"})", "not a number"},
      {R"({"use_rslora": 3})", "not true or false"},
      {R"({"alpha_pattern": {"[": 1}})", "not a regular expression"},
      {R"({"alpha_pattern": {"((.*)*)*(.*)*\\d\\d": 1}})", "too long to match"},
      {std::string(1'000'001, ' '), "over the limit"}};
  for (const auto& bad : configs) {
    EXPECT_THAT(refusal(ErrorCode::bad_file, [&] { folder(good, bad.first); }),
                testing::AllOf(HasSubstr("adapter_config.json"), HasSubstr(bad.second)));
  }
  EXPECT_THAT(refusal(ErrorCode::not_found, [&] { folder(good, ""); }),
              HasSubstr("adapter_config.json"));
}

TEST_F(AdapterTest, NamesWhatDoesNotFitTheModel) {
  base.push_back({"blocks.0.to.q.weight", {6, 4}});
  const Adapter good = file(pair.peft("x"));
  const std::pair<Patch, std::string> cases[] = {
      {{file(Factors{{2, 6}, {4, 2}}.peft("blocks.0.to_q"))}, "adds [4, 6], but tensor"},
      {{file(pair.kohya("lora_unet_blocks_0_to_q", 1))}, "could mean"},
      {{good, 1, {{"x", {"blocks.0.to_q"}}}}, "not a tensor of the model"},
      {{good, 1, {{"x", {weight, 1, UINT64_MAX}}}}, "which has 6"},
      {{good, 1, {{"x", {weight, 2}}}}, "are [4, 4]"},
      {{good, std::numeric_limits<float>::infinity()}, "strength cannot be inf"}};
  for (const auto& bad : cases) {
    EXPECT_THAT(refusal(ErrorCode::invalid_argument, [&] { changes({bad.first}); }),
                HasSubstr(bad.second));
  }
}

TEST_F(AdapterTest, RefusesFactorsThatTrainingHasBlownUp) {
  Tensors tensors = pair.peft("blocks.0.to_q");
  tensors[1] = stored(tensors[1].name, pair.up, Floats(24, NAN));
  EXPECT_THAT(refusal(ErrorCode::bad_file, [&] { changes({{file(tensors)}}); }),
              HasSubstr("lora_B.weight\" has values that are not finite"));
}

}  // namespace
}  // namespace hoist::residency
