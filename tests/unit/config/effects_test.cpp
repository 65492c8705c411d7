// What keys do to a runtime, where the tests of their own part do not show it.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <latch>
#include <mutex>
#include <set>
#include <thread>

#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

std::string ids_of(const std::vector<Device>& devices) {
  std::string ids;
  for (const Device& device : devices) ids += device.info().id + ' ';
  return ids;
}

TEST(ConfigEffects, ADeviceThatIsNotEnabledIsNeitherListedNorChosenNorFound) {
  const Runtime runtime =
      make_runtime({"plugins.allowed=sim,cpu", "plugins.prefer=sim,cpu", "backends.sim.devices=3",
                    "devices.sim.enabled=false", "devices.sim:1.enabled=true"});
  EXPECT_EQ(ids_of(runtime.devices()), "cpu:0 sim:1 ");
  EXPECT_EQ(runtime.best_device().info().id, "sim:1");
  EXPECT_TRUE(throws(ErrorCode::not_found, {"\"sim\"", "enabled = false"},
                     [&] { return runtime.device("sim"); }));
  std::string used;
  runtime.submit("sim", [&](const Device& device, const Stream&) { used = device.info().id; })
      .wait();
  EXPECT_EQ(used, "sim:1");

  const Runtime none = make_runtime({"plugins.prefer=sim,cpu", "devices.sim.enabled=false"});
  EXPECT_EQ(none.best_device().info().id, "cpu:0");
  EXPECT_TRUE(throws(ErrorCode::not_found, {"enabled = false"}, [&] { return none.queue("sim"); }));
}

TEST(ConfigEffects, TheReserveComesOffWhatIsFreeButNotOffAnExplicitBudget) {
  const auto budget = [](const std::vector<std::string>& settings) {
    return make_runtime(settings).device("sim").memory().budget_bytes;
  };
  EXPECT_EQ(budget({"devices.sim.reserve=3GiB"}), 5 * gib);
  EXPECT_EQ(budget({"devices.sim.reserve=75%"}), 2 * gib);
  EXPECT_EQ(budget({"devices.sim.reserve=0"}), 8 * gib);
  EXPECT_EQ(budget({"devices.sim.reserve=3GiB", "devices.sim:0.memory=7GiB"}), 7 * gib);
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"sim:0", "reserve of 9.0 GiB", "8.0 GiB"},
                     [&] { return budget({"devices.sim.reserve=9GiB"}); }));
}

TEST(ConfigEffects, ThePoolServesBuffersOfAnySizeWithoutTheDriverAndIsKeptFromWeights) {
  std::optional<Device> sim;
  {
    const Runtime runtime = make_runtime({"devices.sim.memory=5MiB", "devices.sim.pool_size=4MiB"});
    sim = runtime.device("sim");
    EXPECT_EQ(sim->memory().cached_bytes, 4 * mib);
    {
      const Buffer small = sim->allocate(kib);
      const Buffer large = sim->allocate(3 * mib, sim->stream());
      EXPECT_EQ(sim->memory().driver_allocations, 1);
    }
    sim->empty_cache();
    EXPECT_EQ(sim->memory().reserved_bytes, 4 * mib);

    const LayeredModel file(8, 256 * kib);
    const Model model = runtime.load(file.open(), *sim);
    file.run(model, sim->stream(), 2);
    EXPECT_LE(model.stats().reserved_bytes, mib);
    const std::uint64_t slabs = sim->memory().driver_allocations;
    EXPECT_EQ(sim->allocate(4 * mib).bytes(), 4 * mib);
    EXPECT_EQ(sim->memory().driver_allocations, slabs);
  }
  EXPECT_EQ(sim->memory().reserved_bytes, 0);
}

TEST(ConfigEffects, APoolMaySpanSeveralAllocationsButNotExceedTheBudget) {
  const Runtime runtime =
      make_runtime({"backends.sim.max_allocation=1MiB", "devices.sim.pool_size=2.5MiB"});
  EXPECT_EQ(runtime.device("sim").memory().reserved_bytes, 2560 * kib);
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"pool_size of 2.0 MiB", "1.0 MiB"}, [] {
    return make_runtime({"devices.sim.memory=1MiB", "devices.sim.pool_size=2MiB"})
        .device("sim")
        .memory();
  }));
}

TEST(ConfigEffects, UnifiedMemoryIsRefusedByADeviceWithoutAny) {
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"sim:0", "unified_memory"}, [] {
    return make_runtime({"devices.sim.unified_memory=true"}).device("sim").allocate(1);
  }));
}

TEST(ConfigEffects, ADeviceOpensThatManyStreamsBesidesItsComputeStream) {
  const auto open = [](const char* streams) {
    std::ignore = make_runtime({"backends.sim.fail_at=stream:5", streams}).device("sim").stream();
  };
  EXPECT_NO_THROW(open("devices.sim.streams=3"));
  EXPECT_THROW(open("devices.sim.streams=4"), Error);
}

TEST(ConfigEffects, AnAliasNamesDevicesAndTheirTables) {
  const Runtime runtime = make_runtime({"plugins.aliases.fake=sim", "devices.fake.memory=3MiB"});
  EXPECT_EQ(runtime.device("fake:0").info().id, "sim:0");
  EXPECT_EQ(runtime.device("sim").memory().budget_bytes, 3 * mib);
}

TEST(ConfigEffects, ThatManyHostThreadsRunAtOnceAndNoMore) {
  std::latch all_three(3);
  std::mutex mutex;
  std::set<std::thread::id> threads;
  const Runtime runtime = make_runtime({"host.threads=3"});
  std::vector<Operation> all;
  all.reserve(30);
  for (std::size_t i = 0; i < 30; ++i) {
    all.push_back(runtime.submit([&, i] {
      if (i < 3) all_three.arrive_and_wait();
      const std::lock_guard lock(mutex);
      threads.insert(std::this_thread::get_id());
    }));
  }
  runtime.barrier(all).wait();
  EXPECT_EQ(threads.size(), 3);
}

TEST(ConfigEffects, StagingTakesAsManyChunksOfAsManyBytesAsIsSaid) {
  const Bytes data = random_bytes(2 * mib, 1);
  const auto staging = [&](const char* chunk, const char* chunks) {
    const Runtime runtime = make_runtime({chunk, chunks, "backends.sim.bandwidth=100MB/s"});
    runtime.copy(std::span(data), runtime.device("sim").allocate(data.size())).wait();
    return runtime.host_memory().staging_bytes;
  };
  const std::uint64_t least = staging("transfers.chunk=16KiB", "transfers.staging_chunks=1");
  EXPECT_LE(least, 2 * 16 * kib);
  EXPECT_GT(staging("transfers.chunk=16KiB", "transfers.staging_chunks=8"), 2 * 16 * kib);
  EXPECT_GT(staging("transfers.chunk=64KiB", "transfers.staging_chunks=1"), 2 * 16 * kib);
}

/// Decodes to zeros, and notes the instruction set that it was allowed.
class SimdWitness final : public Layout {
 public:
  SimdWitness() : Layout({.name = "witness", .encodes = true}) {}
  [[nodiscard]] std::vector<PartInfo> parts(const Shape& shape) const override {
    return {{"weight", DType::u8, shape, elements_of(shape)}};
  }
  [[nodiscard]] Granules granules(const Shape& shape) const override {
    return {.count = elements_of(shape)};
  }

  mutable std::atomic<Simd> allowed{Simd::avx512};

 private:
  void pack(const float* /*from*/, const MutablePackedRange& to) const override {
    std::fill_n(to.data, to.count, std::byte{});
  }
  void unpack(const PackedRange& from, void* to, DType dtype,
              const CodingOptions& options) const override {
    std::memset(to, 0, bytes_of(dtype, {from.count}));
    allowed = options.simd;
  }
};

TEST(ConfigEffects, DecodersUseNoHigherInstructionSetThanIsSaid) {
  for (const Simd level : {Simd::portable, Simd::avx2}) {
    const Runtime runtime = make_runtime({"host.simd=" + std::string(name_of(level))});
    const auto layout = std::make_shared<SimdWitness>();
    runtime.add_layout(layout);
    const Device cpu = runtime.device("cpu");
    const Tensor plain = Tensor::empty(DType::f32, {4, 4}, cpu);
    std::fill_n(plain.buffer().data<float>(), 16, 1.0F);
    runtime.decode(cpu.stream(), runtime.quantize(plain, "witness", cpu));
    cpu.stream().synchronize();
    EXPECT_EQ(layout->allowed, level);
  }
}

}  // namespace
}  // namespace hoist::testing_support
