// Models, patches, leases and weights.
#include <algorithm>
#include <array>
#include <thread>

#include "host.hpp"
#include "support/gguf_file.hpp"

namespace hoist::c_host {
namespace {

/// Queues a kernel that fails the test unless all of the weight has this value.
void expect_on(const Owned<hoistrt_stream>& stream, const hoistrt_weight& weight, float value) {
  const auto* first = static_cast<const float*>(weight.view.tensor.data);
  const auto count = static_cast<std::ptrdiff_t>(weight.bytes / sizeof(float));
  call(hoistrt_stream_run, stream,
       function_of([=] { EXPECT_EQ(std::count(first, first + count, value), count) << value; }));
}

TEST_F(CApi, TwoThreadsStreamAModelWithinHalfItsSize) {
  hoistrt_model_options options = model_options();
  options.memory = layers / 2 * layer_bytes;
  const auto model = get(hoistrt_model_load, runtime, options);
  const auto run = [&] {
    const auto own = get(hoistrt_stream_create, device, nullptr);
    const hoistrt_model_info info = get(hoistrt_model_describe, model);
    for (std::uint64_t step = 0; step < 3 * info.group_count; ++step) {
      const char* group = info.groups[step % layers];
      const auto lease = get(hoistrt_lease_create, model, group, own, HOISTRT_FOREVER, nullptr);
      expect_on(own, get(hoistrt_weight_find, lease, "weight"), static_cast<float>(step % layers));
    }
    call(hoistrt_stream_synchronize, own);
  };
  std::jthread other(run);
  run();
  other.join();
  const hoistrt_model_info info = get(hoistrt_model_describe, model);
  EXPECT_EQ(info.model_bytes, layers * layer_bytes);
  EXPECT_GE(info.bytes_moved, 2 * info.model_bytes);
  EXPECT_LE(get(hoistrt_device_memory, device).peak_bytes, options.memory);
}

TEST_F(CApi, AWeightIsDescribedAsDlpackHasItAndIsOnlyToBeRead) {
  const std::array tensors{"h.3.weight", "h.6.weight"};
  const hoistrt_group group{sizeof group, 0, "pair", tensors.data(), tensors.size()};
  hoistrt_model_options options = model_options();
  options.groups = &group;
  options.group_count = 1;
  options.dtype = "bf16";
  options.flags = HOISTRT_MODEL_FULL | HOISTRT_MODEL_STAYS;
  const auto model = get(hoistrt_model_load, runtime, options);
  EXPECT_STREQ(get(hoistrt_model_describe, model).dtype, "bf16");
  const auto lease = lease_of(model, "pair");
  const hoistrt_weight weight = get(hoistrt_weight_at, lease, 1U);
  EXPECT_TRUE(attempt_get(hoistrt_weight_at, lease, 2U).is(HOISTRT_NOT_FOUND, "there are 2"));
  EXPECT_TRUE(attempt_get(hoistrt_weight_find, lease, "bias").is(HOISTRT_NOT_FOUND, "bias"));
  EXPECT_EQ(get(hoistrt_weight_find, lease, "h.6.weight").view.buffer, weight.view.buffer);

  const hoistrt_tensor& tensor = weight.view.tensor;
  EXPECT_STREQ(weight.name, "h.6.weight");
  EXPECT_STREQ(weight.dtype, "bf16");
  EXPECT_EQ(weight.flags, HOISTRT_WEIGHT_RESIDENT);
  EXPECT_EQ(weight.bytes, layer_bytes / 2);
  EXPECT_EQ(tensor.device_type, 12);  // kDLExtDev, since the host must not read a simulated device
  EXPECT_EQ(std::tuple(tensor.ndim, tensor.dtype_code, tensor.dtype_bits, tensor.dtype_lanes),
            std::tuple(2, HOISTRT_DL_BFLOAT, 16, 1));
  EXPECT_EQ(std::tuple(tensor.shape[0], tensor.shape[1], tensor.strides[0], tensor.strides[1]),
            std::tuple(256, 256, 256, 1));
  EXPECT_EQ(export_view(weight.view)->flags, 1U);  // DLPACK_FLAG_BITMASK_READ_ONLY

  Floats values(side * side);
  hoistrt_view wide{nullptr, tensor};
  wide.tensor.data = values.data();
  wide.tensor.device_type = HOISTRT_DL_CPU;
  wide.tensor.dtype_code = HOISTRT_DL_FLOAT;
  wide.tensor.dtype_bits = 32;
  call(hoistrt_stream_synchronize, stream);
  finish(get(hoistrt_operation_copy_view, runtime, weight.view, wide, plain));
  EXPECT_TRUE(values == Floats(side * side, 6));
  EXPECT_TRUE(attempt_get(hoistrt_operation_copy_view, runtime, wide, weight.view, plain)
                  .is(HOISTRT_INVALID_ARGUMENT, "only to be read"));
}

TEST_F(CApi, AModelThatStaysIsNotEvictedForOneThatMustBeWhole) {
  call(hoistrt_device_set_budget, device, (layers + 4) * layer_bytes);
  for (const bool stays : {false, true}) {
    hoistrt_model_options options = model_options();
    options.flags = stays ? HOISTRT_MODEL_STAYS : 0;
    const auto first = get(hoistrt_model_load, runtime, options);
    options.flags = HOISTRT_MODEL_FULL;
    EXPECT_EQ(attempt_get(hoistrt_model_load, runtime, options).status,
              stays ? HOISTRT_BUDGET_TOO_SMALL : HOISTRT_OK);
  }
}

TEST_F(CApi, GgufBlocksAreRowsOfBytesUnlessTheyAreDecoded) {
  std::vector<std::byte> blocks(6 * 34, std::byte{3});
  for (std::size_t at = 0; at < blocks.size(); at += 34) {
    blocks[at] = std::byte{0x00};  // a scale of 2, in f16
    blocks[at + 1] = std::byte{0x40};
  }
  path = folder.path() / "model.gguf";
  testing_support::write_gguf(path, {{"h.0.weight", testing_support::ggml::q8_0, {3, 64}, blocks}});
  hoistrt_model_options options = model_options();
  const auto stored = lease_of(get(hoistrt_model_load, runtime, options), "h.0");
  const hoistrt_weight packed = get(hoistrt_weight_at, stored, 0U);
  const hoistrt_tensor& tensor = packed.view.tensor;
  EXPECT_STREQ(packed.dtype, "q8_0");
  EXPECT_EQ(std::tuple(tensor.dtype_code, tensor.dtype_bits, tensor.shape[0], tensor.shape[1]),
            std::tuple(HOISTRT_DL_UINT, 8, 3, 68));

  options.dtype = "f32";
  const auto decoded = lease_of(get(hoistrt_model_load, runtime, options), "h.0");
  EXPECT_EQ(get(hoistrt_weight_at, decoded, 0U).view.tensor.shape[1], 64);
  expect_on(stream, get(hoistrt_weight_at, decoded, 0U), 6);
  call(hoistrt_stream_synchronize, stream);
}

TEST_F(CApi, ACloneHasItsOwnPatchesInPlaceOfTheModels) {
  const std::string file =
      write("delta.safetensors", {filled("h.2.weight", 8), filled("elsewhere", 1)});
  const auto adapter = get(hoistrt_adapter_open, file.c_str());
  const hoistrt_patch half = patch_of(adapter.get(), 0.5);
  hoistrt_model_options options = model_options();
  options.patches = &half;
  options.patch_count = 1;
  const auto model = get(hoistrt_model_load, runtime, options);
  const auto whole = get(hoistrt_model_patch, model, patch_of(adapter.get()), 1U);
  const auto base = get(hoistrt_model_patch, model, nullptr, 0U);

  for (const auto& [clone, value] : {std::pair{&model, 6.F}, {&whole, 10.F}, {&base, 2.F}}) {
    const auto lease = lease_of(*clone, "h.2");
    const hoistrt_weight weight = get(hoistrt_weight_find, lease, "weight");
    EXPECT_EQ((weight.flags & HOISTRT_WEIGHT_PATCHED) != 0, clone != &base);
    expect_on(stream, weight, value);
  }
  call(hoistrt_stream_synchronize, stream);
  const hoistrt_model_info info = get(hoistrt_model_describe, whole);
  ASSERT_EQ(info.unmatched_key_count, 1U);
  EXPECT_STREQ(info.unmatched_keys[0], "elsewhere");
}

TEST_F(CApi, TheConfigNamesAModelAndItsSettingsWin) {
  const auto named = start("models.free.file = '" + path + "'\nmodels.placed.file = '" + path +
                           "'\nmodels.placed.device = 'sim:1'\nmodels.placed.dtype = 'f16'");
  const auto asked = get(hoistrt_device_find, named, "sim:0");
  const auto place_of = [&](const char* name, const hoistrt_device* wanted) {
    auto options = blank<hoistrt_model_options>();
    options.name = name;
    options.device = wanted;
    options.dtype = wanted != nullptr ? "bf16" : "Auto";
    const auto model = get(hoistrt_model_load, named, options);
    const hoistrt_model_info info = get(hoistrt_model_describe, model);
    return std::string(info.device) + " " + info.dtype;
  };
  EXPECT_EQ(place_of("free", nullptr), "cpu:0 f32");
  EXPECT_EQ(place_of("free", asked.get()), "sim:0 bf16");
  EXPECT_EQ(place_of("placed", asked.get()), "sim:1 f16");
}

TEST_F(CApi, ALeaseTimesOutWhileAnotherThreadHoldsItsRoom) {
  hoistrt_model_options options = model_options();
  options.memory = layer_bytes;
  const auto model = get(hoistrt_model_load, runtime, options);
  auto held = lease_of(model, "h.0");
  std::jthread([&] {
    EXPECT_TRUE(attempt_get(hoistrt_lease_create, model, "h.1", stream, 1000U, nullptr)
                    .is(HOISTRT_TIMED_OUT, "h.1"));
  }).join();
  held.reset();

  const auto lease = get(hoistrt_lease_create, model, "h.1", stream, HOISTRT_FOREVER - 1, nullptr);
  const auto further = get(hoistrt_stream_create, device, nullptr);
  call(hoistrt_lease_use_on, lease, further);
  expect_on(further, get(hoistrt_weight_find, lease, "weight"), 1);
  call(hoistrt_stream_synchronize, further);
}

TEST_F(CApi, AnExportedWeightStaysWhileOthersStreamPast) {
  hoistrt_model_options options = model_options();
  options.memory = layers / 2 * layer_bytes;
  const auto model = get(hoistrt_model_load, runtime, options);
  const auto exported = export_view(get(hoistrt_weight_at, lease_of(model, "h.5"), 0U).view);
  for (std::uint64_t i = 0; i < 2 * layers; ++i)
    lease_of(model, "h." + std::to_string(i % layers)).reset();
  call(hoistrt_stream_synchronize, stream);
  EXPECT_EQ(exported->major, 1U);
  EXPECT_EQ(exported->tensor.shape[1], 256);
  const auto* first = static_cast<const float*>(exported->tensor.data);
  EXPECT_TRUE(Floats(first, first + side * side) == Floats(side * side, 5));
}

}  // namespace
}  // namespace hoist::c_host
