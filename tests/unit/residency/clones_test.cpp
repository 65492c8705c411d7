// Patched and packed weights. Values are small whole numbers and halves, which every type holds
// exactly, so that what is expected can be worked out here.
#include <bit>
#include <optional>

#include "support/gguf_file.hpp"
#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {
namespace {

using Values = std::vector<float>;
constexpr std::uint64_t side = 32;
constexpr std::size_t depth = 8;

Values matrix_of(std::size_t layer) {
  Values values(side * side);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>((i + layer) % 5) - 2;
  return values;
}

/// Of rank one: up is the row's number modulo 3, and down is `shade` plus the column's parity.
Values patched(Values values, float strength, float shade) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] += strength * static_cast<float>(i / side % 3) * (shade + static_cast<float>(i % 2));
  }
  return values;
}

/// bf16 is the top half of f32.
Bytes as_bf16(const Values& values) {
  std::vector<std::uint16_t> halves;
  for (const float value : values) {
    halves.push_back(static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16));
  }
  return bytes_from(halves);
}

/// Halved, for a scale of 2.
Bytes as_scaled_fp8(const Values& values) {
  constexpr std::uint8_t codes[]{0xb8, 0xb0, 0x00, 0x30, 0x38};  // -1 to 1 in e4m3
  Bytes bytes;
  for (const float value : values) bytes.push_back(std::byte{codes[static_cast<int>(value) + 2]});
  return bytes;
}

/// Layer N has "h.N.w.weight", which adapters patch in even layers, and "h.N.other", which is f32.
class Clones : public testing::Test {
 protected:
  void start(const std::string& stored, const std::vector<std::string>& settings = {}) {
    std::vector<StoredTensor> tensors;
    for (std::size_t layer = 0; layer < depth; ++layer) {
      const std::string name = "h." + std::to_string(layer);
      const Values values = matrix_of(layer);
      tensors.push_back({name + ".other", "F32", {side, side}, bytes_from(values)});
      tensors.push_back({name + ".w.weight",
                         stored,
                         {side, side},
                         stored == "F32"    ? bytes_from(values)
                         : stored == "BF16" ? as_bf16(values)
                                            : as_scaled_fp8(values)});
      if (stored != "F8_E4M3") continue;
      tensors.push_back(scalar_tensor(name + ".w.weight_scale", 2));
      tensors.push_back(marker_tensor(name + ".w", "float8_e4m3fn"));
    }
    write_safetensors(folder.path() / stored, tensors);
    checkpoint = Checkpoint::open(folder.path() / stored);
    runtime = make_runtime(settings);
    sim = runtime->device("sim");
  }

  [[nodiscard]] Adapter adapter(float shade) const {
    Values up;
    Values down;
    for (std::size_t i = 0; i < side; ++i) {
      up.push_back(static_cast<float>(i % 3));
      down.push_back(shade + static_cast<float>(i % 2));
    }
    std::vector<StoredTensor> tensors;
    for (std::size_t layer = 0; layer <= depth; layer += 2) {  // the last matches nothing
      const std::string name = "h." + std::to_string(layer) + ".w";
      tensors.push_back({name + ".lora_up.weight", "F32", {side, 1}, bytes_from(up)});
      tensors.push_back({name + ".lora_down.weight", "F32", {1, side}, bytes_from(down)});
    }
    const auto path = folder.path() / ("adapter" + std::to_string(shade));
    write_safetensors(path, tensors);
    return Adapter::open(path);
  }

  [[nodiscard]] Model load(std::optional<std::uint64_t> memory = {}) const {
    return runtime->load(*checkpoint, *sim, {.memory = memory, .dtype = DType::f32});
  }

  /// Queues a kernel that compares.
  void expect(const Weight& weight, Values values) const {
    sim->stream().run(
        [first = weight.data<float>(), values = std::move(values), name = weight.name] {
          EXPECT_TRUE(std::equal(values.begin(), values.end(), first)) << name;
        });
  }

  /// Returns what the pass added to the figures.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is also called for its checks
  ModelStats pass(const Model& model, float strength = 0, float shade = 0) const {
    const ModelStats before = model.stats();
    for (std::size_t layer = 0; layer < depth; ++layer) {
      const Lease lease = model.lease(layer, sim->stream());
      expect(lease["w.weight"], patched(matrix_of(layer), layer % 2 == 0 ? strength : 0, shade));
      expect(lease["other"], matrix_of(layer));
    }
    sim->stream().synchronize();
    ModelStats after = model.stats();
    after.bytes_moved -= before.bytes_moved;
    after.bytes_read -= before.bytes_read;
    return after;
  }

  static constexpr std::uint64_t matrix = side * side * sizeof(float);
  const TempDir folder;
  std::optional<Checkpoint> checkpoint;
  std::optional<Runtime> runtime;
  std::optional<Device> sim;
};

constexpr const char* quiet = "logging.level=error";

TEST_F(Clones, PatchedWeightsAreTheSameWithNoneHalfAndAllResident) {
  for (const char* stored : {"F32", "BF16", "F8_E4M3"}) {
    for (const char* lacks : {"backends.sim.poison=true", "backends.sim.low_rank=false",
                              "backends.sim.decode=false", "host.weights=0"}) {
      start(stored, {quiet, lacks, "backends.sim.jitter=10us", "transfers.chunk=4KiB"});
      const Patch patch{adapter(1), 0.5F};
      for (const std::uint64_t matrices : {3, 9, 32}) {
        SCOPED_TRACE(testing::Message() << stored << " " << lacks << " " << matrices);
        const Model base = load(matrices * matrix);
        const Model clone = base.with_patches({patch});
        pass(clone, 0.5F, 1);
        pass(base);
        pass(clone, 0.5F, 1);
      }
    }
  }
}

TEST_F(Clones, SwitchingAHundredTimesMovesOnlyWhatIsPatchedAndLeavesTheBaseAsItWas) {
  start("F32", {quiet});
  const Model base = load();
  const Model one = base.with_patches({{adapter(1)}});
  const Model both = one.with_patches({{adapter(2), 2.0F}, {adapter(2), -0.5F}});
  pass(base);
  for (int turn = 0; turn < 100; ++turn) {
    EXPECT_EQ(pass(one, 1, 1).bytes_moved, 4 * matrix);
    EXPECT_EQ(pass(both, 1.5F, 2).bytes_moved, 4 * matrix);
  }
  EXPECT_EQ(pass(both, 1.5F, 2).bytes_moved, 0);
  EXPECT_EQ(pass(base).bytes_moved, 4 * matrix);
  EXPECT_EQ(sim->memory().peak_bytes, 16 * matrix);
  EXPECT_EQ(runtime->models().size(), 1);
  EXPECT_EQ(one.unmatched_keys().size(), 1);
  EXPECT_EQ(one.unmatched_keys().front(), "h.8.w");
}

TEST_F(Clones, TwoCanBeLeasedAtOnce) {
  for (const char* stored : {"F32", "BF16", "F8_E4M3"}) {
    start(stored, {quiet});
    const Model base = load(12 * matrix);
    const Model one = base.with_patches({{adapter(1)}});
    const Model two = base.with_patches({{adapter(2)}});
    for (std::size_t layer = 0; layer < 2 * depth; layer += 2) {
      const Lease outer = one.lease(layer % depth, sim->stream());
      const Lease inner = two.lease(layer % depth, sim->stream());
      expect(outer["w.weight"], patched(matrix_of(layer % depth), 1, 1));
      expect(inner["w.weight"], patched(matrix_of(layer % depth), 1, 2));
    }
    sim->stream().synchronize();
  }
}

TEST_F(Clones, OneThatStaysWholeIsNotEvictedForASecondCopy) {
  start("F32", {quiet, "devices.sim.memory=64KiB"});
  const Model base = runtime->load(*checkpoint, *sim, {.stays = true, .full = true});
  const Model clone = base.with_patches({{adapter(1)}});
  const Lease lease = base.lease(0, sim->stream());
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"h.0"},
                     [&] { std::ignore = clone.lease(0, sim->stream()); }));
  EXPECT_EQ(base.stats().resident_bytes, 16 * matrix);
}

TEST_F(Clones, TwoThatArePolledInTurnBothArrive) {
  start("F32", {quiet, "backends.sim.bandwidth=4MB/s"});
  const Model base = load();
  const Model clones[]{base.with_patches({{adapter(1)}}), base.with_patches({{adapter(2)}})};
  for (bool has_come[2]{}; !has_come[0] || !has_come[1];) {
    for (const int i : {0, 1}) {
      const std::optional<Lease> lease =
          has_come[i] ? std::nullopt : clones[i].try_lease(0, sim->stream());
      if (lease) expect((*lease)["w.weight"], patched(matrix_of(0), 1, static_cast<float>(i + 1)));
      has_come[i] |= lease.has_value();
    }
  }
  sim->stream().synchronize();
}

TEST_F(Clones, StreamingNeitherRepeatsTheMergeNorWidensWhatCrossesTheLink) {
  for (const auto& [stored, width] : {std::pair{"F32", 4}, {"BF16", 2}, {"F8_E4M3", 1}}) {
    start(stored, {quiet, "backends.sim.timing=false", "backends.sim.max_allocation=12KiB",
                   "transfers.chunk=4KiB"});
    const Model clone = load().with_patches({{adapter(1)}});
    sim->set_budget(7 * matrix);
    for (int warm_up = 0; warm_up < 3; ++warm_up) pass(clone, 1, 1);
    const ModelStats steady = pass(clone, 1, 1);
    EXPECT_EQ(steady.bytes_read, 0) << stored;
    EXPECT_GT(steady.bytes_moved, 0) << stored;
    EXPECT_LE(steady.bytes_moved, depth * (matrix + side * side * width + 4)) << stored;
  }
}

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
