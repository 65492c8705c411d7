// Models that follow their order: what arrives, and what it costs.

#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

constexpr std::size_t layer_bytes = 32 * kib;

void run_pass(const LayeredModel& file, const Model& model, const Stream& stream,
              Seconds compute = {}) {
  for (std::size_t layer = 0; layer < file.layers(); ++layer) {
    const Lease lease = model.lease(layer, stream);
    stream.occupy(compute);
    file.check_on(stream, lease, layer);
  }
}

template <class Value>
Bytes bytes_of(const std::vector<Value>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

Bytes read_weight(const Runtime& runtime, const Model& model, const Stream& stream,
                  std::string_view group, std::string_view name) {
  const Lease lease = model.lease(group, stream);
  return read_back(runtime, lease[name].buffer, {.after = {runtime.record(stream)}});
}

TEST(Streaming, EveryBudgetFromTheLargestGroupUpGivesTheRightBytes) {
  const LayeredModel file({4096, 20'000, 512, 33'000, 0, 9'000, 33'000, 100, 15'000});
  for (const char* id : {"cpu", "sim"}) {
    for (std::uint64_t budget = 33'140; budget < 130'000; budget += 12'007) {
      const Runtime runtime = make_runtime({"backends.sim.jitter=30us", "transfers.chunk=8KiB"});
      const Device device = runtime.device(id);
      device.set_budget(budget);
      {
        const Model model = runtime.load(file.open(), device);
        for (int pass = 0; pass < 3; ++pass) run_pass(file, model, device.stream());
        device.stream().synchronize();
      }
      EXPECT_LE(device.memory().peak_bytes, budget);
      EXPECT_EQ(device.memory().reserved_bytes, 0);
    }
  }
}

TEST(Streaming, SlowComputeNeverSeesItsWeightsOverwritten) {
  const LayeredModel file(12, layer_bytes);
  const Runtime runtime = make_runtime({"backends.sim.poison=true"});
  const Device sim = runtime.device("sim");
  {
    const Model model = runtime.load(file.open(), sim, {.memory = 3 * layer_bytes});
    for (int pass = 0; pass < 2; ++pass) run_pass(file, model, sim.stream(), Seconds(0.003));
  }  // freed, and so poisoned, while kernels may still be queued
  sim.stream().synchronize();
}

TEST(Streaming, KernelsAndCastsWaitForDelayedCopies) {
  const LayeredModel file(8, layer_bytes);
  const Runtime runtime = make_runtime({"backends.sim.latency=2ms", "backends.sim.jitter=1ms"});
  const Device sim = runtime.device("sim");
  run_pass(file, runtime.load(file.open(), sim, {.memory = 4 * layer_bytes}), sim.stream());

  const TempDir folder;
  write_safetensors(folder.path() / "m",
                    {{"w", "BF16", {2}, bytes_of<std::uint16_t>({0x3fc0, 0xc100})}});
  const Model model =
      runtime.load(Checkpoint::open(folder.path() / "m"), sim, {.dtype = DType::f32});
  EXPECT_EQ(read_weight(runtime, model, sim.stream(), "w", "w"), bytes_of<float>({1.5F, -8.0F}));
  EXPECT_EQ(model.stats().bytes_moved, 4);  // so the cast ran on the device
  sim.stream().synchronize();
}

TEST(Streaming, FloatsAtAnOddFileOffsetArriveExactAndAligned) {
  const TempDir folder;
  const std::vector<float> values{1.0F, -2.5F, 0.15625F, 65504.0F};
  write_safetensors(folder.path() / "m", {{"w", "F32", {4}, bytes_of(values)}}, 3);
  const Checkpoint checkpoint = Checkpoint::open(folder.path() / "m");
  const Runtime runtime = make_runtime();
  const Device cpu = runtime.device("cpu");

  const Lease lease = runtime.load(checkpoint, cpu).lease("w", cpu.stream());
  const auto* held = lease["w"].data<float>();
  EXPECT_EQ(std::vector<float>(held, held + 4), values);
  EXPECT_EQ(read_weight(runtime, runtime.load(checkpoint, cpu, {.dtype = DType::f16}), cpu.stream(),
                        "w", "w"),
            bytes_of<std::uint16_t>({0x3c00, 0xc100, 0x3100, 0x7bff}));
}

TEST(Streaming, AWeightMayHaveADTypeOfItsOwn) {
  const TempDir folder;
  const std::vector<std::byte> halves = bytes_of<std::uint16_t>({0x3c00, 0xc100});
  write_safetensors(folder.path() / "m",
                    {{"l.a", "F16", {2}, halves}, {"l.b", "F16", {2}, halves}});
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Model model = runtime.load(Checkpoint::open(folder.path() / "m"), sim,
                                   {.dtype = DType::bf16, .dtypes = {{"l.b", DType::f32}}});
  EXPECT_EQ(read_weight(runtime, model, sim.stream(), "l", "a"),
            bytes_of<std::uint16_t>({0x3f80, 0xc020}));
  EXPECT_EQ(read_weight(runtime, model, sim.stream(), "l", "b"), bytes_of<float>({1.0F, -2.5F}));
}

TEST(Streaming, WideningCrossesTheLinkNarrowWhereTheDeviceConverts) {
  // bf16 is the top half of f32.
  std::vector<std::uint16_t> narrow(30'001);
  std::vector<std::uint32_t> wide(narrow.size());
  for (std::size_t i = 0; i < narrow.size(); ++i) {
    narrow[i] = static_cast<std::uint16_t>(i);
    wide[i] = static_cast<std::uint32_t>(i << 16);
  }
  const Bytes ids = random_bytes(5000, 1);
  const TempDir folder;
  write_safetensors(folder.path() / "m", {{"g.a", "BF16", {narrow.size()}, bytes_of(narrow)},
                                          {"g.ids", "I64", {625}, ids},
                                          {"g.z", "BF16", {narrow.size()}, bytes_of(narrow)}});
  for (const bool converts : {true, false}) {
    const Runtime runtime =
        make_runtime({"transfers.chunk=4KiB", "backends.sim.jitter=20us",
                      converts ? "backends.sim.convert=on" : "backends.sim.convert=off"});
    const Device sim = runtime.device("sim");
    const Model model =
        runtime.load(Checkpoint::open(folder.path() / "m"), sim, {.dtype = DType::f32});
    EXPECT_EQ(read_weight(runtime, model, sim.stream(), "g", "a"), bytes_of(wide));
    EXPECT_EQ(read_weight(runtime, model, sim.stream(), "g", "ids"), ids);
    EXPECT_EQ(read_weight(runtime, model, sim.stream(), "g", "g.z"), bytes_of(wide));
    EXPECT_EQ(model.stats().bytes_moved, 5000 + 2 * narrow.size() * (converts ? 2 : 4));
  }
}

TEST(Streaming, ASteadyPassMovesTheStreamedGroupsAndMissesNone) {
  const LayeredModel file(16, layer_bytes);
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  for (const std::size_t budget : {8, 16}) {
    const Model model = runtime.load(file.open(), sim, {.memory = budget * layer_bytes});
    run_pass(file, model, sim.stream());
    EXPECT_EQ(model.stats().bytes_moved, 16 * layer_bytes);
    run_pass(file, model, sim.stream());
    EXPECT_EQ(model.stats().bytes_moved, 16 * layer_bytes + model.plan().streamed_bytes);
    EXPECT_EQ(model.plan().streamed_bytes == 0, budget == 16);
    EXPECT_EQ(model.stats().misses, 0);
  }
  sim.stream().synchronize();
}

TEST(Streaming, WithoutPrefetchEveryLeaseLoads) {
  const LayeredModel file(4, layer_bytes);
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Model model = runtime.load(file.open(), sim, {.memory = layer_bytes, .prefetch = false});
  for (int pass = 0; pass < 2; ++pass) run_pass(file, model, sim.stream());
  sim.stream().synchronize();
  EXPECT_EQ(model.stats().misses, 8);
}

TEST(Streaming, TheDevicesLargestAllocationLimitsOnlySingleTensors) {
  const LayeredModel file(8, layer_bytes);
  for (const char* cap : {"32KiB", "20KiB"}) {
    for (const std::size_t budget : {1, 4, 8}) {
      const Runtime runtime = make_runtime({std::string("backends.sim.max_allocation=") + cap});
      const Device sim = runtime.device("sim");
      const Model model = runtime.load(file.open(), sim, {.memory = budget * layer_bytes});
      for (int pass = 0; pass < 2; ++pass) run_pass(file, model, sim.stream());
      sim.stream().synchronize();
      EXPECT_LE(sim.memory().peak_bytes, budget * layer_bytes);
    }
  }
  const Runtime runtime = make_runtime({"backends.sim.max_allocation=10KiB"});
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"\"h.0.a\"", "16.0 KiB", "10.0 KiB"},
                     [&] { std::ignore = runtime.load(file.open(), runtime.device("sim")); }));
}

TEST(Streaming, DroppingAModelFreesSplitGroupsThatAreStillLoading) {
  const LayeredModel file(8, layer_bytes);
  const Runtime runtime =
      make_runtime({"backends.sim.max_allocation=20KiB", "backends.sim.bandwidth=10MB/s"});
  const Device sim = runtime.device("sim");
  std::ignore = runtime.load(file.open(), sim);
  EXPECT_EQ(sim.memory().reserved_bytes, 0);
}

TEST(Streaming, ABudgetBelowTheLargestGroupIsRefusedBeforeAnythingIsReserved) {
  const LayeredModel file(std::vector<std::size_t>{1024, layer_bytes, 1024});
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  EXPECT_TRUE(
      throws(ErrorCode::budget_too_small, {"\"h.1\"", "32768 bytes", "32767", "32 KiB"},
             [&] { std::ignore = runtime.load(file.open(), sim, {.memory = layer_bytes - 1}); }));
  EXPECT_EQ(sim.memory().peak_bytes, 0);
}

TEST(Streaming, AFileThatShrinksGivesAnErrorNotWrongBytes) {
  const LayeredModel file(8, layer_bytes);
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Model model = runtime.load(file.open(), sim, {.memory = 2 * layer_bytes});
  std::filesystem::resize_file(file.path(), 4 * layer_bytes);
  EXPECT_TRUE(
      throws(ErrorCode::io, {"model.safetensors"}, [&] { run_pass(file, model, sim.stream()); }));
  sim.stream().synchronize();
}

TEST(Grouping, FollowsLayersInNaturalOrder) {
  const TempDir folder;
  std::vector<StoredTensor> tensors;
  for (const char* name : {"m.h.10.w", "m.h.2.mlp.0.w", "m.h.2.b", "norm.w", "norm.b", "scale"}) {
    tensors.push_back({name, "U8", {1}, Bytes(1)});
  }
  write_safetensors(folder.path() / "m", tensors);
  std::string found;
  for (const Group& group : group_by_layer(Checkpoint::open(folder.path() / "m"))) {
    found += group.name + "=" + std::to_string(group.tensors.size()) + " ";
  }
  EXPECT_EQ(found, "m.h.2=2 m.h.10=1 norm=2 scale=1 ");
}

}  // namespace
}  // namespace hoist::testing_support
