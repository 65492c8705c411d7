#include "devices.hpp"

namespace hoist::testing_support {
namespace {

using enum DType;

ModelProfile large_model() { return {.parameters = 12'000'000'000}; }

TEST(PolicyPrecision, BackendsWithoutAPluginCanBeDescribed) {
  EXPECT_EQ(held({"cpu"}, large_model()), "f32/f32");
  EXPECT_EQ(held({"DirectML"}, large_model()), "f32/f32");
  EXPECT_EQ(held({"metal"}), "f16/f16");
  EXPECT_EQ(held({"MPS"}), "f16/f16");
  EXPECT_EQ(held({"hip:1"}), "f16/f16");
}

// 0.9 × 10 GiB − 1 GiB is 8 GiB, which holds 2^31 parameters.
TEST(PolicyPrecision, MemoryIsTightFromOneParameterBeyondTheLimit) {
  const DeviceProfile card = nvidia("GeForce GTX 1660 Ti", "7.5", 10 * gib);
  EXPECT_EQ(held(card, {.parameters = 1ULL << 31}), "f32/f32");
  EXPECT_EQ(held(card, {.parameters = (1ULL << 31) + 1}), "f16/f32");
  EXPECT_EQ(held(card, {.parameters = UINT64_MAX}), "f16/f32");
}

TEST(PolicyPrecision, CardsAreKnownByWholeNamesWithinTheirGeneration) {
  for (const char* name : {"GTX 1660 SUPER", "gtx1650ti", "GTX 1630", "T500", "T550 Laptop", "T600",
                           "T1000 8GB", "T1200", "Quadro T2000", "MX450", "MX550", "CMP 30HX"}) {
    EXPECT_EQ(held(nvidia(name, "7.5"), large_model()), "f16/f32") << name;
  }
  for (const char* name : {"GTX 1080", "GTX 1070", "GTX 1060", "GTX 1050", "TITAN X (Pascal)",
                           "TITAN Xp", "P3000", "P4200", "P6000", "P4", "P6", "Tesla P100-PCIE"}) {
    EXPECT_EQ(held(nvidia(name, "6.1"), large_model()), "f16/f16") << name;
  }
  for (const char* name : {"Quadro P400", "Quadro P620", "Quadro P1000", "GT 1030", "MX150"}) {
    EXPECT_EQ(held(nvidia(name, "6.1"), large_model()), "f16/f32") << name;
    EXPECT_EQ(held(nvidia(name, "6.1")), "f32/f32") << name;
  }
  EXPECT_EQ(held(nvidia("T5000", "7.5")), "f16/f16");
  EXPECT_EQ(held(nvidia("T1000", "8.6")), "f16/f16");
}

TEST(PolicyPrecision, ArchitecturesAreReadAsToolsPrintThem) {
  const auto has_fp8 = [](const DeviceProfile& d) { return Policy().dtypes(d, {}).fp8_compute; };
  for (const char* ada_or_later : {"8.9", " 9 ", "sm_89", "SM_90a", "89", "120", "10.0", "8.10"}) {
    EXPECT_TRUE(has_fp8(nvidia("", ada_or_later))) << ada_or_later;
  }
  for (const char* older : {"8.6", "8", "sm_86", ""}) EXPECT_FALSE(has_fp8(nvidia("", older)));
  for (const char* wrong : {"8,9", "ampere", "gfx1100", "-8", "99999999999"}) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {wrong}, [&] { has_fp8(nvidia("", wrong)); }));
  }
  for (const char* target : {"gfx942:sramecc+:xnack-", "GFX950", "gfx1200", "gfx1201"}) {
    EXPECT_TRUE(has_fp8({"rocm", "", target})) << target;
  }
  EXPECT_FALSE(has_fp8({"rocm", "", "gfx90a"}));
}

TEST(PolicyPrecision, TensorCoresAndTF32BeginWithCapabilityEight) {
  const DTypeChoice ampere = Policy().dtypes(a100(), {});
  const DTypeChoice turing = Policy().dtypes(t4(), {});
  const DTypeChoice amd = Policy().dtypes({"rocm", "", "gfx942"}, {});
  EXPECT_TRUE(ampere.tf32 && ampere.tensor_cores && turing.tune_convolutions);
  EXPECT_FALSE(turing.tf32 || turing.tensor_cores || amd.tf32 || amd.tune_convolutions);
}

TEST(PolicyPrecision, AnUnknownBackendIsJudgedByWhatItReports) {
  EXPECT_EQ(held({.backend = "npu", .dtypes = {f32, bf16, f16}}), "f16/f16");
  EXPECT_EQ(held({.backend = "npu", .dtypes = {f32, bf16}}), "bf16/bf16");
  EXPECT_EQ(held({.backend = "npu"}), "f32/f32");
  const DTypeChoice choice = Policy().dtypes({.backend = "npu", .dtypes = {f8_e4m3fn}}, {});
  EXPECT_TRUE(choice.fp8_compute);
  EXPECT_THAT(choice.reasons, mentions("dtypes that it reports"));
}

TEST(PolicyPrecision, ReasonsSayWhatComputesAndByWhichRule) {
  const Reasons slow = Policy().dtypes(gtx_1650(), {}).reasons;
  EXPECT_THAT(slow, mentions("does not compute in f16: this card"));
  EXPECT_THAT(slow, mentions("does not compute in bf16 or fp8: NVIDIA"));
  EXPECT_THAT(slow, mentions("[nvidia-7-without-f16]"));
  EXPECT_THAT(Policy().dtypes(a100(), {}).reasons,
              mentions("computes in f16 and bf16 but not fp8"));
}

TEST(PolicyPrecision, ROCmComputesInBf16WhereItReportsThat) {
  const ModelProfile decoder{.role = Role::decoder};
  EXPECT_EQ(held({"rocm", "", "gfx1030"}, decoder), "f32/f32");
  EXPECT_EQ(held({"rocm", "", "gfx1030", 0, {f32, f16, bf16}}, decoder), "bf16/bf16");
  EXPECT_EQ(held({"rocm", "", "gfx1100", 0, {f32, f16}}, decoder), "f32/f32");
}

TEST(PolicyPrecision, TextEncodersAreNarrowEverywhere) {
  const ModelProfile encoder{.role = Role::text_encoder};
  EXPECT_EQ(held({.backend = "cpu", .dtypes = {f32, bf16}}, encoder), "f16/f32");
  EXPECT_EQ(held(a100(), encoder), "bf16/bf16");
  EXPECT_EQ(held(t4(), encoder), "f16/f16");
  EXPECT_EQ(held(gtx_1650(), encoder), "f16/f32");
}

// Reported as black images from a model that overflows in f16.
TEST(PolicyPrecision, AModelThatForbidsF16IsInF32WhereBf16IsLacking) {
  const ModelProfile model{.parameters = 6'000'000'000, .tolerates = {bf16, f32}};
  for (const DeviceProfile& device : {t4(),
                                      gtx_1650(),
                                      nvidia("Tesla P40", "6.1"),
                                      DeviceProfile{"metal"},
                                      {"rocm", "", "gfx1030"}}) {
    EXPECT_EQ(held(device, model), "f32/f32") << device.backend << device.name;
    EXPECT_THAT(Policy().dtypes(device, model).reasons, mentions("does not tolerate f16"));
  }
  EXPECT_EQ(held(t4(), {.tolerates = {bf16}}), "f32/f32");
  EXPECT_EQ(held(t4(), {.role = Role::text_encoder, .tolerates = {bf16, f32}}), "f32/f32");
  EXPECT_EQ(held(t4(), {.tolerates = {bf16, f32}, .requested = f16}), "f32/f32");
}

TEST(PolicyPrecision, ToleratedDTypesGoByThePolicysOrder) {
  EXPECT_EQ(held(a100(), {.tolerates = {f32, bf16, f16}}), "f16/f16");
  EXPECT_EQ(held(a100(), {.tolerates = {f32, bf16}}), "bf16/bf16");
  EXPECT_EQ(held({"xpu"}, {.tolerates = {f32, bf16}}), "bf16/bf16");
  EXPECT_EQ(held(a100(), {.tolerates = {f32}}), "f32/f32");
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"u8"}, [] { held(a100(), {.tolerates = {u8}}); }));
}

TEST(PolicyPrecision, ARequestGivesWayIfItIsWiderOrCannotBeCast) {
  EXPECT_EQ(held(a100(), {.requested = f32}), "f16/f16");
  EXPECT_EQ(held(a100(), {.requested = bf16}), "bf16/bf16");
  EXPECT_EQ(held(t4(), {.requested = bf16}), "bf16/f16");
  EXPECT_EQ(held(t4(), {.requested = f8_e4m3fn}), "f8_e4m3fn/f16");
  EXPECT_EQ(held(t4(), {.requested = q4_0}), "f16/f16");
  EXPECT_EQ(held({"cpu"}, {.requested = f16}), "f16/f32");
  EXPECT_EQ(held({"metal"}, {.requested = f8_e5m2}), "f16/f16");
  EXPECT_EQ(held({"directml"}, {.requested = f8_e4m3fn}), "f32/f32");
}

TEST(PolicyPrecision, ForcingOverridesEverything) {
  const DTypeChoice wide = Policy().force(f32).dtypes(nvidia("L4", "8.9"), {.requested = f16});
  EXPECT_THAT((std::array{wide.weight_dtype, wide.compute_dtype, wide.decoder_dtype,
                          wide.text_encoder_dtype}),
              testing::Each(f32));
  EXPECT_FALSE(wide.fp8_compute || wide.tf32);
  const Policy narrow(Config().set("policy.force=f16"));
  EXPECT_EQ(held({"cpu"}, {.role = Role::decoder, .tolerates = {f32}}, narrow), "f16/f16");
  EXPECT_EQ(held({"cpu"}, {}, Policy(narrow).force(std::nullopt)), "f32/f32");
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"bf16"}, [] { Policy().force(bf16); }));
}

}  // namespace
}  // namespace hoist::testing_support
