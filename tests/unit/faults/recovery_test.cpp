// Going on after a failure, and waits that could never end.
#include <chrono>
#include <optional>
#include <thread>

#include "patched_model.hpp"
#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

TEST(LostDevice, IsPassedOverAndItsModelsLoadOnAnother) {
  const PatchedModel file;
  const Runtime runtime = make_runtime(
      {"backends.sim.devices=2", "backends.sim.fail_device=0", "backends.sim.fail_at=call:9",
       "backends.sim.fail_with=device_lost", "plugins.prefer=sim", "logging.level=off",
       "models.m.file=" + file.path().string(), "models.m.dtype=f32", "models.m.device=sim:0",
       "models.m.patches=" + file.adapter_path(1).string()});
  const Checkpoint source = file.open();
  const Model named = runtime.load("m");
  const Model patched = runtime.load(source, {.dtype = DType::f32, .patches = file.patches(2)});
  EXPECT_EQ(named.device().info().id, "sim:0");
  file.run({{named, 1}});
  EXPECT_TRUE(
      throws(ErrorCode::device_lost, {"sim:0", "injected"}, [&] { file.run({{patched, 2}}); }));
  EXPECT_TRUE(throws(ErrorCode::device_lost, {"sim:0: the device is lost"},
                     [&] { file.run({{named, 1}}); }));

  // The old handles are still there.
  EXPECT_TRUE(named.device().is_lost());
  EXPECT_NE(to_prometheus(runtime.metrics()).find("hoist_device_lost{device=\"sim:0\"} 1\n"),
            std::string::npos);
  EXPECT_EQ(runtime.device("auto").info().id, "sim:1");
  EXPECT_EQ(runtime.best_device().info().id, "sim:1");
  EXPECT_NE(runtime.best_device_reason().find("sim:0: it is lost"), std::string::npos);
  const Model named_again = runtime.load("m");
  const Model patched_again =
      runtime.load(source, {.dtype = DType::f32, .patches = file.patches(2)});
  EXPECT_EQ(named_again.device().info().id, "sim:1");
  EXPECT_EQ(patched_again.device().info().id, "sim:1");
  file.run({{named_again, 1}, {patched_again, 2}});
  EXPECT_EQ(file.wrong(), 0);
}

TEST(LostDevice, GetsNoneOfTheWorkThatAnyOfItsTypeMayDo) {
  const Runtime runtime =
      make_runtime({"backends.sim.devices=2", "backends.sim.fail_device=0",
                    "backends.sim.fail_at=allocate:1", "backends.sim.fail_with=device_lost"});
  EXPECT_THROW(std::ignore = runtime.device("sim:0").allocate(1), Error);
  const auto issue = [](const Device& device, const Stream&) {
    EXPECT_EQ(device.info().id, "sim:1");
  };
  std::vector<Operation> all;
  all.reserve(20);
  for (int i = 0; i < 20; ++i) all.push_back(runtime.submit("sim", issue));
  EXPECT_NO_THROW(runtime.barrier(all).wait());
}

// sim:0 is lost while the compute stream of sim:1 waits for it.
TEST(LostDevice, FailsAStreamThatFollowsItOnlyUntilThatIsSynchronized) {
  const Runtime runtime = make_runtime(
      {"backends.sim.devices=2", "backends.sim.fail_device=0", "backends.sim.fail_at=allocate:1",
       "backends.sim.fail_with=device_lost", "plugins.prefer=sim"});
  const Device other = runtime.device("sim:1");
  int runs = 0;
  const auto count = [&](const Stream& on) { on.run([&] { ++runs; }); };
  const Operation first = runtime.submit(
      runtime.device("sim:0"), [](const Stream& on) { on.occupy(std::chrono::hours(1)); });
  const Operation second = runtime.submit(other, count, {.after = {first}});
  while (second.state() < OperationState::issued) std::this_thread::yield();
  EXPECT_THROW(std::ignore = runtime.device("sim:0").allocate(1), Error);

  EXPECT_TRUE(throws(ErrorCode::device_lost, {"injected"}, [&] { second.wait(); }));
  EXPECT_TRUE(throws(ErrorCode::device_lost, {"sim:1", "depends on a lost device"},
                     [&] { runtime.submit(other, count).wait(); }));
  EXPECT_THROW(other.stream().synchronize(), Error);
  runtime.submit(other, count).wait();
  EXPECT_EQ(runs, 1);
  EXPECT_FALSE(other.is_lost());
  EXPECT_EQ(runtime.best_device().info().id, "sim:1");
}

TEST(FailedLoad, IsMadeAgainByALaterLease) {
  const PatchedModel file;
  const Runtime runtime = make_runtime({"backends.sim.fail_at=transfer:1"});
  const Model model =
      runtime.load(file.open(), runtime.device("sim"), {.dtype = DType::f32, .prefetch = false});
  EXPECT_TRUE(throws(ErrorCode::failed, {"sim:0", "injected"}, [&] { file.run({{model, 0}}); }));
  // Each group whose load was behind that one says so once.
  for (std::size_t tries = 0;; ++tries) {
    ASSERT_LE(tries, 2 * PatchedModel::depth);
    try {
      runtime.synchronize({model.device()});
      file.run({{model, 0}});
      break;
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find("injected"), std::string::npos) << error.what();
    }
  }
  EXPECT_EQ(file.wrong(), 0);
}

class SelfWait : public testing::TestWithParam<const char*> {
 protected:
  /// What `wait` does in a function on the compute stream, once `queue` has put work behind that.
  testing::AssertionResult is_refused(const std::function<void()>& queue,
                                      const std::function<void()>& wait) const {
    Gate gate;
    stream.run([pause = gate.waiter(), &wait] {
      pause();
      wait();
    });
    queue();
    gate.open();
    return throws(ErrorCode::invalid_argument, {device.info().id, "a function", "cannot wait"},
                  [&] { stream.synchronize(); });
  }

  Runtime runtime = make_runtime({"transfers.chunk=4KiB"});
  Device device = runtime.device(GetParam());
  Stream stream = device.stream();
};

TEST_P(SelfWait, ForAnOperationOnItsOwnStreamIsAnError) {
  std::vector<Operation> behind;
  const auto queue = [&] {
    for (int i = 0; i < 4; ++i) behind.push_back(runtime.submit(device, [](const Stream&) {}));
  };
  EXPECT_TRUE(is_refused(queue, [&] { behind.back().wait(); }));
  EXPECT_TRUE(is_refused([] {}, [&] { runtime.record(stream).wait(); }));
  behind.back().wait();
}

TEST_P(SelfWait, ForWhatDependsOnItsOwnStreamIsAnError) {
  const Bytes sent = random_bytes(64 * kib, 1);
  const Buffer buffer = device.allocate(sent.size());
  std::optional<Operation> behind;
  EXPECT_TRUE(
      is_refused([&] { behind = runtime.submit([] {}, {.after = {runtime.record(stream)}}); },
                 [&] { behind->wait(); }));
  EXPECT_TRUE(
      is_refused([&] { behind = runtime.copy(sent, buffer, {.after = {runtime.record(stream)}}); },
                 [&] { behind->wait(); }));
  EXPECT_EQ(read_back(runtime, buffer, {.after = {*behind}}), sent);
}

TEST_P(SelfWait, ForALeaseThatNeedsTheRoomOfWhatIsQueuedBehindItNeverHangs) {
  const LayeredModel file(2, 64 * kib);
  const Model model = runtime.load(file.open(), device, {.memory = 64 * kib, .prefetch = false});
  // Where a stream loads the group, that one does the waiting, and the lease returns.
  EXPECT_EQ(static_cast<bool>(is_refused([&] { file.check_on(stream, model.lease(0, stream), 0); },
                                         [&] { std::ignore = model.lease(1, stream); })),
            !device.info().simulated);
  file.run(model, stream);
}

TEST_P(SelfWait, IsNotAWaitForSlowWorkElsewhere) {
  Gate gate;
  const Operation slow = runtime.submit(gate.waiter());
  stream.run([&] { slow.wait(); });
  const Operation behind = runtime.record(stream);
  EXPECT_FALSE(behind.wait_for(std::chrono::milliseconds(60)));
  gate.open();
  EXPECT_NO_THROW(stream.synchronize());
}

INSTANTIATE_TEST_SUITE_P(OnHost, SelfWait, testing::Values("cpu", "sim"));

TEST(Record, RefusesAStreamOfAnotherRuntime) {
  const Runtime ours = make_runtime();
  const Runtime theirs = make_runtime();
  const Stream foreign = theirs.device("sim").stream();
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"sim:0", "another runtime"},
                     [&] { std::ignore = ours.record(foreign); }));
}

}  // namespace
}  // namespace hoist::testing_support
