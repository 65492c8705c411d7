#include <cstring>
#include <optional>
#include <thread>

#include "support/rig.hpp"

namespace hoist::testing_support {
namespace {

TEST(Transfer, EveryRouteDeliversOddSizesAtOddOffsets) {
  for (const char* setting : {"backends.sim.peer=off", "backends.sim.peer=on", "host.pinned=0",
                              "transfers.staging_chunks=1", "devices.sim.streams=1"}) {
    const Runtime runtime = make_runtime(
        {"backends.sim.devices=2", "backends.sim.jitter=50us", "transfers.chunk=4KiB", setting});
    for (const std::size_t bytes : {0, 1, 4096, 50'001}) {
      const Bytes sent = random_bytes(bytes, 1);
      Buffer here = runtime.device("sim:0").allocate(bytes + 3).slice(3, bytes);
      Operation last = runtime.copy(sent, here);
      for (const char* id : {"sim:0", "sim:1", "cpu", "cpu", "sim:1"}) {
        const Buffer next = runtime.device(id).allocate(bytes + 5).slice(5, bytes);
        last = runtime.copy(here, next, {.after = {last}});
        here = next;
      }
      EXPECT_EQ(read_back(runtime, here, {.after = {last}}), sent) << setting << ", " << bytes;
    }
  }
}

TEST(Transfer, ReadsItsSourceOnlyAfterItsDependencies) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Buffer buffer = sim.allocate(64);
  Gate gate;
  sim.stream().run(gate.waiter());
  sim.stream().run([to = buffer.data()] { std::memset(to, 9, 64); });
  Bytes seen(64);
  const Operation copy =
      runtime.copy(buffer, std::span(seen), {.after = {runtime.record(sim.stream())}});
  gate.open();
  copy.wait();
  EXPECT_EQ(seen, Bytes(64, std::byte{9}));
}

TEST(Transfer, AnUrgentCopyOvertakesALongOneThatHoldsEverySlot) {
  const Runtime runtime =
      make_runtime({"transfers.chunk=4KiB", "host.threads=1", "backends.sim.bandwidth=4MB/s"});
  const Device sim = runtime.device("sim");
  const Bytes bytes = random_bytes(512 * kib, 2);
  const Buffer small = sim.allocate(8 * kib);
  Gate gate;
  runtime.submit(gate.waiter());
  const Operation long_copy = runtime.copy(bytes, sim.allocate(bytes.size()), {.priority = 1});
  // With one host thread, this runs when the long copy's first chunks have been read.
  OperationState long_copy_then{};
  std::optional<Operation> witness;
  const Operation interrupt = runtime.submit(
      [&] {
        const Operation urgent =
            runtime.copy(std::span(bytes).first(8 * kib), small, {.priority = 9});
        witness = runtime.submit([&] { long_copy_then = long_copy.state(); }, {255, {urgent}});
      },
      {.priority = 1});
  gate.open();
  interrupt.wait();
  runtime.barrier({*witness, long_copy}).wait();
  EXPECT_EQ(long_copy_then, OperationState::running);
}

TEST(Transfer, ACopyThatCanStartPassesOneThatWaitsInEverySlot) {
  const Runtime runtime = make_runtime({"transfers.chunk=4KiB", "host.threads=1"});
  const Device sim = runtime.device("sim");
  const Bytes bytes = random_bytes(128 * kib, 6);
  const Buffer target = sim.allocate(bytes.size());
  Gate gate;
  sim.stream().run(gate.waiter());
  const Operation parked =
      runtime.copy(bytes, sim.allocate(bytes.size()), {.after = {runtime.record(sim.stream())}});
  while (parked.state() < OperationState::running) std::this_thread::yield();
  const Operation passing = runtime.copy(bytes, target);
  EXPECT_TRUE(passing.wait_for(Seconds(10)));
  gate.open();
  runtime.barrier({parked, passing}).wait();
  EXPECT_EQ(read_back(runtime, target), bytes);
}

TEST(Transfer, SmallCopiesThatWaitShareCallsToTheDriver) {
  // Singly, they would run into the fault.
  const Runtime runtime = make_runtime(
      {"host.threads=1", "transfers.staging_chunks=1", "backends.sim.fail_at=copy:30"});
  constexpr std::size_t count = 200;
  const Bytes sent = random_bytes(count * 100, 5);
  const Buffer buffer = runtime.device("sim").allocate(count * 256);
  Bytes seen(sent.size());
  for (const bool up : {true, false}) {
    // The first copy keeps its slot until all the others have started.
    const Queue queue = runtime.queue(runtime.device("sim"));
    queue.pause();
    std::vector<Operation> copies;
    for (std::size_t i = 0; i < count; ++i) {
      const Buffer there = buffer.slice(i * 256, 100);
      copies.push_back(up ? runtime.copy(std::span(sent).subspan(i * 100, 100), there)
                          : runtime.copy(there, std::span(seen).subspan(i * 100, 100)));
    }
    while (copies.back().state() < OperationState::running) std::this_thread::yield();
    queue.resume();
    runtime.barrier(copies).wait();
  }
  EXPECT_EQ(seen, sent);
}

TEST(Transfer, RefusesUnequalAndOverlappingRanges) {
  const Runtime runtime = make_runtime();
  const Buffer buffer = runtime.device("sim").allocate(100);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"10 bytes into 100"},
                     [&] { runtime.copy(Bytes(10), buffer); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"overlap"},
                     [&] { runtime.copy(buffer.slice(0, 50), buffer.slice(49, 50)); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"run past"},
                     [&] { std::ignore = buffer.slice(99, 2); }));
}

TEST(Transfer, AFailedChunkFailsItsCopyAndNotTheNext) {
  for (const char* fault : {"copy:5", "mark:5"}) {
    const Runtime runtime =
        make_runtime({"transfers.chunk=4KiB", std::string("backends.sim.fail_at=") + fault});
    const Bytes sent = random_bytes(100 * kib, 3);
    const Buffer buffer = runtime.device("sim").allocate(sent.size());
    EXPECT_TRUE(throws(ErrorCode::failed, {"sim:0", "injected"},
                       [&] { runtime.copy(sent, buffer).wait(); }));
    EXPECT_EQ(read_back(runtime, buffer, {.after = {runtime.copy(sent, buffer)}}), sent);
  }
}

TEST(Transfer, FallsBackToPageableMemoryWhenPinningFails) {
  const Runtime runtime = make_runtime({"backends.sim.fail_at=pin:1"});
  const Bytes sent = random_bytes(100 * kib, 4);
  const Buffer buffer = runtime.device("sim").allocate(sent.size());
  testing::internal::CaptureStderr();
  runtime.copy(sent, buffer).wait();
  EXPECT_NE(testing::internal::GetCapturedStderr().find("pageable"), std::string::npos);
  EXPECT_EQ(read_back(runtime, buffer), sent);
}

}  // namespace
}  // namespace hoist::testing_support
