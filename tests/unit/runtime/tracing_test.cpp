// Traces and metrics of a runtime at work. Times are only checked for their order, or against what
// the simulated device must at least take.
#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t traced_layer = 64 * kib;
/// Pieces of a span that the correction of a clock has cut off.
constexpr Seconds slack = 100us;

std::vector<Trace::Span> spans_of(const Trace& trace, std::string_view device, Activity activity) {
  std::vector<Trace::Span> found;
  std::ranges::copy_if(trace.spans, std::back_inserter(found), [&](const Trace::Span& span) {
    return trace.tracks[span.track].device == device && span.activity == activity;
  });
  return found;
}

std::uint64_t bytes_in(const std::vector<Trace::Span>& spans) {
  std::uint64_t bytes = 0;
  for (const Trace::Span& span : spans) bytes += span.bytes;
  return bytes;
}

std::vector<std::uint64_t> values_of(const Trace& trace, std::string_view device,
                                     std::string_view name) {
  std::vector<std::uint64_t> values;
  for (const Trace::Counter& counter : trace.counters) {
    if (counter.device != device || counter.name != name) continue;
    for (const auto& sample : counter.samples) values.push_back(sample.bytes);
  }
  return values;
}

bool has_stall(const Trace& trace, StallCause cause) {
  return std::ranges::count(trace.stalls, cause, &Trace::Stall::cause) > 0;
}

TEST(Tracing, RecordsOnlyBetweenStartAndStop) {
  const LayeredModel file(3, traced_layer);
  for (const char* id : {"cpu:0", "sim:0"}) {
    const Runtime runtime = make_runtime();
    const Device device = runtime.device(id);
    const Model model = runtime.load(file.open(), device, {.name = "three"});
    file.run(model, device.stream());
    EXPECT_TRUE(runtime.trace().spans.empty());

    for (int round = 0; round < 2; ++round) {
      runtime.start_trace();
      file.run(model, device.stream());
      runtime.start_trace();
      runtime.stop_trace();
      file.run(model, device.stream());

      const Trace trace = runtime.trace();
      std::string leases;
      for (const auto& span : spans_of(trace, id, Activity::compute))
        leases += span.model + " " + span.name + ", ";
      EXPECT_EQ(leases, "three h.0, three h.1, three h.2, ");
      EXPECT_EQ(trace.dropped, 0);
      EXPECT_EQ(trace.simulated.size(), device.info().simulated ? 1 : 0);
    }
  }
}

TEST(Tracing, ShowsWhenTheDeviceDidTheWorkNotWhenItWasQueued) {
  const LayeredModel file(2, traced_layer);
  for (const char* timing : {"backends.sim.timing=true", "backends.sim.timing=false"}) {
    const Runtime runtime = make_runtime({timing});
    const Device device = runtime.device("sim");
    const Stream stream = device.create_stream();
    const Model model = runtime.load(file.open(), device);
    runtime.prepare({model}).wait();
    runtime.start_trace();
    runtime.submit(device, [](const Stream&) {}).wait();

    Gate gate;
    stream.run(gate.waiter());
    {
      const Lease lease = model.lease("h.1", stream);
      stream.occupy(5ms);
    }
    const Trace early = runtime.trace();
    gate.open();
    stream.synchronize();
    const Trace trace = runtime.stop_trace();

    EXPECT_LE(spans_of(early, "sim:0", Activity::compute).size(), 1);
    const auto spans = spans_of(trace, "sim:0", Activity::compute);
    ASSERT_EQ(spans.size(), 2) << timing;
    EXPECT_EQ(trace.tracks[spans[0].track].name, "compute");
    EXPECT_EQ(trace.tracks[spans[1].track].name, "stream 2");
    EXPECT_GE(spans[1].start + spans[1].duration + slack, early.end + 5ms);
    if (device.capabilities().timing) {
      EXPECT_GE(spans[1].duration + slack, 5ms);
    }
  }
}

TEST(Tracing, AccountsForEveryByteOfAStreamingModelAndBlamesASlowLink) {
  const LayeredModel file(8, traced_layer);
  const Runtime runtime = make_runtime({"backends.sim.bandwidth=20MB/s"});
  const Device device = runtime.device("sim");
  device.set_budget(4 * traced_layer);
  runtime.start_trace();
  {
    const Model model = runtime.load(file.open(), device);
    file.run(model, device.stream(), 4);
  }
  const Trace trace = runtime.stop_trace();
  const DeviceMetrics figures = runtime.metrics().devices.at(0);

  const auto copies = spans_of(trace, "sim:0", Activity::copy);
  EXPECT_GE(bytes_in(copies), (8 + 3 * 4) * traced_layer);
  EXPECT_EQ(bytes_in(copies), figures.bytes_copied);
  EXPECT_TRUE(
      std::ranges::all_of(copies, [](const auto& copy) { return copy.name.starts_with("h."); }));
  EXPECT_GE(bytes_in(spans_of(trace, "host", Activity::read)), 8 * traced_layer);
  EXPECT_TRUE(has_stall(trace, StallCause::link));
  EXPECT_GT(figures.stalls[0].count, 0);
  EXPECT_EQ(judge(trace).at(0).device, "sim:0");

  const auto reserved = values_of(trace, "sim:0", "reserved");
  EXPECT_EQ(std::ranges::max(reserved), figures.memory.peak_bytes);
  EXPECT_EQ(reserved.back(), 0);
  EXPECT_EQ(values_of(trace, "sim:0", "budget"), std::vector<std::uint64_t>{4 * traced_layer});
  EXPECT_EQ(std::ranges::max(values_of(trace, "sim:0", "model")), 4 * traced_layer);
  EXPECT_GT(std::ranges::max(values_of(trace, "host", "pinned")), 0);
  EXPECT_GE(std::ranges::max(values_of(trace, "host", "weights")), 4 * traced_layer);
}

TEST(Tracing, TellsALeaseThatWasNotForeseenFromOneThatHadNoRoom) {
  const LayeredModel file(4, traced_layer);
  const Runtime runtime = make_runtime({"backends.sim.bandwidth=20MB/s"});
  const Device device = runtime.device("sim");
  const Stream stream = device.stream();
  const auto trace_of = [&](const ModelOptions& options) {
    const Model model = runtime.load(file.open(), device, options);
    runtime.start_trace();
    file.run(model, stream);
    model.unload();
    file.run(model, stream);
    return runtime.stop_trace();
  };
  const Trace on_demand = trace_of({.prefetch = false});
  EXPECT_TRUE(has_stall(on_demand, StallCause::unforeseen));
  EXPECT_FALSE(has_stall(on_demand, StallCause::no_room));
  const Trace evicted = trace_of({});
  EXPECT_TRUE(has_stall(evicted, StallCause::no_room));
  EXPECT_FALSE(has_stall(evicted, StallCause::unforeseen));
}

TEST(Tracing, TellsTheHostsReadsFromItsCastsAndFunctions) {
  const TempDir folder;
  write_safetensors(folder.path() / "m.safetensors", {{"w.weight", "F32", {kib}, Bytes(4 * kib)}});
  const Runtime runtime = make_runtime();
  runtime.start_trace();
  const Model model = runtime.load(Checkpoint::open(folder.path() / "m.safetensors"),
                                   runtime.device("cpu"), {.dtype = DType::f16});
  runtime.prepare({model}).wait();
  runtime.submit([] {}).wait();
  const Trace trace = runtime.stop_trace();
  EXPECT_EQ(bytes_in(spans_of(trace, "host", Activity::read)), 4 * kib);
  EXPECT_EQ(bytes_in(spans_of(trace, "host", Activity::convert)), 2 * kib);
  EXPECT_EQ(spans_of(trace, "host", Activity::compute).size(), 1);
}

TEST(Tracing, KeepsTheLatestEventsWithinItsMemoryAndCountsTheRest) {
  const Runtime runtime = make_runtime({"trace.memory=64KiB"});
  runtime.start_trace();
  for (int i = 0; i < 2000; ++i) runtime.submit([] {}).wait();
  const Trace trace = runtime.stop_trace();
  EXPECT_GT(trace.dropped, 1000);
  EXPECT_EQ(trace.spans.size() + trace.dropped, 2000);
  EXPECT_GT(trace.start, 0s);
  runtime.start_trace();
  EXPECT_EQ(runtime.trace().dropped, 0);
  EXPECT_EQ(runtime.metrics().dropped_events, trace.dropped);
}

TEST(Tracing, AStreamThatFailsOnlyLosesItsSpans) {
  const LayeredModel file(2, traced_layer);
  const Runtime runtime =
      make_runtime({"backends.sim.fail_at=transfer:1", "backends.sim.fail_with=device_lost"});
  const Device device = runtime.device("sim");
  runtime.start_trace();
  const Model model = runtime.load(file.open(), device);
  EXPECT_TRUE(throws(ErrorCode::device_lost, {}, [&] { file.run(model, device.stream()); }));
  const Trace trace = runtime.stop_trace();
  EXPECT_GT(trace.dropped, 0);
  EXPECT_FALSE(spans_of(trace, "host", Activity::read).empty());
}

TEST(Tracing, MayBeSwitchedAndReadWhileOtherThreadsLease) {
  const LayeredModel file(6, 8 * kib);
  const Runtime runtime = make_runtime();
  const Device device = runtime.device("sim");
  const Model model = runtime.load(file.open(), device, {.memory = 32 * kib});
  auto other = std::async(std::launch::async, [&] { file.run(model, device.create_stream(), 30); });
  do {
    runtime.start_trace();
    file.run(model, device.stream());
    EXPECT_TRUE(runtime.metrics().is_tracing);
    const Trace trace = runtime.stop_trace();
    std::map<std::size_t, Seconds> reached;
    for (const Trace::Span& span : trace.spans) {
      EXPECT_GE(span.start + 1ns, std::exchange(reached[span.track], span.start + span.duration));
    }
    EXPECT_GE(spans_of(trace, "sim:0", Activity::compute).size(), file.layers());
  } while (other.wait_for(0s) != std::future_status::ready);
}

TEST(Tracing, AFileThatCannotBeWrittenIsRefusedAtTheStart) {
  const TempDir folder;
  const std::string file = (folder.path() / "absent" / "trace.json").string();
  EXPECT_TRUE(throws(ErrorCode::bad_config, {"trace.file", "absent"},
                     [&] { make_runtime({"trace.file=" + file}); }));
}

TEST(Metrics, CoverTheDevicesInUseAndStartNoOther) {
  const Runtime runtime = make_runtime({"backends.sim.devices=2"});
  EXPECT_TRUE(runtime.metrics().devices.empty());
  const Device device = runtime.device("sim:1");
  const Buffer buffer = device.allocate(mib);
  const Bytes data(mib);
  runtime.copy(data, buffer).wait();
  runtime.queue(device).pause();
  runtime.submit(device, [](const Stream&) {});

  const Metrics metrics = runtime.metrics();
  ASSERT_EQ(metrics.devices.size(), 1);
  EXPECT_EQ(metrics.devices[0].info.id, "sim:1");
  EXPECT_EQ(metrics.devices[0].memory.active_bytes, mib);
  EXPECT_EQ(metrics.devices[0].bytes_copied, mib);
  EXPECT_EQ(metrics.devices[0].queue.length, 1);
  EXPECT_FALSE(metrics.is_tracing);
}

}  // namespace
}  // namespace hoist::testing_support
