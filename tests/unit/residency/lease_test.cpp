// Leases taken in ways that the plan did not foresee.
#include <optional>
#include <thread>

#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

constexpr std::size_t group_bytes = 8 * kib;

class Leases : public testing::Test {
 protected:
  [[nodiscard]] Model load(std::size_t layers) const {
    sim.set_budget(layers * group_bytes);
    return runtime.load(file.open(), sim);
  }
  void TearDown() override { stream.synchronize(); }

  const LayeredModel file{12, group_bytes};
  const Runtime runtime = make_runtime({"backends.sim.jitter=50us"});
  const Device sim = runtime.device("sim");
  const Stream stream = sim.stream();
};

TEST_F(Leases, AnyOrderGivesTheRightBytes) {
  const Model model = load(5);
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    const std::size_t layer = random() % file.layers();
    file.check_on(stream, model.lease(layer, stream), layer);
  }
  EXPECT_GT(model.stats().misses, 0);
}

TEST_F(Leases, NestAsDeepAsTheBudgetByEvictingResidentGroups) {
  const Model model = load(6);
  std::vector<Lease> held;
  for (std::size_t layer = 0; held.size() < 6; ++layer) {
    if (model.plan().groups[layer].is_resident()) continue;
    file.check_on(stream, held.emplace_back(model.lease(layer, stream)), layer);
    EXPECT_FALSE(held.back().is_resident());
  }
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"8.0 KiB", "48.0 KiB still held"},
                     [&] { std::ignore = model.lease(11, stream); }));
  held.clear();
  for (std::size_t step = 0; step < 24; ++step) {
    file.check_on(stream, model.lease(step % 12, stream), step % 12);
  }
}

TEST_F(Leases, AResidentGroupKeepsItsAddress) {
  const Model model = load(6);
  std::vector<const void*> addresses;
  for (std::size_t step = 0; step < 24; ++step) {
    const Lease lease = model.lease(step % 12, stream);
    addresses.push_back(lease["a"].data<void>());
    EXPECT_EQ(lease.is_resident(), model.plan().groups[step % 12].is_resident());
    if (step >= 12 && lease.is_resident()) {
      EXPECT_EQ(addresses[step], addresses[step - 12]);
    }
  }
}

TEST_F(Leases, AWeightThatOutlivesItsLeaseAndModelNeverChanges) {
  std::optional<Model> model = load(2);
  const Weight kept = model->lease(0, stream)["a"];
  for (std::size_t layer = 1; layer < 12; ++layer) {
    file.check_on(stream, model->lease(layer, stream), layer);
  }
  model.reset();
  EXPECT_EQ(read_back(runtime, kept.buffer, {.after = {runtime.record(stream)}}), file.a(0));
  EXPECT_EQ(kept.name, "h.0.a");
  EXPECT_GT(sim.memory().reserved_bytes, 0);
}

TEST_F(Leases, WeightsKeptOnlyByQueuedWorkAreWaitedFor) {
  const Model model = load(1);
  std::vector<Bytes> seen(12, Bytes(group_bytes / 2));
  std::vector<Operation> copies;
  for (std::size_t layer = 0; layer < 12; ++layer) {
    const Lease lease = model.lease(layer, stream);
    stream.run([kept = lease["b"]] {});
    copies.push_back(runtime.copy(lease["a"].buffer, std::span(seen[layer]),
                                  {.after = {runtime.record(stream)}}));
  }
  runtime.barrier(copies).wait();
  for (std::size_t layer = 0; layer < 12; ++layer) EXPECT_EQ(seen[layer], file.a(layer));
}

TEST_F(Leases, WeightsCapturedByOperationsAreWaitedFor) {
  const Model model = load(1);
  for (std::size_t step = 0; step < 60; ++step) {
    runtime.submit(sim, [kept = model.lease(step % 12, stream)["a"]](const Stream& on) {
      on.occupy(Seconds(1e-4));
    });
  }
  EXPECT_EQ(model.stats().leases, 60);
}

TEST_F(Leases, OneTooManyInsideAnOperationFailsThoughACopyWaitsForThatOperation) {
  const Model model = load(1);
  Gate gate;
  const Operation greedy = runtime.submit(
      [&] {
        const Lease first = model.lease(0, stream);
        std::ignore = model.lease(1, stream);
      },
      {.after = {runtime.submit(gate.waiter())}});
  const Operation copy =
      runtime.copy(file.a(0), runtime.device("cpu").allocate(group_bytes / 2), {.after = {greedy}});
  gate.open();
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"still held"}, [&] { copy.wait(); }));
}

TEST_F(Leases, HostOperationsThatWaitForRoomLeaveThreadsForTheLoads) {
  const Model model = load(1);
  std::vector<Operation> all;
  all.reserve(48);
  for (std::size_t step = 0; step < 48; ++step) {
    all.push_back(runtime.submit(
        [&, layer = step % 12] { file.check_on(stream, model.lease(layer, stream), layer); }));
  }
  runtime.barrier(all).wait();
}

TEST_F(Leases, CoverFurtherStreams) {
  const Model model = load(1);
  const Stream slow = sim.create_stream();
  for (std::size_t layer = 0; layer < 12; ++layer) {
    const Lease lease = model.lease(layer, stream);
    lease.use_on(slow);
    slow.occupy(Seconds(0.001));
    file.check_on(slow, lease, layer);
  }
  slow.synchronize();
}

TEST_F(Leases, ThreadsShareATightBudgetWithoutDeadlock) {
  const Model model = load(2);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (unsigned seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      const Stream own = sim.create_stream();
      std::mt19937 random(seed);
      for (int i = 0; i < 60; ++i) {
        const std::size_t outer = random() % 12;
        const std::size_t inner = random() % 12;
        const Lease lease = model.lease(outer, own);
        try {
          file.check_on(own, model.lease(inner, own), inner);
        } catch (const Error& error) {
          EXPECT_EQ(error.code(), ErrorCode::budget_too_small);  // two threads each had one half
        }
        file.check_on(own, lease, outer);
      }
      own.synchronize();
    });
  }
}

TEST_F(Leases, NameWhatIsMissingOrMisused) {
  const Model model = load(4);
  EXPECT_TRUE(throws(ErrorCode::not_found, {"\"h.99\""},
                     [&] { std::ignore = model.lease("h.99", stream); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"sim:0", "cpu:0"},
                     [&] { std::ignore = model.lease(0, runtime.device("cpu").stream()); }));
  Lease lease = model.lease("h.1", stream);
  EXPECT_TRUE(
      throws(ErrorCode::not_found, {"\"h.1\"", "\"c\""}, [&] { std::ignore = lease["c"]; }));
  lease.release();
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"ended"}, [&] { std::ignore = lease["a"]; }));
  EXPECT_TRUE(throws(ErrorCode::not_found, {"\"nope\"", "\"g\""}, [&] {
    std::ignore = runtime.plan(file.open(), sim, {.groups = {{"g", {"nope"}}}});
  }));
}

TEST_F(Leases, MayOutliveTheirRuntime) {
  std::optional<Runtime> other = make_runtime();
  const Device device = other->device("sim");
  const Model model = other->load(file.open(), device, {.memory = 3 * group_bytes});
  const Lease lease = model.lease(0, device.stream());
  other.reset();
  EXPECT_TRUE(throws(ErrorCode::cancelled, {"destroyed"},
                     [&] { std::ignore = model.lease(1, device.stream()); }));
}

}  // namespace
}  // namespace hoist::testing_support
