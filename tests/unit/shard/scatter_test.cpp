// Splitting, gathering and broadcasting on devices.
#include <gmock/gmock.h>

#include <fstream>

#include "support/shard_trials.hpp"

namespace hoist::shard {
namespace {

using testing::HasSubstr;
using testing_support::Bytes;
using testing_support::make_runtime;
using testing_support::random_bytes;
using testing_support::read_back;
using testing_support::throws;

class Scatter : public testing::Test {
 protected:
  void restart(std::vector<std::string> settings) {
    settings.emplace_back("backends.sim.devices=3");
    sims.clear();
    runtime = make_runtime(settings);
    sims = three();
  }
  [[nodiscard]] std::vector<Device> three() const {
    return {runtime.device("sim:0"), runtime.device("sim:1"), runtime.device("sim:2")};
  }
  [[nodiscard]] TensorView matrix() const { return {bytes, DType::f32, {512, 384}}; }

  const Bytes bytes = random_bytes(768 * kib, 1);
  const testing_support::TempDir folder;
  Runtime runtime = make_runtime({"backends.sim.devices=3"});
  std::vector<Device> sims = three();
};

/// What this process has read from files so far.
std::uint64_t bytes_read_so_far() {
  std::string label;
  std::uint64_t count = 0;
  std::ifstream("/proc/self/io") >> label >> count;
  return count;
}

TEST_F(Scatter, PiecesAreSlicesAndGatherToTheSameBytes) {
  sims.push_back(runtime.device("cpu"));
  testing_support::ShardTrials(runtime, sims).run(150);
}

TEST_F(Scatter, CapacityIsWhatIsLeftOfEachBudget) {
  sims[0].set_budget(16 * mib);
  sims[1].set_budget(32 * mib);
  sims[2].set_budget(48 * mib);
  const Buffer taken = sims[2].allocate(32 * mib);
  const auto sharded = runtime.split(matrix(), sims, {.by_capacity = true});
  sharded.ready.wait();
  EXPECT_EQ(sharded.plan.runs, (std::vector<Interval>{{0, 128}, {128, 256}, {384, 128}}));
}

TEST_F(Scatter, APieceThatDoesNotFitLeavesNothingBehind) {
  sims[2].set_budget(128 * kib);
  EXPECT_TRUE(
      throws(ErrorCode::out_of_memory, {"sim:2"}, [&] { return runtime.split(matrix(), sims); }));
  EXPECT_EQ(sims[0].memory().active_bytes, 0U);
  EXPECT_EQ(runtime.queue(sims[0]).status().pending_transfers, 0U);
}

TEST_F(Scatter, BothGoAfterWhatTheyAreTold) {
  testing_support::Gate gate;
  Bytes late(bytes.size());
  Bytes back(bytes.size());
  const Operation held = runtime.submit(gate.waiter());
  const Operation filled =
      runtime.submit([&] { std::ranges::copy(bytes, late.begin()); }, {.after = {held}});
  const auto sharded = runtime.split({late, DType::f32, {512, 384}}, sims, {.by = ShardBy::feature},
                                     {.after = {filled}});
  const Operation gathered = runtime.gather(sharded, {back, DType::f32, {512, 384}});
  EXPECT_EQ(gathered.state(), OperationState::waiting);
  gate.open();
  gathered.wait();
  EXPECT_TRUE(back == bytes);
}

TEST_F(Scatter, AFailedCopyFailsTheSplitAndTheGather) {
  const Operation broken = runtime.submit([] { throw Error(ErrorCode::io, "no input"); });
  const auto sharded = runtime.broadcast(matrix(), sims, {.after = {broken}});
  Bytes back(bytes.size());
  const Operation gathered = runtime.gather(sharded, {back, DType::f32, {512, 384}});
  EXPECT_TRUE(throws(ErrorCode::io, {"no input"}, [&] { gathered.wait(); }));
  EXPECT_TRUE(throws(ErrorCode::io, {"no input"}, [&] { sharded.ready.wait(); }));
}

TEST_F(Scatter, AGatherRefusesPiecesThatAreNotTheTargets) {
  auto sharded = runtime.split(matrix(), sims);
  sharded.ready.wait();
  Bytes back(bytes.size());
  const auto refuses = [&](const TensorView& to, std::string_view why) {
    return throws(ErrorCode::invalid_argument, {why}, [&] { runtime.gather(sharded, to); });
  };
  EXPECT_TRUE(refuses({back, DType::f32, {384, 512}}, "[512, 384] into [384, 512]"));
  EXPECT_TRUE(refuses({back, DType::i32, {512, 384}}, "piece 0, which is f32 [171, 384]"));
  EXPECT_TRUE(refuses(matrix(), "read-only"));
  std::swap(sharded.pieces[1], sharded.pieces[2]);
  EXPECT_TRUE(refuses({back, DType::f32, {512, 384}}, "it must be [171, 384]"));
  sharded.pieces.pop_back();
  EXPECT_TRUE(refuses({back, DType::f32, {512, 384}}, "do not cover it"));
}

TEST_F(Scatter, ABroadcastReadsTheFileOnceEvenWithoutRoomOnTheHost) {
  const auto path = folder.path() / "model.safetensors";
  testing_support::write_safetensors(path, {{"w", "F32", {512, 384}, bytes}});
  const TensorView stored(Checkpoint::open(path), "w");
  for (const auto& [room, route] : {std::pair("1GiB", "file to host, host to sim:0, host to sim:1"),
                                    std::pair("512KiB", "file to sim:0, sim:0 to sim:1")}) {
    restart({std::string("host.memory=") + room});
    runtime.broadcast(stored, sims).ready.wait();  // starting devices reads files too
    const std::uint64_t before = bytes_read_so_far();
    const auto replicas = runtime.broadcast(stored, sims);
    replicas.ready.wait();
    EXPECT_EQ((bytes_read_so_far() - before) / bytes.size(), 1U);
    EXPECT_THAT(replicas.plan.reason, HasSubstr(route));
    for (const Tensor& piece : replicas.pieces)
      EXPECT_TRUE(read_back(runtime, piece.buffer()) == bytes);
  }
}

TEST_F(Scatter, AQuantizedWeightComesFromItsFileWithItsScales) {
  const auto path = folder.path() / "model.safetensors";
  const Bytes codes = random_bytes(3 * 8, 2);
  testing_support::write_safetensors(
      path,
      {{"a.weight", "I8", {3, 8}, codes},
       {"a.weight_scale", "F32", {3, 1}, testing_support::bytes_from(std::vector{1.F, 2.F, 4.F})},
       testing_support::marker_tensor("a", "int8_tensorwise"),
       testing_support::scalar_tensor("plain", 1)});
  const Checkpoint checkpoint = Checkpoint::open(path);
  const auto sharded = runtime.split(checkpoint, "a.weight", sims);
  const QuantizedTensor& last = sharded.pieces[2];
  EXPECT_EQ(read_back(runtime, last.data().buffer()), Bytes(codes.end() - 8, codes.end()));
  EXPECT_EQ(read_back(runtime, last.part("weight_scale").buffer()),
            testing_support::bytes_from(std::vector{4.F}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"\"plain\"", "not quantized"},
                     [&] { return runtime.split(checkpoint, "plain", sims); }));

  sharded.ready.wait();
  const auto one_scale = QuantizedTensor::empty(last.layout(), {3, 8}, DType::f32, sims[0]);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"weight_scale is f32 []"},
                     [&] { runtime.gather(sharded, one_scale); }));
}

TEST_F(Scatter, ALayoutThatNamesNoCutsIsOnlyReplicated) {
  struct Opaque : Layout {
    Opaque() : Layout({.name = "opaque"}) {}
    [[nodiscard]] std::vector<PartInfo> parts(const Shape& shape) const override {
      return {{"weight", DType::u8, shape, elements_of(shape)}};
    }
    [[nodiscard]] Granules granules(const Shape& shape) const override {
      return {elements_of(shape)};
    }
    void unpack(const PackedRange& /*from*/, void* /*to*/, DType /*dtype*/,
                const CodingOptions& /*options*/) const override {}
  };
  const auto whole =
      QuantizedTensor::empty(std::make_shared<Opaque>(), {64, 64}, DType::f32, sims[0]);
  EXPECT_EQ(runtime.split(whole, sims).plan.by, ShardBy::replicate);
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"no cut in dimension 0", "replicate it"},
                     [&] { return runtime.split(whole, sims, {.by = ShardBy::batch}); }));
}

}  // namespace
}  // namespace hoist::shard
