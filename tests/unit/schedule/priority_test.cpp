#include <array>
#include <chrono>

#include "fixture.hpp"
#include "schedule/placement.hpp"

namespace hoist::testing_support {
namespace {

TEST(Priority, AnUrgentOperationLendsItToAllThatItWaitsFor) {
  const Runtime runtime = make_runtime({"host.threads=1"});
  Trail trail;
  Gate gate;
  hold_host(runtime, gate);
  const Operation other = runtime.submit(trail.on_host('o'), {.priority = 100});
  const Operation root = runtime.submit(trail.on_host('a'), {.priority = 1});
  const Operation middle = runtime.submit(trail.on_host('b'), {.priority = 2, .after = {root}});
  runtime.submit(trail.on_host('c'), {.priority = 200, .after = {runtime.barrier({middle})}});
  EXPECT_EQ(root.priority(), 200);
  EXPECT_EQ(other.priority(), 100);
  gate.open();
  other.wait();
  EXPECT_EQ(trail.letters(), "abco");
}

TEST(Priority, EqualsGoInTheOrderSubmittedWhicheverWasReadyFirst) {
  const Runtime runtime = make_runtime({"host.threads=1"});
  Trail trail;
  Gate gate;
  runtime.submit(trail.on_host('a'), {.after = {hold_host(runtime, gate)}});
  const Operation last = runtime.submit(trail.on_host('b'));
  gate.open();
  last.wait();
  EXPECT_EQ(trail.letters(), "ab");
}

TEST(Priority, AgeingLetsALowOneThroughAnEndlessFlowOfHigherOnes) {
  const Runtime runtime = make_runtime({"scheduler.manual=true", "scheduler.ageing=1ms"});
  const Operation low = runtime.submit(do_nothing, {.priority = 10});
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (low.state() != OperationState::done && std::chrono::steady_clock::now() < give_up) {
    runtime.submit(do_nothing, {.priority = 15});
    runtime.step();
  }
  EXPECT_EQ(low.state(), OperationState::done);
}

TEST(Priority, StillCountsWithAgeing) {
  const Runtime runtime = make_runtime({"scheduler.manual=true", "scheduler.ageing=1h"});
  Trail trail;
  const Operation low = runtime.submit(trail.on_host('a'), {.priority = 10});
  runtime.submit(trail.on_host('b'), {.priority = 11});
  runtime.submit(trail.on_host('c'), {.priority = 11});
  low.wait();
  EXPECT_EQ(trail.letters(), "bca");
}

TEST(Priority, ACopyIsNotParkedBehindCopiesThatWaitForAKernel) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Buffer from = sim.allocate(kib);
  const Bytes bytes = random_bytes(kib, 1);
  Gate gate;
  const Operation kernel = hold_device(runtime, sim, gate);
  std::vector<Operation> parked;
  parked.reserve(6);
  for (int i = 0; i < 6; ++i) {
    parked.push_back(runtime.copy(from, sim.allocate(kib), {.priority = 1, .after = {kernel}}));
  }
  while (parked.front().state() != OperationState::issued) std::this_thread::yield();

  const Buffer urgent = sim.allocate(kib);
  runtime.copy(bytes, urgent, {.priority = 200}).wait();
  EXPECT_EQ(read_back(runtime, urgent), bytes);
  gate.open();
  runtime.barrier(parked).wait();
}

TEST(Priority, ACopyIsNotParkedBehindALaterOneThatWaitsForAnotherKernel) {
  const Runtime runtime = make_runtime({"backends.sim.devices=3"});
  const Device sim = runtime.device("sim:0");
  const Buffer from = sim.allocate(kib);
  Gate host;
  Gate brief;
  Gate slow;
  const Operation earlier = runtime.copy(
      from, sim.allocate(kib),
      {.after = {hold_host(runtime, host), hold_device(runtime, runtime.device("sim:1"), brief)}});
  const Operation later = runtime.copy(
      from, sim.allocate(kib), {.after = {hold_device(runtime, runtime.device("sim:2"), slow)}});
  while (later.state() != OperationState::issued) std::this_thread::yield();

  host.open();
  EXPECT_FALSE(earlier.wait_for(Seconds(0.02)));
  brief.open();
  EXPECT_TRUE(earlier.wait_for(Seconds(10)));
  slow.open();
  runtime.barrier({earlier, later}).wait();
}

TEST(Placement, AnOperationGoesWhereItStartsSoonestCountingItsData) {
  using schedule::first_dealt_to;
  using schedule::Outlook;
  // Device 0 is free in 3 s, device 1 now.
  const std::array devices{Outlook{.ahead = 2, .elapsed = Seconds(1), .typical = Seconds(2)},
                           Outlook{.typical = Seconds(2)}};
  const std::array heavy{Seconds(0), Seconds(4)};
  const std::array light{Seconds(0), Seconds(2.5)};
  using Moves = std::vector<std::span<const Seconds>>;
  EXPECT_EQ(first_dealt_to(0, devices, Moves{heavy}), 0);
  EXPECT_EQ(first_dealt_to(1, devices, Moves{heavy}), std::nullopt);
  EXPECT_EQ(first_dealt_to(0, devices, Moves{light}), std::nullopt);
  EXPECT_EQ(first_dealt_to(1, devices, Moves{light}), 0);
  // Behind one heavy operation, device 0 is free in 5 s.
  EXPECT_EQ(first_dealt_to(1, devices, Moves{heavy, heavy}), 1);
  // Without data, device 1 takes two before it is free later than device 0.
  EXPECT_EQ(first_dealt_to(0, devices, Moves(3)), 2);
}

std::string device_chosen(const Runtime& runtime, const OperationOptions& options) {
  std::string id;
  runtime.submit(
             "sim", [&](const Device& on, const Stream&) { id = on.info().id; }, options)
      .wait();
  return id;
}

TEST(Placement, FollowsTheDataUnlessItsDeviceIsPausedOrStaysBusy) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2"});
  const Device second = runtime.device("sim:1");
  const Buffer here = runtime.device("sim:0").allocate(kib);
  const Buffer there = second.allocate(mib);
  EXPECT_EQ(device_chosen(runtime, {.reads = {here}}), "sim:0");
  EXPECT_EQ(device_chosen(runtime, {.reads = {here, there}}), "sim:1");

  runtime.queue(second).pause();
  EXPECT_EQ(device_chosen(runtime, {.reads = {there}}), "sim:0");
  runtime.queue(second).resume();

  Gate gate;
  hold_device(runtime, second, gate);
  EXPECT_EQ(device_chosen(runtime, {.reads = {there}}), "sim:0");
}

TEST(Placement, BringsWhatIsReadAndTakesBackWhatIsWritten) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2", "backends.sim.jitter=200us"});
  const Device home = runtime.device("cpu");
  const Bytes first{std::byte{1}, std::byte{2}};
  const Bytes second{std::byte{10}, std::byte{20}};
  const Buffer sum = home.allocate(2);
  Bytes old(2);
  const Operation sent = runtime.copy(first, sum);

  const auto add = [](const Device&, const Stream& stream, const LocalBuffers& local) {
    EXPECT_EQ(local.reads[0].native().kind, local.reads[1].native().kind);
    stream.run([local] {
      auto* total = local.writes[0].data<unsigned char>();
      for (int i = 0; i < 2; ++i) {
        local.writes[1].data<unsigned char>()[i] = total[i];
        total[i] += local.reads[1].data<unsigned char>()[i];
      }
    });
  };
  runtime.submit("sim", add, {.after = {sent}, .reads = {sum, second}, .writes = {sum, old}})
      .wait();
  EXPECT_EQ(old, first);
  EXPECT_EQ(read_back(runtime, sum), (Bytes{std::byte{11}, std::byte{22}}));
}

}  // namespace
}  // namespace hoist::testing_support
