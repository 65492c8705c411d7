// Quantized weights, which stay packed on the device and are decoded for a lease.
#include "clones.hpp"
#include "support/gguf_file.hpp"

namespace hoist::testing_support {
namespace {

class Packed : public Clones {};

TEST_F(Packed, WeightsAreBudgetedPackedAndLeasedEitherWay) {
  start("F8_E4M3");
  const Model model = load();
  EXPECT_EQ(model.plan().model_bytes, depth * (matrix + side * side + 4));
  EXPECT_EQ(model.plan().workspace_bytes, matrix);
  EXPECT_EQ(pass(model).bytes_moved, model.plan().model_bytes);
  EXPECT_EQ(pass(model).bytes_moved, 0);

  const Stream stream = sim->stream();
  const Lease lease = model.lease(3, stream);
  ASSERT_TRUE(lease.is_packed("w.weight"));
  EXPECT_FALSE(lease.is_packed("other"));
  EXPECT_EQ(lease.weights().size(), 2);
  EXPECT_EQ(lease.packed("w.weight").layout()->name(), "float8_e4m3fn");
  const OperationOptions behind{.after = {runtime->record(stream)}};
  EXPECT_EQ(read_back(*runtime, lease.held("w.weight").buffer, behind),
            as_scaled_fp8(matrix_of(3)));
  EXPECT_EQ(read_back(*runtime, lease["w.weight_scale"].buffer, behind), bytes_from(Values{2}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"h.3.other", "not quantized"},
                     [&] { std::ignore = lease.packed("other"); }));
}

TEST_F(Packed, WithoutADtypeEverythingIsAsStoredAndCannotBePatched) {
  start("F8_E4M3");
  const Model model = runtime->load(*checkpoint, *sim);
  const Lease lease = model.lease(0, sim->stream());
  EXPECT_EQ(lease.weights().size(), 4);
  EXPECT_EQ(lease["w.weight"].dtype, DType::f8_e4m3fn);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"h.0.w.weight", "dtype"},
                     [&] { std::ignore = model.with_patches({{adapter(1)}}); }));
}

TEST_F(Packed, ADeviceThatCannotDecodeHoldsThemDecoded) {
  start("F8_E4M3", {"backends.sim.decode=false", "backends.sim.convert=false"});
  const Model model = load();
  EXPECT_EQ(pass(model).bytes_moved, 2 * depth * matrix);
  EXPECT_FALSE(model.lease(0, sim->stream()).is_packed("w.weight"));
}

TEST_F(Packed, DecodingIsOrderedAgainstEveryStreamOfALease) {
  start("F8_E4M3", {"backends.sim.jitter=100us"});
  const Model model = load();
  const Stream other = sim->create_stream();
  for (std::size_t layer = 0; layer < depth; ++layer) {
    const Lease lease = model.lease(layer, other);
    other.occupy(Seconds(0.0005));
    if (layer % 2 == 0) std::ignore = lease["w.weight"];
    lease.use_on(sim->stream());
    const Weight weight = lease["w.weight"];
    sim->stream().occupy(Seconds(layer % 3 == 0 ? 0.002 : 0));
    expect(weight, matrix_of(layer));
  }
  sim->stream().synchronize();
}

TEST_F(Packed, APatchAppliesToTheDecodedValue) {
  write_safetensors(folder.path() / "base", {{"l.weight", "I8", {1, 1}, {std::byte{100}}},
                                             scalar_tensor("l.weight_scale", 0.01F),
                                             marker_tensor("l", "int8_tensorwise")});
  write_safetensors(folder.path() / "delta", {{"l.diff", "F32", {1, 1}, bytes_from(Values{0.5F})}});
  write_safetensors(folder.path() / "pair",
                    {{"l.lora_up.weight", "F32", {1, 1}, bytes_from(Values{1})},
                     {"l.lora_down.weight", "F32", {1, 1}, bytes_from(Values{0.5F})}});
  start("F32");
  const Model base =
      runtime->load(Checkpoint::open(folder.path() / "base"), *sim, {.dtype = DType::f32});
  for (const char* name : {"delta", "pair"}) {
    const Model clone = base.with_patches({{Adapter::open(folder.path() / name)}});
    expect(clone.lease("l", sim->stream())["weight"], {1.5F});
    sim->stream().synchronize();
  }
}

TEST_F(Packed, APatchedWeightHasTheSameBitsWhereverItIsDecoded) {
  // In bf16 the base, 257, rounds to 256, and 256.5 does too. Rounded once, 257.5 would be 258.
  write_safetensors(folder.path() / "base", {{"l.weight", "I8", {1, 1}, {std::byte{1}}},
                                             scalar_tensor("l.weight_scale", 257),
                                             marker_tensor("l", "int8_tensorwise")});
  write_safetensors(folder.path() / "pair",
                    {{"l.lora_up.weight", "F32", {1, 1}, bytes_from(Values{1})},
                     {"l.lora_down.weight", "F32", {1, 1}, bytes_from(Values{0.5F})}});
  for (const char* decodes : {"backends.sim.decode=true", "backends.sim.decode=false"}) {
    start("F32", {decodes});
    const Model model =
        runtime->load(Checkpoint::open(folder.path() / "base"), *sim,
                      {.dtype = DType::bf16, .patches = {{Adapter::open(folder.path() / "pair")}}});
    const Weight weight = model.lease(0, sim->stream())["weight"];
    EXPECT_EQ(read_back(*runtime, weight.buffer, {.after = {runtime->record(sim->stream())}}),
              as_bf16({256}));
  }
}

TEST_F(Packed, AScaleThatIsNotFiniteIsNamedAtLoad) {
  write_safetensors(folder.path() / "m",
                    {{"l.weight", "I8", {1, 1}, Bytes(1)},
                     scalar_tensor("l.weight_scale", std::bit_cast<float>(0x7fc00000)),
                     marker_tensor("l", "int8_tensorwise")});
  start("F32");
  EXPECT_TRUE(throws(ErrorCode::bad_file, {"l.weight_scale", "not finite"}, [&] {
    std::ignore = runtime->load(Checkpoint::open(folder.path() / "m"), *sim, {.dtype = DType::f16});
  }));
}

TEST_F(Packed, PlainFp8AndGgufBlocksAreDecodedOnTheDeviceOrOnTheHost) {
  Bytes blocks;  // of q8_0: a scale in f16, here 0.5, and 32 bytes
  Values values;
  for (int i = 0; i < 64 * 96; ++i) {
    if (i % 32 == 0) blocks.insert(blocks.end(), {std::byte{0x00}, std::byte{0x38}});
    blocks.push_back(static_cast<std::byte>(i % 101 - 50));
    values.push_back(static_cast<float>(i % 101 - 50) / 2);
  }
  write_gguf(folder.path() / "gguf", {{"w", ggml::q8_0, {64, 96}, blocks}});
  write_safetensors(folder.path() / "fp8",
                    {{"w", "F8_E4M3", {2}, {std::byte{0x38}, std::byte{0xb0}}}});
  for (const char* decodes : {"true", "false"}) {
    start("F32", {std::string("backends.sim.decode=") + decodes, "transfers.chunk=4KiB"});
    for (const auto& [file, expected] : {std::pair{"gguf", values}, {"fp8", Values{1, -0.5F}}}) {
      const Model model =
          runtime->load(Checkpoint::open(folder.path() / file), *sim, {.dtype = DType::f32});
      const Lease lease = model.lease(0, sim->stream());
      EXPECT_EQ(lease.is_packed("w"), decodes[0] == 't' || file[0] == 'f');
      expect(lease["w"], expected);
      sim->stream().synchronize();
    }
  }
}

TEST_F(Packed, PaddingIsCutOffWhereTheApplicationGivesTheShape) {
  // Code 2 is 1.0, and so is 0x38 as a block's scale.
  write_safetensors(folder.path() / "m",
                    {{"l.weight", "U8", {16, 8}, Bytes(128, std::byte{0x22})},
                     {"l.weight_scale", "F8_E4M3", {128, 4}, Bytes(512, std::byte{0x38})},
                     scalar_tensor("l.weight_scale_2", 3),
                     marker_tensor("l", "nvfp4")});
  for (const char* decodes : {"true", "false"}) {
    start("F32", {std::string("backends.sim.decode=") + decodes});
    const Model model = runtime->load(Checkpoint::open(folder.path() / "m"), *sim,
                                      {.dtype = DType::f32, .shapes = {{"l.weight", {5, 11}}}});
    const Weight weight = model.lease(0, sim->stream())["weight"];
    EXPECT_EQ(weight.buffer.bytes(), 5 * 11 * sizeof(float));
    expect(weight, Values(55, 3));
    sim->stream().synchronize();
  }
}

TEST_F(Packed, AnUnknownLayoutMovesButIsNeverDecoded) {
  write_safetensors(folder.path() / "m",
                    {{"l.weight", "U8", {2, 2}, Bytes(4)}, marker_tensor("l", "awq_w4a16")});
  start("F32");
  const Checkpoint file = Checkpoint::open(folder.path() / "m");
  EXPECT_EQ(runtime->load(file, *sim).lease(0, sim->stream())["weight"].buffer.bytes(), 4);
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"l.weight", "awq_w4a16"},
                     [&] { std::ignore = runtime->load(file, *sim, {.dtype = DType::f16}); }));
}

}  // namespace
}  // namespace hoist::testing_support
