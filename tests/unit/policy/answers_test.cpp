// Placement, attention, execution and memory, beyond the rows in cases/.
#include "devices.hpp"

namespace hoist::testing_support {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

DeviceProfile in_mode(Mode mode, DeviceProfile device = a100()) {
  device.mode = mode;
  return device;
}

/// "RUNS RESTS FIRST".
std::string sides(const DeviceProfile& device, Role role, std::uint64_t bytes,
                  std::uint64_t host_free = 16 * gib) {
  const PlacementChoice choice =
      Policy().placement(device, {.role = role, .bytes = bytes}, host_free);
  EXPECT_EQ(choice.results_rest_on, Side::host);
  EXPECT_FALSE(choice.reasons.empty());
  return std::string(name_of(choice.runs_on)) + " " + std::string(name_of(choice.rests_on)) + " " +
         std::string(name_of(choice.first_loaded_to));
}

TEST(PolicyPlacement, TheMainModelStartsOnADeviceWithMoreRoomThanTheHost) {
  EXPECT_EQ(sides(a100(), Role::main, 40 * gib), "device host device");
  EXPECT_EQ(sides(a100(), Role::main, 40 * gib + 1), "device host host");
  EXPECT_EQ(sides(a100(), Role::main, gib, 40 * gib), "device host host");
  EXPECT_EQ(sides(in_mode(Mode::high), Role::main, 50 * gib, 99 * gib), "device device device");
  EXPECT_EQ(sides(in_mode(Mode::disabled), Role::main, gib), "host host host");
}

TEST(PolicyPlacement, ATextEncoderNeedsTheRightModeAndF16) {
  for (const Mode mode : {Mode::high, Mode::normal}) {
    EXPECT_EQ(sides(in_mode(mode), Role::text_encoder, 2 * gib), "device host device");
    EXPECT_EQ(sides(in_mode(mode, gtx_1650()), Role::text_encoder, 2 * gib), "host host host");
  }
  for (const Mode mode : {Mode::low, Mode::none, Mode::shared, Mode::disabled}) {
    EXPECT_EQ(sides(in_mode(mode), Role::text_encoder, 2 * gib), "host host host");
  }
}

TEST(PolicyPlacement, AForcedDTypeDecidesWhetherF16Computes) {
  const auto runs_on = [](DType forced, const DeviceProfile& device, Role role) {
    return Policy().force(forced).placement(device, {.role = role}, 0).runs_on;
  };
  EXPECT_EQ(runs_on(DType::f16, gtx_1650(), Role::text_encoder), Side::device);
  EXPECT_EQ(runs_on(DType::f16, in_mode(Mode::low), Role::text_encoder), Side::host);
  EXPECT_EQ(runs_on(DType::f32, a100(), Role::text_encoder), Side::host);
  EXPECT_EQ(runs_on(DType::f32, a100(), Role::main), Side::device);
}

TEST(PolicyPlacement, ATextEncoderStartsOnTheDeviceOnlyIfLargeAndWithRoomToSpare) {
  const DeviceProfile card = nvidia("RTX 3060", "8.6", 12 * gib);
  EXPECT_EQ(sides(card, Role::text_encoder, gib), "device host host");
  EXPECT_EQ(sides(card, Role::text_encoder, gib + 1), "device host device");
  EXPECT_EQ(sides(card, Role::text_encoder, 10 * gib), "device host device");
  EXPECT_EQ(sides(card, Role::text_encoder, 10 * gib + 1), "device host host");
  EXPECT_EQ(sides(card, Role::text_encoder, 2 * gib, 24 * gib - 2), "device host device");
  EXPECT_EQ(sides(card, Role::text_encoder, 2 * gib, 24 * gib), "device host host");
  EXPECT_EQ(sides({"metal", "", "", 64 * gib}, Role::text_encoder, 2 * gib), "device host host");
}

TEST(PolicyPlacement, ADecoderWaitsOnTheHostInEveryMode) {
  for (const Mode mode : {Mode::high, Mode::normal, Mode::low, Mode::none}) {
    EXPECT_EQ(sides(in_mode(mode), Role::decoder, mib), "device host host");
  }
}

std::vector<std::string> usable(const DeviceProfile& device, Role role = Role::main,
                                const std::string& xformers = "0.0.18") {
  const InstalledKernels all{
      {"Sage", ""}, {"sparge", ""}, {"xformers", xformers}, {"framework", ""}};
  return Policy().attention(device, all, role).kernels;
}

TEST(PolicyAttention, EachKernelIsKeptToItsBackends) {
  EXPECT_THAT(usable(a100()), ElementsAre("sparge", "sage", "xformers", "framework"));
  EXPECT_THAT(usable(nvidia("RTX 5090", "12.0")), ElementsAre("sage", "xformers", "framework"));
  EXPECT_THAT(usable({"rocm"}), ElementsAre("xformers", "framework"));
  for (const char* backend : {"cpu", "metal", "xpu", "directml"}) {
    EXPECT_THAT(usable({backend}), IsEmpty()) << backend;
  }
}

TEST(PolicyAttention, OneVersionOfXformersIsKeptFromTheDecoder) {
  EXPECT_THAT(usable({"rocm"}, Role::decoder, "0.0.18+cu118"), ElementsAre("framework"));
  EXPECT_THAT(usable({"rocm"}, Role::decoder, "0.0.180"), ElementsAre("xformers", "framework"));
  EXPECT_THAT(usable({"rocm"}, Role::decoder, ""), ElementsAre("xformers", "framework"));
}

TEST(PolicyAttention, OnlyWhatIsInstalledAndKnownIsChosen) {
  const AttentionChoice choice = Policy().attention(a100(), {{"framework", "2.6"}, {"mine", ""}});
  EXPECT_THAT(choice.kernels, ElementsAre("framework"));
  EXPECT_THAT(choice.framework_order, ElementsAre("cudnn", "flash", "efficient", "math"));
  EXPECT_THAT(choice.reasons, mentions("mine is not used: no table knows it"));
  EXPECT_THAT(Policy().attention(a100(), {}).framework_order, IsEmpty());
}

/// "PRECISION compiled|eager WARNINGS".
std::string granted(const ExecutionRequest& request, const Policy& policy = {}) {
  const ExecutionChoice choice = policy.execution(request);
  return std::string(name_of(choice.precision)) + (choice.compiled ? " compiled " : " eager ") +
         std::to_string(choice.warnings.size());
}

ExecutionRequest with_everything(const std::string& backend, const std::string& family) {
  return {backend, "", family, true, false, true, "2.6"};
}

TEST(PolicyExecution, FamiliesIgnoreCaseAndNoneIsUnknown) {
  EXPECT_EQ(granted(with_everything("CUDA", " Mel_Band_Roformer")), "autocast compiled 0");
  EXPECT_THAT(Policy().execution(with_everything("cuda", "")).warnings, mentions("\"unknown\""));
}

TEST(PolicyExecution, AFallbackFromDirectMLIsJudgedAsDirectML) {
  ExecutionRequest request = with_everything("cpu", "bs_roformer");
  request.requested_backend = "cuda";
  EXPECT_EQ(granted(request), "autocast compiled 0");
  request.requested_backend = "directml";
  EXPECT_EQ(granted(request), "fp32 eager 2");
}

TEST(PolicyExecution, WhatTheFrameworkCannotDoIsDropped) {
  ExecutionRequest request = with_everything("cuda", "bs_roformer");
  request.autocast_available = false;
  EXPECT_EQ(granted(request), "fp32 compiled 1");
  request.framework_version = "";
  EXPECT_EQ(granted(request), "fp32 eager 2");
  request = with_everything("cuda", "bs_roformer");
  request.in_framework = false;
  EXPECT_EQ(granted(request), "fp32 eager 2");
}

TEST(PolicyExecution, ARequestThatMakesNoSenseIsRefused) {
  const auto refuses = [](const ExecutionRequest& request, std::string_view words) {
    return throws(ErrorCode::invalid_argument, {words}, [&] { granted(request); });
  };
  EXPECT_TRUE(refuses({.backend = "cuda", .autocast = true, .native_fp16 = true}, "ask for one"));
  EXPECT_TRUE(refuses({.backend = "cuda", .framework_version = "latest"}, "latest"));
  EXPECT_TRUE(refuses({.backend = "cuda", .framework_version = "2,6"}, "2,6"));
  EXPECT_TRUE(refuses({}, "backend"));
}

TEST(PolicyExecution, AHostAddsItsOwnFamilies) {
  Policy policy;
  policy.add({{"Flux"}, {"hip"}, {Precision::native_fp16}, true});
  ExecutionRequest request{"rocm", "", "flux", false, true, true, "2.7.0a0+git"};
  EXPECT_EQ(granted(request, policy), "native_fp16 compiled 0");
  EXPECT_EQ(granted(request), "fp32 eager 2");
  EXPECT_EQ(granted(with_everything("rocm", "flux"), policy), "autocast eager 1");
  request.framework_version = "2.5";
  EXPECT_EQ(granted(request, policy), "native_fp16 eager 1");
  request.backend = "cuda";
  EXPECT_EQ(granted(request, policy), "fp32 eager 2");
}

TEST(PolicyMemory, TheDefaultBudgetLeavesRoomForTheDriverAndActivations) {
  const auto budget = [](std::uint64_t free, const MemoryRequest& request) {
    return Policy().memory(nvidia("", "8.6", free), request).budget_bytes;
  };
  EXPECT_EQ(budget(8 * gib, {.system = "linux"}), 7 * gib - 400 * mib);
  EXPECT_EQ(budget(8 * gib, {.system = "Windows"}), 7 * gib - 600 * mib);
  EXPECT_EQ(budget(8 * gib, {.working_memory = mib}), 7 * gib - 400 * mib);
  EXPECT_EQ(budget(8 * gib, {.working_memory = 6 * gib}), 2 * gib - 400 * mib);
  EXPECT_EQ(budget(8 * gib, {.working_memory = UINT64_MAX}), 0);
  EXPECT_EQ(budget(8 * gib, {.working_memory = 6 * gib, .budget = 5 * gib}), 5 * gib);
  EXPECT_EQ(budget(64 * mib, {}), 32 * mib);
}

TEST(PolicyMemory, AQuarterOfRamIsPinnedUpToALimit) {
  EXPECT_EQ(Policy().memory(a100(), {16 * gib}).pinned_bytes, 4 * gib);
  EXPECT_EQ(Policy().memory(a100(), {58 * gib}).pinned_bytes, 8 * gib);
  const DeviceProfile apu{.backend = "rocm", .shares_host_memory = true};
  for (const DeviceProfile& device : {apu, in_mode(Mode::shared), DeviceProfile{"CPU"}}) {
    EXPECT_EQ(Policy().memory(device, {16 * gib}).pinned_bytes, 0);
  }
}

TEST(PolicyMemory, OnlyModeNoneLimitsWhatIsResident) {
  const MemoryChoice normal = Policy().memory(a100(), {});
  EXPECT_EQ(normal.most_resident_bytes, std::nullopt);
  EXPECT_EQ(normal.transfer_streams, 2);
  EXPECT_DOUBLE_EQ(normal.free_figure_lifetime.count(), 0.1);
  EXPECT_EQ(Policy().memory(in_mode(Mode::none), {}).most_resident_bytes, 64 * mib);
}

}  // namespace
}  // namespace hoist::testing_support
