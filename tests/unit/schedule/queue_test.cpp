#include <future>
#include <optional>

#include "fixture.hpp"

namespace hoist::testing_support {
namespace {

TEST(Queue, APausedDeviceStartsNothingUntilItIsResumed) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2"});
  const Device sim = runtime.device("sim:0");
  const Queue queue = runtime.queue(sim);
  const Bytes bytes(kib);
  const Buffer buffer = sim.allocate(kib);
  Trail trail;
  queue.pause();
  runtime.submit(sim, trail.on_device('a'), {.priority = 1});
  runtime.submit(sim, trail.on_device('b'), {.priority = 2});
  const Operation copy = runtime.copy(bytes, buffer, {.writes = {buffer}});
  runtime.submit(runtime.device("sim:1"), trail.on_device('x')).wait();
  EXPECT_FALSE(copy.wait_for(Seconds(0.005)));

  const QueueStatus paused = queue.status();
  EXPECT_EQ(paused.length, 2);
  EXPECT_EQ(paused.pending_transfers, 1);
  EXPECT_TRUE(paused.paused);
  EXPECT_FALSE(paused.available);
  EXPECT_FALSE(runtime.queue("sim").status().paused);
  EXPECT_EQ(runtime.queue("sim").status().length, 2);

  queue.resume();
  runtime.synchronize({sim});
  EXPECT_EQ(trail.letters(), "xba");
  EXPECT_EQ(copy.state(), OperationState::done);
  const QueueStatus idle = queue.status();
  EXPECT_EQ(idle.length + idle.running + idle.pending_transfers, 0);
  EXPECT_TRUE(idle.available);
  EXPECT_GT(idle.last_activity, paused.last_activity);
}

TEST(Queue, ClearingCancelsWhatHasNotStartedThereAndItsDependents) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2", "scheduler.depth=1"});
  const Device sim = runtime.device("sim:0");
  const Bytes bytes(kib);
  const Buffer buffer = sim.allocate(kib);
  Gate gate;
  const Operation running = hold_device(runtime, sim, gate);
  const Operation on_host = runtime.submit(do_nothing, {.after = {running}});
  const Operation ready = runtime.submit(sim, issue_nothing);
  const Operation copy = runtime.copy(bytes, buffer, {.after = {on_host}, .writes = {buffer}});
  const Operation dependent = runtime.submit(do_nothing, {.after = {ready}});
  const Operation elsewhere =
      runtime.submit(runtime.device("sim:1"), issue_nothing, {.after = {on_host}});

  EXPECT_EQ(runtime.queue(sim).status().running, 1);
  EXPECT_EQ(runtime.queue(sim).clear(), 2);
  EXPECT_EQ(ready.state(), OperationState::cancelled);
  EXPECT_EQ(copy.state(), OperationState::cancelled);
  EXPECT_EQ(runtime.queue(sim).status().length, 0);
  EXPECT_TRUE(throws(ErrorCode::cancelled, {"cleared"}, [&] { dependent.wait(); }));
  gate.open();
  elsewhere.wait();
}

TEST(Queue, OfABackendCoversItsDevicesAndWhatIsAimedAtAnyOfThem) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2"});
  const Queue queue = runtime.queue("sim");
  queue.pause();
  runtime.submit(runtime.device("sim:1"), issue_nothing);
  runtime.submit("sim", [](const Device&, const Stream&) {});
  EXPECT_EQ(queue.status().length, 2);
  EXPECT_EQ(runtime.queue(runtime.device("sim:0")).clear(), 0);
  EXPECT_EQ(queue.clear(), 2);
}

TEST(Queue, PausingTheHostHoldsUpTheApplicationsFunctionsButNoCopy) {
  const Runtime runtime = make_runtime();
  const Buffer buffer = runtime.device("sim").allocate(kib);
  const Bytes bytes = random_bytes(kib, 2);
  runtime.host_queue().pause();
  const Operation held = runtime.submit(do_nothing);
  runtime.copy(bytes, buffer).wait();
  EXPECT_EQ(read_back(runtime, buffer), bytes);
  EXPECT_EQ(held.state(), OperationState::ready);
  EXPECT_EQ(runtime.host_queue().status().length, 1);
  runtime.host_queue().resume();
  held.wait();
}

TEST(Queue, AnOperationMayDependOnADeviceBeingAvailable) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  EXPECT_EQ(runtime.queue(sim).available().state(), OperationState::done);
  Trail trail;
  Gate gate;
  hold_device(runtime, sim, gate);
  const Operation last = runtime.submit(
      sim, trail.on_device('z'), {.priority = 255, .after = {runtime.queue(sim).available()}});
  runtime.submit(sim, trail.on_device('a'), {.priority = 0});
  runtime.submit(sim, trail.on_device('b'), {.priority = 0});
  EXPECT_TRUE(runtime.queue(sim).available().cancel());
  gate.open();
  last.wait();
  EXPECT_EQ(trail.letters(), "abz");
}

TEST(Queue, SynchronizingWaitsForOperationsThatAreNotReadyAndKeepsTheirErrorsOut) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2", "backends.sim.jitter=1ms"});
  const std::vector devices{runtime.device("sim:0"), runtime.device("sim:1")};
  Trail trail;
  Operation last = runtime.submit(devices[0], trail.on_device('a'));
  last = runtime.submit(trail.on_host('b'), {.after = {last}});
  last = runtime.submit(devices[1], trail.on_device('c'), {.after = {last}});
  last =
      runtime.submit("sim", [](const Device&, const Stream&) { throw_mine(); }, {.after = {last}});
  runtime.synchronize(devices);
  EXPECT_EQ(trail.letters(), "abc");
  EXPECT_EQ(last.state(), OperationState::failed);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"cannot synchronize"},
                     [&] { runtime.submit([&] { runtime.synchronize(devices); }).wait(); }));
}

TEST(Queue, ALimitBlocksTheSubmitterUntilThereIsRoom) {
  const Runtime runtime = make_runtime({"host.threads=1", "scheduler.queue_limit=2"});
  Gate gate;
  hold_host(runtime, gate);
  runtime.submit(do_nothing);
  runtime.submit(do_nothing);
  auto third = std::async(std::launch::async, [&] { return runtime.submit(do_nothing); });
  runtime.submit(runtime.device("sim"), issue_nothing).wait();
  EXPECT_EQ(third.wait_for(Seconds(0.005)), std::future_status::timeout);
  EXPECT_EQ(runtime.host_queue().status().length, 2);
  gate.open();
  third.get().wait();
}

TEST(Queue, ALimitNeverBlocksAnOperationThatSubmits) {
  const Runtime runtime = make_runtime({"host.threads=1", "scheduler.queue_limit=1"});
  std::size_t length = 0;
  runtime
      .submit([&] {
        for (int i = 0; i < 3; ++i) runtime.submit(do_nothing);
        length = runtime.host_queue().status().length;
      })
      .wait();
  EXPECT_EQ(length, 3);
}

TEST(Stepping, RunsOneFunctionAtATimeOnTheCallersThreadByPriority) {
  const Runtime runtime = make_runtime({"scheduler.manual=true"});
  std::string order;
  const auto note = [&, caller = std::this_thread::get_id()](char letter) {
    order += std::this_thread::get_id() == caller ? letter : '?';
  };
  runtime.submit([&] { note('c'); }, {.priority = 1});
  runtime.submit(runtime.device("sim"), [&](const Stream&) { note('b'); }, {.priority = 2});
  runtime.submit([&] { note('a'); }, {.priority = 3});
  for (const char* expected : {"a", "ab", "abc"}) {
    EXPECT_TRUE(runtime.step());
    EXPECT_EQ(order, expected);
  }
  EXPECT_FALSE(runtime.step());
}

TEST(Stepping, AWaitStepsAndAnAutomaticRuntimeRefusesTo) {
  const Runtime runtime = make_runtime({"scheduler.manual=true"});
  Trail trail;
  const Operation first = runtime.submit(runtime.device("sim"), trail.on_device('a'));
  const Operation second =
      runtime.submit([&] { runtime.submit(trail.on_host('b')).wait(); }, {.after = {first}});
  EXPECT_FALSE(second.wait_for(Seconds(0)));
  EXPECT_EQ(first.state(), OperationState::ready);
  second.wait();
  EXPECT_EQ(trail.letters(), "ab");
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"scheduler.manual"}, [] { make_runtime().step(); }));
}

TEST(Queue, DestroyingTheRuntimeEndsWhatIsPausedOrLeftToBeStepped) {
  for (const char* setting : {"scheduler.manual=false", "scheduler.manual=true"}) {
    std::optional<Runtime> runtime = make_runtime({setting});
    const Device sim = runtime->device("sim");
    const Queue queue = runtime->queue(sim);
    const Bytes bytes(kib);
    queue.pause();
    runtime->host_queue().pause();
    const std::vector pending{runtime->submit(sim, issue_nothing), runtime->submit(do_nothing),
                              runtime->copy(bytes, sim.allocate(kib)), queue.available()};
    runtime.reset();
    for (const Operation& one : pending) EXPECT_EQ(one.state(), OperationState::cancelled);
    EXPECT_EQ(queue.status().length, 0);
  }
}

TEST(Stepping, AWaitInsideAFunctionStepsOnlyWhatItNeeds) {
  const Runtime runtime = make_runtime({"scheduler.manual=true"});
  const Device sim = runtime.device("sim");
  Trail trail;
  const Operation first = runtime.submit([&] {
    const Operation kernel = runtime.submit(sim, trail.on_device('a'));
    runtime.submit(trail.on_host('b'), {.after = {kernel}}).wait();
    runtime.submit(sim, trail.on_device('c'));
    runtime.queue(sim).available().wait();
  });
  const Operation second = runtime.submit([&] {
    EXPECT_TRUE(first.wait_for(Seconds(0)));
    trail.on_host('d')();
  });
  second.wait();
  EXPECT_EQ(trail.letters(), "abcd");
}

TEST(Queue, ACopyGoesOnWhileFunctionsTakeEveryHostThread) {
  const Runtime runtime = make_runtime({"host.threads=1"});
  const Bytes bytes = random_bytes(mib, 1);
  Gate gate;
  const Operation held = hold_host(runtime, gate);
  const Operation copy = runtime.copy(bytes, runtime.device("sim").allocate(mib));
  EXPECT_TRUE(copy.wait_for(Seconds(10)));
  gate.open();
  runtime.barrier({held, copy}).wait();
}

TEST(Queue, AnAllocationWaitsForOperationsThatHoldDroppedBuffers) {
  const Runtime runtime = make_runtime({"backends.sim.bandwidth=100MB/s"});
  const Device sim = runtime.device("sim");
  sim.set_budget(5 * mib);
  const Bytes bytes(3 * mib);
  for (int i = 0; i < 3; ++i) {
    EXPECT_NO_THROW(runtime.copy(bytes, sim.allocate(bytes.size(), sim.stream())));
  }
  runtime.synchronize({sim});

  const auto use = [](const Device&, const Stream&, const LocalBuffers&) {};
  const std::vector visits{runtime.submit("sim", use, {.reads = {bytes}}),
                           runtime.submit("sim", use, {.reads = {bytes}})};
  EXPECT_NO_THROW(runtime.barrier(visits).wait());
}

}  // namespace
}  // namespace hoist::testing_support
