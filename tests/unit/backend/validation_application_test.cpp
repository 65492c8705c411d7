// Faults planted in an application that runs under the validation layer.
#include <gmock/gmock.h>

#include <optional>

#include "support/layered_model.hpp"
#include "validated.hpp"

namespace hoist::backend {
namespace {

using testing::IsEmpty;
using testing_support::Bytes;
using testing_support::Gate;

/// A stream that is held up, so that what the test queues on it stays under way.
class PlantedInAnApplication : public Validated {
 protected:
  PlantedInAnApplication() {
    runtime->kernels().add({.name = "scan", .on_host = [](const Extent&, const auto&) {}});
    held.run(gate->waiter());
  }
  void scan(const hoist::Stream& stream, const Buffer& what) const {
    runtime->kernels().launch(stream, {.name = "scan", .size = {1}, .arguments = {what}});
  }

  hoist::Device device = runtime->device("sim");
  Buffer buffer = device.allocate(64);
  Bytes host = Bytes(64);
  hoist::Stream held = device.create_stream();
  std::optional<Gate> gate{std::in_place};
};

TEST_F(PlantedInAnApplication, ACopyOverAKernelsArgumentFailsUnlessItWaits) {
  scan(held, buffer);
  const Operation copy = runtime->copy(std::span(host), buffer);
  EXPECT_TRUE(refused({"missing wait", "copy_to_device", "(operation " + std::to_string(copy.id()),
                       R"(on sim:0 "stream 2" (kernel "scan"), which reads bytes 0 to 64)"},
                      [&] { copy.wait(); }));
}

TEST_F(PlantedInAnApplication, TheSameCopyBehindTheKernelGivesNoReport) {
  scan(held, buffer);
  const Operation copy = runtime->copy(std::span(host), buffer, {.after = {runtime->record(held)}});
  gate->open();
  copy.wait();
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(PlantedInAnApplication, WhatAnOperationDeclaresIsChecked) {
  scan(held, buffer);
  const Operation writer =
      runtime->submit(device, [](const hoist::Stream&) {}, {.writes = {buffer}});
  EXPECT_TRUE(refused({"missing wait", "(operation " + std::to_string(writer.id()) + ") writes",
                       R"((kernel "scan"), which reads)"},
                      [&] { writer.wait(); }));
}

TEST_F(PlantedInAnApplication, AWeightUsedOnAStreamThatItsLeaseDoesNotCoverIsOverwritten) {
  const testing_support::LayeredModel file(12, 8 * kib);
  const Model model = runtime->load(file.open(), device, {.memory = 32 * kib});
  std::size_t streamed = 0;
  while (model.plan().groups[streamed].is_resident()) ++streamed;
  {
    const Lease lease = model.lease(streamed, device.stream());
    device.stream().synchronize();
    scan(held, lease["a"].buffer);  // without lease.use_on(held)
  }
  EXPECT_TRUE(refused({"missing wait", "copy_to_device", R"(("h.)", R"((kernel "scan"))"}, [&] {
    for (std::size_t step = 0; step < 24; ++step)
      std::ignore = model.lease(step % 12, device.stream());
  }));
}

TEST_F(PlantedInAnApplication, ALeaseReadsItsGroup) {
  const testing_support::LayeredModel file(1, 128);
  const Model model = runtime->load(file.open(), device);
  model.lease(0, device.stream()).release();
  device.stream().synchronize();
  const Lease lease = model.lease(0, held);
  EXPECT_TRUE(
      refused({"missing wait", "copy_to_device", R"(a lease on sim:0 "stream 2" ("h.0" of)"},
              [&] { runtime->copy(std::span(host), lease["a"].buffer).wait(); }));
  gate->open();
}

TEST_F(PlantedInAnApplication, StreamingAModelGivesNoReport) {
  gate->open();
  const testing_support::LayeredModel file(12, 8 * kib);
  file.run(runtime->load(file.open(), device, {.memory = 32 * kib}), held, 3);
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(PlantedInAnApplication, ACopyOnAHostThreadIsCheckedToo) {
  const hoist::Device cpu = runtime->device("cpu");
  const Buffer local = cpu.allocate(64);
  Gate busy;
  cpu.stream().run(busy.waiter());
  scan(cpu.stream(), local);
  EXPECT_TRUE(refused({"missing wait", "on the host (operation", "writes host memory",
                       R"(on cpu:0 "compute" (kernel "scan"))"},
                      [&] { runtime->copy(std::span(host), local).wait(); }));
}

}  // namespace
}  // namespace hoist::backend
