#include <atomic>
#include <optional>
#include <stdexcept>

#include "support/rig.hpp"

namespace hoist::testing_support {
namespace {

TEST(Scheduler, RunsTheHighestPriorityFirstAndEqualsInTurn) {
  const Runtime runtime = make_runtime({"host.threads=1"});
  Gate gate;
  runtime.submit(gate.waiter());
  gate.await_arrival();
  std::string order;
  std::vector<Operation> all;
  for (const auto& [name, priority] :
       {std::pair{'a', 1}, {'b', 255}, {'c', 1}, {'d', 0}, {'e', 255}}) {
    all.push_back(runtime.submit([&order, letter = name] { order += letter; },
                                 {.priority = static_cast<std::uint8_t>(priority)}));
  }
  gate.open();
  runtime.barrier(all).wait();
  EXPECT_EQ(order, "beacd");
}

TEST(Scheduler, KeepsDeviceQueuesShallowSoThatUrgentWorkOvertakes) {
  const Runtime runtime = make_runtime({"scheduler.depth=1"});
  const Device sim = runtime.device("sim");
  Gate gate;
  runtime.submit(sim, [&](const Stream& stream) { stream.run(gate.waiter()); });
  gate.await_arrival();
  std::string order;
  const auto note = [&](char name) {
    return [&order, name](const Stream& stream) { stream.run([&order, name] { order += name; }); };
  };
  const Operation last = runtime.submit(sim, note('a'), {.priority = 1});
  runtime.submit("sim", [&](const Device&, const Stream& on) { note('b')(on); }, {.priority = 5});
  runtime.submit(sim, note('c'), {.priority = 9});
  gate.open();
  last.wait();
  EXPECT_EQ(order, "cba");
}

TEST(Scheduler, ABlockedOperationHoldsUpNoOther) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  Gate gate;
  const Operation blocked = runtime.submit(
      sim, [](const Stream&) {}, {.priority = 255, .after = {runtime.submit(gate.waiter())}});
  runtime.submit(sim, [](const Stream&) {}, {.priority = 0}).wait();
  EXPECT_EQ(blocked.state(), OperationState::waiting);
  EXPECT_FALSE(blocked.wait_for(Seconds(0)));
  gate.open();
  blocked.wait();
}

TEST(Scheduler, ADependencyInTheSameDomainIsMetOnceIssued) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2"});
  Gate gate;
  std::atomic<int> value = 0;
  const Operation first = runtime.submit(runtime.device("sim:0"), [&](const Stream& stream) {
    stream.run(gate.waiter());
    stream.run([&] { value = 7; });
  });
  std::promise<void> issued;
  const Operation second = runtime.submit(runtime.device("sim:1"),
                                          [&](const Stream& stream) {
                                            stream.run([&] { value = value * 2; });
                                            issued.set_value();
                                          },
                                          {.after = {first}});
  const Operation elsewhere =
      runtime.submit(runtime.device("cpu"), [](const Stream&) {}, {.after = {first}});

  issued.get_future().wait();
  EXPECT_EQ(first.state(), OperationState::issued);
  EXPECT_EQ(elsewhere.state(), OperationState::waiting);
  gate.open();
  runtime.barrier({second, elsewhere}).wait();
  EXPECT_EQ(value, 14);
}

TEST(Scheduler, WorkForATypeGoesToADeviceThatHasRoom) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2", "scheduler.depth=1"});
  Gate gate;
  runtime.submit(runtime.device("sim:0"), [&](const Stream& on) { on.run(gate.waiter()); });
  gate.await_arrival();
  std::string chosen;
  runtime.submit("sim", [&](const Device& device, const Stream&) { chosen = device.info().id; })
      .wait();
  EXPECT_EQ(chosen, "sim:1");
}

TEST(Scheduler, AFailureReachesItsDependentsAndNothingElse) {
  const Runtime runtime = make_runtime();
  bool ran = false;
  const Operation failing = runtime.submit([] { throw std::domain_error("mine"); });
  const Operation dependent = runtime.submit([&] { ran = true; }, {.after = {failing}});
  EXPECT_THROW(dependent.wait(), std::domain_error);
  EXPECT_THROW(runtime.submit([&] { ran = true; }, {.after = {failing}}).wait(), std::domain_error);
  EXPECT_EQ(dependent.state(), OperationState::failed);
  EXPECT_FALSE(ran);
  runtime.submit([&] { ran = true; }).wait();
  EXPECT_TRUE(ran);
}

TEST(Scheduler, AFailedOperationEndsOnlyAfterAllItsDependencies) {
  const Runtime runtime = make_runtime({"host.threads=2"});
  Gate gate;
  const Operation failing = runtime.submit([] { throw std::domain_error("mine"); });
  const Operation both = runtime.barrier({failing, runtime.submit(gate.waiter())});
  EXPECT_THROW(failing.wait(), std::domain_error);
  EXPECT_EQ(both.state(), OperationState::waiting);
  gate.open();
  EXPECT_THROW(both.wait(), std::domain_error);
}

TEST(Scheduler, OnlyWhatHasNotStartedCanBeCancelled) {
  const Runtime runtime = make_runtime({"host.threads=1"});
  Gate gate;
  const Operation running = runtime.submit(gate.waiter());
  gate.await_arrival();
  bool ran = false;
  const Operation queued = runtime.submit([&] { ran = true; });
  const Operation dependent = runtime.submit([&] { ran = true; }, {.after = {queued}});
  EXPECT_FALSE(running.cancel());
  EXPECT_TRUE(queued.cancel());
  EXPECT_FALSE(queued.cancel());
  EXPECT_TRUE(throws(ErrorCode::cancelled, {"cancelled"}, [&] { dependent.wait(); }));
  EXPECT_EQ(dependent.state(), OperationState::cancelled);
  gate.open();
  runtime.submit([] {}).wait();
  EXPECT_FALSE(ran);
}

TEST(Scheduler, ALongChainIsCancelledWithoutRecursion) {
  const Runtime runtime = make_runtime();
  Gate gate;
  const Operation first = runtime.submit([] {}, {.after = {runtime.submit(gate.waiter())}});
  Operation last = first;
  for (int i = 0; i < 50'000; ++i) last = runtime.barrier({last});
  first.cancel();
  EXPECT_EQ(last.state(), OperationState::cancelled);
}

TEST(Scheduler, AFloodFromTwoThreadsRunsEachOperationOnceAndInOrder) {
  const Runtime runtime = make_runtime();
  const auto flood = [&] {
    constexpr int count = 30'000;
    int next = 0;
    Operation last = runtime.barrier({});
    for (int i = 0; i < count; ++i) {
      last = runtime.submit([&next, i] { next += next == i ? 1 : count; }, {.after = {last}});
      if (i % 7000 == 0) last = runtime.barrier({last});
    }
    const Operation failing =
        runtime.submit([] { throw std::domain_error("mine"); }, {.after = {last}});
    EXPECT_THROW(runtime.submit([&] { next = 0; }, {.after = {failing}}).wait(), std::domain_error);
    EXPECT_EQ(next, count);
  };
  auto other = std::async(std::launch::async, flood);
  flood();
  other.get();
}

TEST(Scheduler, LongOperationsAtTheEndOfAFloodRunTogetherThoughNobodyWaits) {
  const Runtime runtime = make_runtime({"host.threads=2"});
  Gate one;
  Gate other;
  for (int i = 0; i < 20'000; ++i) runtime.submit([] {});
  runtime.submit(one.waiter());
  runtime.submit(other.waiter());
  one.await_arrival();
  other.await_arrival();
  EXPECT_EQ(runtime.host_queue().status().running, 2);
}

TEST(Scheduler, DestroyingTheRuntimeInAFloodEndsEveryOperation) {
  std::optional<Runtime> runtime = make_runtime();
  std::vector<Operation> all;
  all.reserve(20'000);
  while (all.size() < all.capacity()) all.push_back(runtime->submit([] {}));
  runtime.reset();
  for (const Operation& operation : all) ASSERT_GE(operation.state(), OperationState::done);
}

TEST(Scheduler, AHostOperationMayWaitForAnotherEvenWithOneThread) {
  const Runtime runtime = make_runtime({"host.threads=1"});
  bool ran = false;
  runtime.submit([&] { runtime.submit([&] { ran = true; }).wait(); }).wait();
  EXPECT_TRUE(ran);
}

TEST(Scheduler, WhatAnOperationCapturedIsFreedByTheTimeItHasEnded) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Operation operation = runtime.submit(sim, [kept = sim.allocate(mib)](const Stream&) {});
  operation.wait();
  EXPECT_EQ(sim.memory().active_bytes, 0);
}

TEST(Scheduler, DestroyingTheRuntimeEndsEveryOperation) {
  std::optional<Runtime> runtime = make_runtime({"backends.sim.jitter=1ms"});
  const Device sim = runtime->device("sim");
  std::vector<Operation> chain{runtime->barrier({})};
  for (int i = 0; i < 2000; ++i) {
    chain.push_back(runtime->submit(sim, [](const Stream& stream) { stream.occupy(Seconds(1e-3)); },
                                    {.after = {chain.back()}}));
  }
  runtime.reset();
  for (const Operation& operation : chain) ASSERT_GE(operation.state(), OperationState::done);
  EXPECT_TRUE(throws(ErrorCode::cancelled, {"destroyed"}, [&] { chain.back().wait(); }));
  EXPECT_TRUE(throws(ErrorCode::cancelled, {"destroyed"}, [&] { sim.stream().run([] {}); }));
}

TEST(Scheduler, RefusesWhatBelongsToAnotherRuntime) {
  const Runtime one = make_runtime();
  const Runtime other = make_runtime();
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"another runtime"},
                     [&] { one.barrier({other.barrier({})}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"another runtime"},
                     [&] { one.submit(other.device("cpu"), [](const Stream&) {}); }));
}

}  // namespace
}  // namespace hoist::testing_support
