// Frees in a stream's order, and what happens when memory is short.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <future>
#include <optional>
#include <stdexcept>

#include "base/access.hpp"
#include "runtime/device_state.hpp"
#include "support/rig.hpp"

namespace hoist::testing_support {
namespace {

class StreamOrder : public testing::Test {
 protected:
  static void fill(const Stream& stream, const Buffer& buffer, int value) {
    stream.run([=, to = buffer.data(), bytes = buffer.bytes()] { std::memset(to, value, bytes); });
  }

  /// Frees a block behind work that fills it with 1 once the gate opens, and returns its address.
  void* free_behind_gate(std::uint64_t bytes) {
    const Buffer buffer = sim.allocate(bytes, first);
    first.run(gate.waiter());
    fill(first, buffer, 1);
    return buffer.data();
  }

  void expect_filled(const Buffer& buffer, int value) const {
    first.synchronize();
    second.synchronize();
    EXPECT_TRUE(read_back(runtime, buffer) == Bytes(buffer.bytes(), static_cast<std::byte>(value)));
  }

  const Runtime runtime = make_runtime({"devices.sim.memory=4MiB", "backends.sim.devices=2"});
  const Device sim = runtime.device("sim");
  const Stream first = sim.stream();
  const Stream second = sim.create_stream();
  memory::DevicePool& pool = *Access::state(sim)->open().pool;
  Gate gate;
};

TEST_F(StreamOrder, ItsOwnStreamReusesAPendingBlockAtOnce) {
  void* const address = free_behind_gate(4 * mib);
  EXPECT_EQ(sim.allocate(4 * mib, first).data(), address);
  EXPECT_EQ(sim.allocate(kib, first).data(), address);
}

TEST_F(StreamOrder, WhileThereIsRoomOthersLeaveAPendingBlockAlone) {
  void* const address = free_behind_gate(mib);
  const Buffer theirs = sim.allocate(mib, second);
  EXPECT_NE(theirs.data(), address);
  EXPECT_NE(sim.allocate(mib).data(), address);
  second.synchronize();
}

TEST_F(StreamOrder, AStreamThatNeverCatchesUpDoesNotMakeTheCacheGrow) {
  first.run(gate.waiter());
  sim.set_budget(gib);
  for (int step = 0; step < 200; ++step) {
    std::ignore = sim.allocate(300 * kib, first);
    std::ignore = sim.allocate(200 * kib);
  }
  EXPECT_LE(sim.memory().reserved_bytes, 4 * mib);
}

TEST_F(StreamOrder, AnotherStreamReusesItBehindAWaitThatDoesNotBlockTheHost) {
  void* const address = free_behind_gate(4 * mib);
  const Buffer buffer = sim.allocate(3 * mib, second);
  EXPECT_EQ(buffer.data(), address);
  fill(second, buffer, 2);
  const auto& queue = Access::stream(second);
  EXPECT_FALSE(queue->has_reached(queue->mark(), std::chrono::milliseconds(10)));
  gate.open();
  expect_filled(buffer, 2);
}

TEST_F(StreamOrder, NeighboursFreedOnDifferentStreamsMakeOneBlock) {
  std::ignore = sim.allocate(4 * mib);
  {
    const Buffer one = sim.allocate(2 * mib, first);
    const Buffer other = sim.allocate(2 * mib, second);
    second.run(gate.waiter());
    fill(second, other, 1);
  }
  const Buffer whole = sim.allocate(4 * mib, first);
  fill(first, whole, 2);
  gate.open();
  expect_filled(whole, 2);
  EXPECT_EQ(sim.memory().driver_allocations, 1);
}

TEST_F(StreamOrder, AnyoneReusesItOnceItsStreamHasBeenWaitedFor) {
  void* const address = sim.allocate(2 * mib, first).data();
  first.synchronize();
  EXPECT_EQ(sim.allocate(2 * mib).data(), address);
}

TEST_F(StreamOrder, MemoryForNoStreamWaitsForPendingFrees) {
  free_behind_gate(4 * mib);
  auto later = std::async(std::launch::async, [&] { return sim.allocate(4 * mib); });
  EXPECT_EQ(later.wait_for(std::chrono::milliseconds(10)), std::future_status::timeout);
  gate.open();
  const Buffer buffer = later.get();
  fill(second, buffer, 2);
  expect_filled(buffer, 2);
}

TEST_F(StreamOrder, ACopyStartsBehindTheStreamThatItsBufferWasAllocatedFor) {
  free_behind_gate(4 * mib);
  const Buffer buffer = sim.allocate(4 * mib, first);
  const Bytes twos(4 * mib, std::byte{2});
  const Operation copy = runtime.copy(twos, buffer);
  EXPECT_FALSE(copy.wait_for(Seconds(0.02)));
  gate.open();
  copy.wait();
  expect_filled(buffer, 2);
}

TEST_F(StreamOrder, SoDoesAnOperationThatDeclaresIt) {
  free_behind_gate(kib);
  const Operation reader = runtime.submit([] {}, {.reads = {sim.allocate(kib, first)}});
  EXPECT_FALSE(reader.wait_for(Seconds(0.01)));
  gate.open();
  reader.wait();
}

TEST_F(StreamOrder, AKeptBufferIsAPendingFree) {
  {
    const Buffer buffer = sim.allocate(4 * mib);
    second.run(gate.waiter());
    second.keep(buffer);
  }
  EXPECT_EQ(sim.memory().active_bytes, 4 * mib);
  gate.open();
  EXPECT_NO_THROW(std::ignore = sim.allocate(4 * mib));
}

TEST_F(StreamOrder, AFunctionOnAStreamFailsRatherThanWaitForItself) {
  std::ignore = sim.allocate(4 * mib, first);
  first.run(gate.waiter());
  first.run([&] { std::ignore = sim.allocate(4 * mib); });
  gate.open();
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, {"sim:0"}, [&] { first.synchronize(); }));
}

TEST_F(StreamOrder, AStreamOfAnotherDeviceIsRefused) {
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"sim:1", "a stream of sim:0"},
                     [&] { std::ignore = runtime.device("sim:1").allocate(mib, first); }));
}

TEST_F(StreamOrder, AStreamIsLetGoOnceItsBlocksHaveSettled) {
  std::weak_ptr<backend::Stream> dropped;
  {
    const Stream brief = sim.create_stream();
    dropped = Access::stream(brief);
    std::ignore = sim.allocate(mib, brief);
  }
  sim.empty_cache();
  // Each new stream looks for old ones that have finished, and waits for none.
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (!dropped.expired() && std::chrono::steady_clock::now() < give_up) {
    std::ignore = sim.create_stream();
  }
  EXPECT_TRUE(dropped.expired());
}

TEST_F(StreamOrder, RoomCountsTheCache) {
  Buffer buffer = sim.allocate(3 * mib, first);
  EXPECT_EQ(pool.room(), mib);
  first.run(gate.waiter());
  buffer = {};
  EXPECT_EQ(pool.room(), 4 * mib);

  pool.set_evictor([](std::uint64_t, bool) -> std::uint64_t { throw std::logic_error("evicted"); });
  EXPECT_FALSE(pool.try_allocate(2 * mib));
  gate.open();
  first.synchronize();
  const auto slab = pool.try_allocate(2 * mib);
  EXPECT_TRUE(slab);
  EXPECT_EQ(sim.memory().reserved_bytes, 2 * mib);
  EXPECT_EQ(sim.memory().active_bytes, 2 * mib);
}

TEST_F(StreamOrder, TheCacheGoesFirstThenTheApplicationsMemoryThenWeights) {
  Buffer weights = pool.allocate(mib);
  Buffer own = sim.allocate(mib + kib, first);
  std::ignore = sim.allocate(mib + kib, second);
  std::string steps;
  const Subscription subscription = sim.on_pressure([&](std::uint64_t missing) {
    steps += "asked for " + format_size(missing) + ", ";
    own = {};
  });
  pool.set_evictor([&](std::uint64_t, bool) {
    steps += "evicted, ";
    return std::exchange(weights, {}).bytes();
  });

  std::ignore = sim.allocate(2 * mib - kib);
  EXPECT_EQ(steps, "");
  std::ignore = sim.allocate(3 * mib);
  EXPECT_EQ(steps, "asked for 1.0 MiB, ");
  const Buffer all = sim.allocate(4 * mib);
  EXPECT_EQ(steps, "asked for 1.0 MiB, asked for 1.0 MiB, evicted, ");
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, {"sim:0", "1.0 KiB", "4.0 MiB of the budget"},
                     [&] { std::ignore = sim.allocate(kib); }));
}

TEST_F(StreamOrder, WeightsThatLeaveWhileTheEvictorIsAskedAreCounted) {
  const std::vector<std::function<void()>> demands{[&] { std::ignore = sim.allocate(4 * mib); },
                                                   [&] { sim.set_budget(kib); }};
  for (const auto& demand : demands) {
    Buffer leaving = pool.allocate(2 * mib);
    Buffer weights = pool.allocate(2 * mib);
    pool.set_evictor([&](std::uint64_t wanted, bool) {
      leaving = {};
      return wanted > weights.bytes() ? 0 : std::exchange(weights, {}).bytes();
    });
    EXPECT_NO_THROW(demand());
  }
}

TEST_F(StreamOrder, APressureCallbackMayAllocateThrowAndEndItself) {
  const Buffer all = sim.allocate(4 * mib);
  int calls = 0;
  Subscription subscription = sim.on_pressure([&](std::uint64_t) {
    if (++calls == 2) subscription.reset();
    std::ignore = sim.allocate(2 * kib);
  });
  for (const char* size : {"2.0 KiB", "2.0 KiB", "1.0 KiB"}) {
    EXPECT_TRUE(throws(ErrorCode::out_of_memory, {size}, [&] { std::ignore = sim.allocate(kib); }));
  }
  EXPECT_EQ(calls, 2);
}

TEST_F(StreamOrder, ReclaimTakesTheCacheBeforeWeights) {
  Buffer weights = pool.allocate(mib);
  pool.set_evictor([&](std::uint64_t, bool) { return std::exchange(weights, {}).bytes(); });
  std::ignore = sim.allocate(2 * mib, first);
  EXPECT_EQ(sim.reclaim(kib), 2 * mib);
  EXPECT_EQ(sim.reclaim(3 * mib), mib);
  EXPECT_EQ(sim.memory().reserved_bytes, 0);
}

TEST(PendingFrees, DoNotHoldMemoryHostageWhenTheirDeviceIsLost) {
  const Runtime runtime =
      make_runtime({"backends.sim.fail_at=mark:1", "backends.sim.fail_with=device_lost"});
  const Device sim = runtime.device("sim");
  std::ignore = sim.allocate(mib, sim.stream());
  EXPECT_NO_THROW(sim.set_budget(kib));
  EXPECT_EQ(sim.memory().reserved_bytes, 0);
}

}  // namespace
}  // namespace hoist::testing_support
