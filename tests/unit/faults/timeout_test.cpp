// Devices that stop answering. Timeouts are short only where the device hangs for certain, or
// where no wait at all may count against it.
#include <algorithm>
#include <chrono>
#include <fstream>
#include <optional>
#include <thread>

#include "backend/vigil.hpp"
#include "patched_model.hpp"

namespace hoist::testing_support {
namespace {

using namespace std::chrono_literals;

/// The first copy that sim:0 starts does not finish until `wake`.
class StuckDevice : public testing::Test {
 protected:
  void start(std::vector<std::string> settings = {}) {
    settings.insert(
        settings.begin(),
        {"backends.sim.devices=2", "backends.sim.fail_device=0", "backends.sim.fail_at=transfer:1",
         "backends.sim.fail_with=hang", "backends.sim.wake_file=" + wake_file().string(),
         "plugins.prefer=sim", "devices.\"sim:0\".timeout=100ms", "transfers.chunk=4KiB",
         "logging.level=off"});
    runtime = make_runtime(settings);
    stuck = runtime->device("sim:0");
  }
  [[nodiscard]] std::filesystem::path wake_file() const { return file.path().string() + ".wake"; }
  void wake() const { write_file(wake_file(), ""); }

  static testing::AssertionResult times_out(const std::function<void()>& body) {
    return throws(ErrorCode::device_lost, {"sim:0", "no progress for 0.1 s", "devices.sim.timeout"},
                  body);
  }

  PatchedModel file;
  std::optional<Runtime> runtime;
  std::optional<Device> stuck;
};

TEST_F(StuckDevice, EndsAllThatWaitsForItAndRefusesTheRest) {
  start();
  const Model model = runtime->load(file.open(), *stuck, {.dtype = DType::f32, .prefetch = false});
  const Buffer buffer = stuck->allocate(64 * kib);
  const HostBuffer source = stuck->allocate_host(64 * kib);
  const Operation copy = runtime->copy(TensorView(source, DType::u8, {64 * kib}),
                                       TensorView(buffer, DType::u8, {64 * kib}));
  const Operation kernel = runtime->submit(
      *stuck, [](const Stream& on) { on.run([] { ADD_FAILURE() << "it has no input"; }); },
      {.after = {copy}});
  const Operation after = runtime->submit([] {}, {.after = {kernel}});

  for (const Operation& operation : {after, kernel, copy})
    EXPECT_TRUE(times_out([&] { operation.wait(); }));
  EXPECT_TRUE(times_out([&] { stuck->stream().synchronize(); }));
  EXPECT_TRUE(times_out([&] { runtime->synchronize({*stuck}); }));
  EXPECT_TRUE(times_out([&] { std::ignore = model.lease(0, stuck->stream()); }));
  EXPECT_TRUE(times_out([&] { std::ignore = stuck->allocate(kib); }));
  EXPECT_TRUE(times_out([&] { std::ignore = stuck->allocate_host(kib); }));
  EXPECT_TRUE(times_out([&] { std::ignore = read_back(*runtime, buffer); }));

  const Buffer elsewhere = runtime->device("sim:1").allocate(64 * kib);
  EXPECT_TRUE(times_out([&] { runtime->copy(buffer, elsewhere).wait(); }));
  const Bytes sent = random_bytes(64 * kib, 1);
  EXPECT_EQ(read_back(*runtime, elsewhere, {.after = {runtime->copy(sent, elsewhere)}}), sent);
}

TEST_F(StuckDevice, FailsAStreamedRunWhichThenGoesOnAnother) {
  start({"backends.sim.fail_at=transfer:12"});
  const ModelOptions options{.memory = 28 * kib, .dtype = DType::f32, .patches = file.patches(1)};
  EXPECT_TRUE(times_out([&] {
    const Model model = runtime->load(file.open(), runtime->best_device(), options);
    file.run({10, {model, 1}});
  }));
  const Model model = runtime->load(file.open(), runtime->best_device(), options);
  EXPECT_EQ(model.device().info().id, "sim:1");
  file.run({{model, 1}});
  EXPECT_EQ(file.wrong(), 0);
}

// Without pinned memory the driver blocks in the call, which holds one of two staging slots.
TEST_F(StuckDevice, FailsATransferWhoseCallToTheDriverNeverReturns) {
  for (const char* hook : {"transfer:1", "copy:1", "mark:1"}) {
    start({"host.pinned=0", "transfers.staging_chunks=1",
           std::string("backends.sim.fail_at=") + hook});
    const Buffer buffer = stuck->allocate(64 * kib);
    const Bytes sent = random_bytes(64 * kib, 1);
    EXPECT_TRUE(times_out([&] { runtime->copy(sent, buffer).wait(); })) << hook;
  }
  runtime.reset();
  wake();
}

TEST_F(StuckDevice, DoesNotKeepItsRuntimeFromBeingDestroyed) {
  start();
  const Bytes sent = random_bytes(kib, 1);
  const Operation copy = runtime->copy(sent, stuck->allocate(kib));
  while (copy.state() < OperationState::issued) std::this_thread::yield();
  runtime.reset();
  EXPECT_TRUE(times_out([&] { copy.wait(); }));
}

TEST_F(StuckDevice, KeepsTheMemoryThatItMayYetWrite) {
  start({"backends.sim.poison=false"});
  Buffer buffer = stuck->allocate(4 * kib);
  HostBuffer source = stuck->allocate_host(4 * kib);
  std::ranges::fill(source.span(), std::byte{7});
  const auto* target = buffer.data<std::byte>();
  const Operation copy = runtime->copy(TensorView(source, DType::u8, {4 * kib}),
                                       TensorView(buffer, DType::u8, {4 * kib}));
  EXPECT_TRUE(times_out([&] { copy.wait(); }));
  buffer = {};
  source = {};
  EXPECT_GE(stuck->memory().reserved_bytes, 4 * kib);
  EXPECT_GE(runtime->host_memory().pinned_bytes, 4 * kib);
  runtime.reset();
  stuck.reset();

  // The copy goes on, between blocks that would have been unmapped by now. Only the system can
  // watch for it without a data race.
  wake();
  std::ifstream memory;
  memory.rdbuf()->pubsetbuf(nullptr, 0);
  memory.open("/proc/self/mem");
  const auto last = reinterpret_cast<std::streamoff>(target + 4 * kib - 1);
  while (memory.seekg(last) && memory.get() != 7) std::this_thread::yield();
  EXPECT_TRUE(memory.good());
}

TEST(DeviceTimeout, DoesNotCountWhileTheApplicationHoldsAStreamUp) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2", "devices.sim.timeout=200ms"});
  Gate gate;
  const Operation held = runtime.submit(runtime.device("sim:0"),
                                        [wait = gate.waiter()](const Stream& on) { on.run(wait); });
  gate.await_arrival();
  const Operation behind = runtime.submit(
      runtime.device("sim:1"), [](const Stream& on) { on.occupy(1ms); }, {.after = {held}});
  EXPECT_FALSE(behind.wait_for(500ms));
  gate.open();
  EXPECT_NO_THROW(behind.wait());
}

TEST(DeviceTimeout, CanBeTurnedOffForOneDevice) {
  const Runtime runtime = make_runtime(
      {"backends.sim.devices=2", "devices.sim.timeout=8ms", "devices.\"sim:1\".timeout=off"});
  const Stream patient = runtime.device("sim:1").stream();
  patient.occupy(50ms);
  EXPECT_NO_THROW(patient.synchronize());
  const Stream hasty = runtime.device("sim:0").stream();
  hasty.occupy(1h);
  EXPECT_TRUE(
      throws(ErrorCode::device_lost, {"sim:0", "\"compute\""}, [&] { hasty.synchronize(); }));
  EXPECT_TRUE(throws(ErrorCode::bad_config, {"devices.sim.timeout", "nor off"},
                     [] { make_runtime({"devices.sim.timeout=never"}); }));
}

TEST(Vigil, ExpiresOnlyAfterAWholeTimeoutWithoutAChange) {
  backend::Vigil vigil(8s);
  backend::Vigil::Clock::time_point now;
  const auto looks_until_expiry = [&](backend::Vigil::Pulse pulse, int most,
                                      std::chrono::seconds gap = 1s) {
    int looks = 1;
    while (!vigil.has_expired(pulse, now += gap) && looks <= most) ++looks;
    return looks <= most ? std::optional(looks) : std::nullopt;
  };
  EXPECT_EQ(looks_until_expiry(1, 5), std::nullopt);
  EXPECT_EQ(looks_until_expiry(std::nullopt, 100), std::nullopt);
  EXPECT_EQ(looks_until_expiry(2, 100), 9);
  EXPECT_EQ(looks_until_expiry(3, 100, 1h), 9) << "the process was suspended";
}

}  // namespace
}  // namespace hoist::testing_support
