// ComfyUI's three ways to mark a quantized layer.
#include "unit/checkpoint/fixture.hpp"

namespace hoist::testing_support {
namespace {

class Marking : public CheckpointFolder {
 protected:
  using Tensors = std::vector<StoredTensor>;

  /// Of a dtype whose elements are bytes.
  static StoredTensor zeros(const std::string& name, const std::string& dtype, const Shape& shape) {
    return {name, dtype, shape, std::vector<std::byte>(elements_of(shape))};
  }

  static Tensors scaled(const std::string& layer, const std::string& dtype,
                        const std::string& scale = "weight_scale") {
    return {zeros(layer + ".weight", dtype, {2, 4}), scalar_tensor(layer + '.' + scale, 0.5F)};
  }

  static Tensors nvfp4() {
    return {zeros("l.weight", "U8", {16, 8}), zeros("l.weight_scale", "F8_E4M3", {128, 4}),
            scalar_tensor("l.weight_scale_2", 1)};
  }

  static std::map<std::string, std::string> table(const std::string& layers) {
    return {{"_quantization_metadata", R"({"format_version":"1.0","layers":{)" + layers + "}}"}};
  }

  Checkpoint open(Tensors tensors, const Tensors& more = {},
                  const std::map<std::string, std::string>& metadata = {}) {
    tensors.insert(tensors.end(), more.begin(), more.end());
    write_safetensors(model, tensors, 0, metadata);
    return Checkpoint::open(model);
  }

  Checkpoint open_int8(const std::string& marker) {
    return open(scaled("l", "I8"), {text_tensor("l.comfy_quant", marker)});
  }

  static std::string layout_in(const Checkpoint& checkpoint, const std::string& layer = "l") {
    const Quantization* found = checkpoint.quantization_of(*checkpoint.find(layer + ".weight"));
    return found != nullptr ? found->layout : "plain";
  }

  /// The initial of each tensor's role.
  static std::string roles_in(const Checkpoint& checkpoint) {
    std::string roles;
    for (const TensorInfo& tensor : checkpoint.tensors()) {
      roles += "wcm"[static_cast<int>(checkpoint.role_of(tensor))];
    }
    return roles;
  }

  /// The file opens with a warning, but the weight is not handed out.
  static testing::AssertionResult is_unusable(const Checkpoint& checkpoint, Phrases phrases) {
    if (checkpoint.warnings().empty()) return testing::AssertionFailure() << "no warning";
    if (auto warned = says(checkpoint.warnings()[0], phrases); !warned) return warned;
    return throws([&] { layout_in(checkpoint); }, ErrorCode::bad_file, phrases);
  }
};

TEST_F(Marking, AMarkerTensorGivesAWeightItsLayoutAndCompanions) {
  const auto opened = open(nvfp4(), {marker_tensor("l", "nvfp4"), scalar_tensor("l.input_scale", 2),
                                     scalar_tensor("l.bias", 0)});
  for (const Checkpoint& checkpoint : {opened, opened.load()}) {
    const Quantization& found = *checkpoint.quantization_of(*checkpoint.find("l.weight"));
    EXPECT_EQ(found.layout, "nvfp4");
    EXPECT_EQ(found.shape, (Shape{16, 16}));
    EXPECT_EQ(found.companions.size(), 3);
    EXPECT_EQ(found.companions.at("weight_scale_2"), checkpoint.find("l.weight_scale_2"));
    EXPECT_EQ(roles_in(checkpoint), "wmcwcc");
    EXPECT_TRUE(checkpoint.warnings().empty());
  }
}

TEST_F(Marking, AMarkerMayRecordTheOriginalShapeAndDtype) {
  const auto checkpoint =
      open(nvfp4(),
           {text_tensor("l.comfy_quant", R"({"format":"nvfp4","group_size":16,)"
                                         R"("orig_shape":[10,12],"orig_dtype":"torch.bfloat16",)"
                                         R"("full_precision_matrix_mult":true})")});
  const Quantization& found = *checkpoint.quantization_of(*checkpoint.find("l.weight"));
  EXPECT_EQ(found.layout, "nvfp4");
  EXPECT_EQ(found.shape, (Shape{10, 12}));
  EXPECT_EQ(found.original_dtype, DType::bf16);
  EXPECT_TRUE(found.full_precision_product);
}

TEST_F(Marking, TheTableInTheMetadataOverridesAMarkerTensor) {
  EXPECT_EQ(layout_in(open(scaled("l", "I8"), {marker_tensor("l", "stale")},
                           table(R"("l":{"format":"int8_tensorwise"})"))),
            "int8_tensorwise");
}

TEST_F(Marking, TheTableMayLeaveOutAPrefixOrNameALayerThatIsGone) {
  const auto checkpoint = open(scaled("model.diffusion_model.l", "I8"), {},
                               table(R"("l":"int8_tensorwise","gone":{"format":"nvfp4"})"));
  EXPECT_EQ(layout_in(checkpoint, "model.diffusion_model.l"), "int8_tensorwise");
  ASSERT_EQ(checkpoint.warnings().size(), 1);
  EXPECT_TRUE(says(checkpoint.warnings()[0], {"have no weight: \"gone\""}));
}

TEST_F(Marking, EachShardMayHaveATableOfItsOwn) {
  write_safetensors(folder / "1", scaled("a", "I8"), 0, table(R"("a":"int8_tensorwise")"));
  write_safetensors(folder / "2", scaled("b", "I8"), 0,
                    table(R"("b":{"format":"int8_tensorwise","convrot":true})"));
  write_file(model, R"({"weight_map":{"a.weight":"1","a.weight_scale":"1",)"
                    R"("b.weight":"2","b.weight_scale":"2"}})");
  const auto checkpoint = Checkpoint::open(model);
  EXPECT_EQ(layout_in(checkpoint, "a"), "int8_tensorwise");
  EXPECT_EQ(layout_in(checkpoint, "b"), "int8_tensorwise+convrot");
}

TEST_F(Marking, TheOldMarkerCoversTheScaledLayersUnderItsPrefix) {
  for (const std::string prefix : {"", "model.unet."}) {
    const auto checkpoint = open(
        scaled(prefix + "a.l", "F8_E5M2", "scale_weight"),
        {scalar_tensor(prefix + "a.l.scale_input", 1), zeros(prefix + "b.weight", "F8_E4M3", {2}),
         zeros(prefix + "scaled_fp8", "F8_E4M3", {0})});
    const Quantization& found =
        *checkpoint.quantization_of(*checkpoint.find(prefix + "a.l.weight"));
    EXPECT_EQ(found.layout, "float8_e5m2");
    EXPECT_EQ(found.companions.at("weight_scale")->name, prefix + "a.l.scale_weight");
    EXPECT_EQ(layout_in(checkpoint, prefix + "b"), "plain");
    EXPECT_EQ(roles_in(checkpoint), "ccwwm");
    EXPECT_TRUE(checkpoint.warnings().empty());
  }
}

TEST_F(Marking, AWideWeightUnderTheOldMarkerIsPlainOnlyIfItsScaleIsOne) {
  const Tensors rest{scalar_tensor("l.weight", 3), zeros("scaled_fp8", "F8_E4M3", {0})};
  const auto checkpoint = open({scalar_tensor("l.scale_weight", 1)}, rest);
  EXPECT_EQ(layout_in(checkpoint), "plain");
  EXPECT_EQ(roles_in(checkpoint), "mwm");
  EXPECT_TRUE(is_unusable(open({scalar_tensor("l.scale_weight", 2)}, rest), {"is f32, not fp8"}));
}

TEST_F(Marking, AnOptionThatChangesTheBytesIsPartOfTheLayoutsName) {
  const std::string start = R"({"format":"int8_tensorwise",)";
  EXPECT_EQ(layout_in(open_int8(start + R"("convrot":false,"per_row":true,"by":"me"})")),
            "int8_tensorwise");
  EXPECT_EQ(layout_in(open_int8(start + R"("params":{"convrot":1}})")), "int8_tensorwise+convrot");
  EXPECT_EQ(layout_in(open_int8(start + R"("shuffled":true})")), "int8_tensorwise+shuffled");
  EXPECT_EQ(layout_in(open_int8(R"({"format":"awq_w4a16"})")), "awq_w4a16");
  EXPECT_EQ(layout_in(open(nvfp4(),
                           {marker_tensor("l", "nvfp4"), scalar_tensor("l.pre_quant_scale", 1)})),
            "nvfp4+pre_quant_scale");
}

TEST_F(Marking, Nvfp4WithoutItsMarkerIsDiagnosedAndNotUsedAsPlainBytes) {
  EXPECT_TRUE(is_unusable(open(nvfp4()), {"\"l.weight\" is u8 with scales", "nvfp4", "marker"}));
  EXPECT_TRUE(is_unusable(open(scaled("l", "I8")), {"is i8 with scales"}));
  EXPECT_TRUE(is_unusable(open_int8(R"({"per_row":true})"), {"names no format"}));
}

TEST_F(Marking, AWeightThatDoesNotFitItsMarkerIsDiagnosed) {
  EXPECT_TRUE(
      is_unusable(open({zeros("l.weight", "I8", {2, 4}), marker_tensor("l", "int8_tensorwise")}),
                  {"\"l.weight\" does not fit its marker", "weight_scale is missing"}));
  EXPECT_TRUE(is_unusable(open_int8(R"({"format":"float8_e4m3fn"})"), {"weight is i8 [2, 4]"}));
  EXPECT_TRUE(
      is_unusable(open_int8(R"({"format":"int8_tensorwise","orig_shape":[9,9]})"), {"[9, 9]"}));
  EXPECT_TRUE(
      is_unusable(open(nvfp4(), {marker_tensor("l", "nvfp4"), scalar_tensor("l.weight_zero", 1)}),
                  {"weight_zero"}));
}

TEST_F(Marking, Fp8WithOneScaleNeedsNoMarker) {
  const auto checkpoint = open(scaled("l", "F8_E4M3"));
  EXPECT_EQ(layout_in(checkpoint), "float8_e4m3fn");
  EXPECT_TRUE(says(checkpoint.warnings()[0], {"no marker", "\"l.weight\""}));
}

TEST_F(Marking, NamesThatOnlyLookLikeCompanionsAreWeights) {
  const auto checkpoint = open({scalar_tensor("l.weight", 1), scalar_tensor("l.weight_scale", 1),
                                scalar_tensor("conv.weight_g", 1)});
  EXPECT_EQ(roles_in(checkpoint), "www");
  EXPECT_EQ(layout_in(checkpoint), "plain");
}

TEST_F(Marking, AMarkerThatCannotBeReadIsRefusedAtOpen) {
  const auto refuses = [&](const std::string& marker, std::string_view cause) {
    return throws([&] { open_int8(marker); }, ErrorCode::bad_file, {"\"l.comfy_quant\"", cause});
  };
  EXPECT_TRUE(refuses("{\"format\"", "is not valid JSON"));
  EXPECT_TRUE(refuses("[]", "not a JSON object"));
  EXPECT_TRUE(refuses(R"({"format":8})", "has 8 for a format"));
  EXPECT_TRUE(refuses(R"({"orig_shape":[-1]})", "not a whole number"));
  EXPECT_TRUE(refuses(R"({"a":)" + std::string(99, '['), "limit of 32 levels"));
  EXPECT_TRUE(refuses(std::string(65'537, ' '), "over the limit of 65536"));
  EXPECT_TRUE(
      throws([&] { open({}, {}, {{"_quantization_metadata", R"({"format_version":"2.0"})"}}); },
             ErrorCode::bad_file, {"format_version \"2.0\""}));
}

}  // namespace
}  // namespace hoist::testing_support
