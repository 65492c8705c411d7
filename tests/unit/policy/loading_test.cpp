// What the runtime does with the policy's answers.
#include <thread>
#include <tuple>

#include "devices.hpp"
#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

using testing::ElementsAre;

class PolicyLoading : public testing::Test {
 protected:
  PolicyLoading() {
    write_safetensors(file("model.safetensors"),
                      {{"h.0.weight", "F32", {2, 2}, bytes_from(std::vector{1.F, 2.F, 3.F, 4.F})}});
  }

  [[nodiscard]] std::filesystem::path file(const std::string& name) const {
    return folder_.path() / name;
  }
  [[nodiscard]] Checkpoint floats() const { return Checkpoint::open(file("model.safetensors")); }

  /// `sim` is the best device.
  [[nodiscard]] Config config(const std::string& toml = "") const {
    write_file(file("hoist.toml"), toml);
    return config_for(PLUGIN_FOLDER)
        .set("plugins.prefer=sim,cpu")
        .set("plugins.allowed=sim,cpu")
        .set("backends.sim.bandwidth=20GB/s")
        .read_file(file("hoist.toml"));
  }
  static Policy rule(const std::string& lines) {
    return Policy().read_text("version = 1\n[rule.test]\n" + lines);
  }

  static std::vector<float> values(const Runtime& runtime, const Model& model) {
    const Stream stream = model.device().stream();
    const Lease lease = model.lease(0, stream);
    const Weight weight = lease["weight"];
    EXPECT_EQ(weight.dtype, model.choice().dtype.value_or(DType::f32));
    const Bytes bytes = read_back(runtime, weight.buffer, {.after = {runtime.record(stream)}});
    std::vector<float> result(4);
    cast(bytes.data(), weight.dtype, result.data(), DType::f32, result.size());
    return result;
  }

  const LayeredModel layers{8, 8 * kib};

 private:
  TempDir folder_;
};

TEST_F(PolicyLoading, AnAutomaticDTypeFollowsTheDeviceAndTheRole) {
  const Runtime runtime(config());
  const Model main = runtime.load(floats(), {.auto_dtype = true});
  const Model decoder = runtime.load(floats(), {.role = Role::decoder, .auto_dtype = true});
  const Model encoder = runtime.load(floats(), runtime.device("cpu"),
                                     {.role = Role::text_encoder, .auto_dtype = true});
  EXPECT_EQ(main.choice().dtype, DType::f16);
  EXPECT_EQ(decoder.choice().dtype, DType::bf16);
  EXPECT_EQ(encoder.choice().dtype, DType::f16);
  EXPECT_EQ(encoder.choice().compute_dtype, DType::f32);
  for (const Model& model : {main, decoder, encoder}) {
    EXPECT_THAT(values(runtime, model), ElementsAre(1, 2, 3, 4));
  }
  EXPECT_THAT(decoder.with_patches({}).choice().reasons, mentions("a decoder is held in bf16"));
  EXPECT_EQ(runtime.plan(floats(), main.device(), {.auto_dtype = true}).model_bytes, 8);
  EXPECT_EQ(runtime.load(floats()).choice().dtype, std::nullopt);
}

TEST_F(PolicyLoading, AModelThatForbidsF16IsLoadedInF32WhereBf16IsLacking) {
  const ModelOptions options{.auto_dtype = true, .tolerates = {DType::bf16, DType::f32}};
  const Runtime lacking(config(), rule("bf16 = false"));
  const Model model = lacking.load(floats(), options);
  EXPECT_EQ(model.choice().dtype, DType::f32);
  EXPECT_THAT(values(lacking, model), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(Runtime(config()).load(floats(), options).choice().dtype, DType::bf16);
}

TEST_F(PolicyLoading, ABudgetOrAModelsLimitMakesMemoryTight) {
  const Policy old_card = rule("weights = 'f32'\ntight_weights = 'f16'");
  const auto dtype = [&](const std::string& toml, std::optional<std::uint64_t> limit) {
    return Runtime(config(toml), old_card)
        .choose(floats(), std::nullopt, {.memory = limit, .auto_dtype = true})
        .dtype;
  };
  EXPECT_EQ(dtype("", {}), DType::f32);
  EXPECT_EQ(dtype("devices.sim.memory = '1GiB'", {}), DType::f16);
  EXPECT_EQ(dtype("", gib), DType::f16);
}

TEST_F(PolicyLoading, NarrowWeightsStayAsStoredAndWidenAtUse) {
  // 1, 2, 3 and 4 in f8_e4m3fn.
  write_safetensors(
      file("fp8.safetensors"),
      {{"h.0.weight", "F8_E4M3", {2, 2}, bytes_from<char>({0x38, 0x40, 0x44, 0x48})}});
  const Runtime runtime(config());
  const Model model = runtime.load(Checkpoint::open(file("fp8.safetensors")), {.auto_dtype = true});
  EXPECT_EQ(model.stats().model_bytes, 4);
  EXPECT_THAT(values(runtime, model), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(model.choice().reasons, mentions("stay as stored"));
}

TEST_F(PolicyLoading, AModelFirstLoadedToTheHostEvictsNothingUntilItIsUsed) {
  const Runtime runtime(config("devices.sim = { memory = '64KiB', mode = 'high' }"));
  const Model main = runtime.load(layers.open());
  const Model decoder = runtime.load(layers.open(), {.role = Role::decoder});
  EXPECT_EQ(decoder.choice().first_loaded_to, Side::host);
  EXPECT_EQ(decoder.stats().reserved_bytes, 0);
  EXPECT_EQ(main.stats().resident_bytes, 64 * kib);
  layers.run(decoder, decoder.device().stream());
  EXPECT_EQ(decoder.stats().resident_bytes, 64 * kib);
  layers.run(main, main.device().stream());
}

TEST_F(PolicyLoading, TheMainModelStartsWhereThereIsMoreFreeMemory) {
  const auto resident = [&](const std::string& toml, const ModelOptions& options = {}) {
    return Runtime(config(toml)).load(layers.open(), options).stats().resident_bytes;
  };
  EXPECT_EQ(resident("host.memory = '64MiB'\ndevices.sim.memory = '65MiB'"), 64 * kib);
  EXPECT_EQ(resident("host.memory = '64MiB'\ndevices.sim.memory = '63MiB'"), 0);
  EXPECT_EQ(resident("devices.sim.memory = '1MiB'", {.stays = true}), 64 * kib);
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"8.0 KiB"},
                     [&] { resident("devices.sim.memory = '4KiB'"); }));
}

TEST_F(PolicyLoading, AModelThatRestsOnTheDeviceIsEvictedLast) {
  const Runtime runtime(config("devices.sim = { memory = '128KiB', mode = 'high' }"));
  const Model main = runtime.load(layers.open());
  const Model decoder = runtime.load(layers.open(), {.role = Role::decoder});
  layers.run(decoder, decoder.device().stream());
  EXPECT_EQ(main.device().reclaim(64 * kib), 64 * kib);
  EXPECT_EQ(main.stats().resident_bytes, 64 * kib);
  EXPECT_EQ(decoder.stats().resident_bytes, 0);
}

TEST_F(PolicyLoading, OnlyAModelThatRestsOnTheHostLeavesWhenIdle) {
  const Runtime runtime(config("devices.sim.mode = 'high'\nresidency.idle_timeout = '10ms'"));
  const Model main = runtime.load(layers.open());
  const Model decoder = runtime.load(layers.open(), {.role = Role::decoder});
  layers.run(decoder, decoder.device().stream());
  while (decoder.stats().resident_bytes > 0) std::this_thread::yield();
  EXPECT_EQ(main.stats().resident_bytes, 64 * kib);
}

TEST_F(PolicyLoading, WithoutACpuDeviceATextEncoderStaysOnTheBestOne) {
  const Runtime runtime(config("devices.sim.mode = 'low'\nplugins.allowed = ['sim']"));
  const Model encoder = runtime.load(layers.open(), {.role = Role::text_encoder});
  EXPECT_EQ(encoder.choice().device, "sim:0");
  EXPECT_THAT(encoder.choice().reasons, mentions("no CPU device"));
}

TEST_F(PolicyLoading, FallingBackToTheCpuIsLoggedOnceWithEachReason) {
  testing::internal::CaptureStderr();
  const Runtime runtime(config(R"(logging.level = 'info'
    plugins.prefer = ['absent', 'sim', 'cpu']
    devices.sim.mode = 'disabled')"));
  const Model first = runtime.load(layers.open());
  const Model second = runtime.load(layers.open(), {.role = Role::decoder});
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_EQ(second.choice().device, "cpu:0");
  const std::string& why = first.choice().reasons.front();
  EXPECT_THAT(why, testing::HasSubstr("absent: no such plugin is installed"));
  EXPECT_THAT(why, testing::HasSubstr("sim:0: its mode is disabled"));
  EXPECT_NE(log.find(why), std::string::npos);
  EXPECT_EQ(log.find(why), log.rfind(why));
}

TEST_F(PolicyLoading, ATableChangesTheMemoryDefaults) {
  const Runtime runtime(config("devices.sim.mode = 'none'"), rule(R"(driver_reserve = '1GiB'
    working_memory = '2GiB'
    most_pinned = '32MiB'
    most_resident = '16KiB')"));
  EXPECT_EQ(runtime.device("sim").memory().budget_bytes, 5 * gib);
  EXPECT_EQ(runtime.host_memory().pinned_budget_bytes, 32 * mib);
  EXPECT_EQ(runtime.load(layers.open(), runtime.device("sim")).stats().resident_bytes, 16 * kib);
}

TEST_F(PolicyLoading, ATableSaysHowManyStreamsADeviceOpensUnlessTheConfigDoes) {
  const auto open = [&](const std::string& lines, const std::string& toml = "") {
    const Runtime runtime(config(toml).set("backends.sim.fail_at=stream:5"), rule(lines));
    std::ignore = runtime.device("sim").stream();
  };
  EXPECT_NO_THROW(open("transfer_streams = 3"));
  EXPECT_THROW(open("transfer_streams = 4"), Error);  // the compute stream is the fifth
  EXPECT_NO_THROW(open("transfer_streams = 4", "devices.sim.streams = 3"));
}

TEST_F(PolicyLoading, ATableSaysHowLongTheDriversFreeFigureIsReused) {
  const auto seen_of_a_neighbour = [&](const std::string& lifetime) {
    write_file(file("taken"), std::string("0"));
    const Runtime runtime(config().set("backends.sim.taken_file", file("taken").string()),
                          rule("free_figure_lifetime = " + lifetime));
    const std::uint64_t before = runtime.device("sim").memory().free_bytes;
    write_file(file("taken"), std::to_string(gib));
    return before - runtime.device("sim").memory().free_bytes;
  };
  EXPECT_EQ(seen_of_a_neighbour("0"), gib);
  EXPECT_EQ(seen_of_a_neighbour("'1h'"), 0);
}

TEST_F(PolicyLoading, TheConfigsKeysForAModelReplaceTheApplicationsOptions) {
  write_safetensors(file("delta.safetensors"),
                    {{"h.0.diff", "F32", {2, 2}, bytes_from(std::vector(4, 2.F))}});
  const Runtime runtime(config(R"(
    devices.sim.mode = 'low'
    models.bare.file = 'model.safetensors'
    models.encoder = { file = 'model.safetensors', role = 'text_encoder', dtype = 'stored' }
    models.picky = { file = 'model.safetensors', dtype = 'auto', tolerates = ['bf16'] }
    [models.Styled]
    file = 'model.safetensors'
    device = 'CPU:0'
    dtype = 'bf16'
    priority = 7
    memory = '1MiB'
    patches = [{ file = 'delta.safetensors', strength = 0.5 }])"));
  EXPECT_THAT(runtime.model_names(), ElementsAre("bare", "encoder", "picky", "styled"));

  const ModelOptions own{.priority = 9, .auto_dtype = true};
  const Model bare = runtime.load("bare", own);
  EXPECT_EQ(bare.choice().device, "sim:0");
  EXPECT_EQ(bare.choice().dtype, DType::f16);
  EXPECT_EQ(bare.stats().priority, 9);
  EXPECT_EQ(runtime.load("picky").choice().dtype, DType::bf16);

  const Model encoder = runtime.load("encoder", own);
  EXPECT_EQ(encoder.device().info().id, "cpu:0");
  EXPECT_EQ(encoder.choice().dtype, std::nullopt);

  const Model styled = runtime.load("STYLED", own);
  EXPECT_EQ(styled.stats().name, "styled");
  EXPECT_EQ(styled.stats().device, "cpu:0");
  EXPECT_EQ(styled.stats().priority, 7);
  EXPECT_EQ(styled.choice().dtype, DType::bf16);
  EXPECT_EQ(runtime.named("styled").options.memory, mib);
  EXPECT_THAT(values(runtime, styled), ElementsAre(2, 3, 4, 5));
}

TEST_F(PolicyLoading, ForcingADTypeLeavesOneThatIsNamedAlone) {
  const Runtime runtime(config("policy.force = 'f32'"));
  EXPECT_EQ(runtime.load(floats(), {.auto_dtype = true}).choice().dtype, DType::f32);
  EXPECT_EQ(runtime.load(floats(), {.dtype = DType::f16}).choice().dtype, DType::f16);
}

TEST_F(PolicyLoading, WhatIsWrongWithANamedModelIsSaidUnderItsName) {
  const Runtime runtime(config(R"([models]
    fileless.role = 'main'
    lost.file = 'lost.safetensors'
    far = { file = 'model.safetensors', device = 'sim:3' }
    wide = { file = 'model.safetensors', device = ['sim:0', 'cpu:0'] })"));
  const auto loading = [&](const char* name) { return [&, name] { (void)runtime.load(name); }; };
  EXPECT_TRUE(throws(ErrorCode::not_found, {"\"unet\"", "far, fileless"}, loading("unet")));
  EXPECT_TRUE(throws(ErrorCode::bad_config, {"models.fileless", "no file"}, loading("fileless")));
  EXPECT_TRUE(throws(ErrorCode::not_found, {"models.lost", "lost.safetensors"}, loading("lost")));
  EXPECT_TRUE(throws(ErrorCode::not_found, {"models.far", "sim:3"}, loading("far")));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"load_split"}, loading("wide")));
}

}  // namespace
}  // namespace hoist::testing_support
