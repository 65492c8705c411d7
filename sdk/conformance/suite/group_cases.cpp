// Import, timing, host calls and occupation.
#include <array>
#include <atomic>

#include "session.hpp"

namespace hoist::conformance {
namespace {

using Clock = std::chrono::steady_clock;

// The plugin's own native handles stand in for the application's.
void import_wraps_memory_and_leaves_it_alive(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const auto& group = device.need<hoist_group_import>(HOIST_GROUP_IMPORT);
  const Block original = device.allocate(kibibyte);
  Block wrapped;
  ask(group.memory_import, device.handle, original.native, kibibyte, &wrapped.memory)
      .ok("import", "memory_import");
  device.own(wrapped);
  const Stream stream = device.create_stream();
  const Bytes sent = device.pageable(kibibyte - 3, 1);
  const Bytes back = device.pageable(kibibyte - 3);
  stream.upload(wrapped.at(3), sent);
  stream.finish();
  session.release(wrapped.memory);
  stream.download(back, original.at(3));
  stream.finish();
  require_equal(back, sent, "import", "the original, after its wrapper was written and freed");
}

void import_wraps_a_stream_and_leaves_it_alive(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const auto& group = device.need<hoist_group_import>(HOIST_GROUP_IMPORT);
  const Stream original = device.create_stream();
  if (original.native.kind == HOIST_NATIVE_NONE) skip("its streams have no native handle");
  hoist_stream* handle = nullptr;
  ask(group.stream_import, device.handle, original.native, &handle).ok("import", "stream_import");
  const Stream wrapped = device.own(handle);
  const Block block = device.allocate(mebibyte);
  const Bytes sent = device.pinned(mebibyte, 1);
  const Bytes back = device.pinned(mebibyte);
  device.delay(original);
  original.upload(block.at(), sent);
  wrapped.download(back, block.at());
  original.finish();
  require_equal(back, sent, "mark", "work that was queued through the native handle");
  session.release(wrapped.handle);
  original.finish();
}

void import_takes_or_refuses_the_default_stream(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const auto& group = device.need<hoist_group_import>(HOIST_GROUP_IMPORT);
  const hoist_native native{device.create_stream().native.kind, nullptr};
  hoist_stream* handle = nullptr;
  const Reply reply = ask(group.stream_import, device.handle, native, &handle);
  if (reply.status == HOIST_OK) return device.own(handle).finish();
  reply.is(reply.status == HOIST_UNSUPPORTED ? reply.status : HOIST_INVALID_ARGUMENT, "import",
           "stream_import of null");
}

void import_refuses_a_foreign_kind(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const auto& group = device.need<hoist_group_import>(HOIST_GROUP_IMPORT);
  const Block block = device.allocate(kibibyte);
  constexpr std::uint32_t foreign = 0x7fff;
  hoist_memory* memory = nullptr;
  hoist_stream* stream = nullptr;
  ask(group.memory_import, device.handle, hoist_native{foreign, block.native.value}, kibibyte,
      &memory)
      .is(HOIST_INVALID_ARGUMENT, "import", "memory_import of an unknown kind");
  ask(group.stream_import, device.handle, hoist_native{foreign, nullptr}, &stream)
      .is(HOIST_INVALID_ARGUMENT, "import", "stream_import of an unknown kind");
}

void timing_agrees_with_the_host_clock(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const auto& timing = device.need<hoist_group_timing>(HOIST_GROUP_TIMING);
  for (const std::uint32_t purpose : {HOIST_STREAM_COMPUTE, HOIST_STREAM_TRANSFER}) {
    const Stream stream = device.create_stream(purpose);
    const auto record = [&] {
      hoist_timestamp* stamp = nullptr;
      ask(timing.timestamp_record, device.handle, stream.handle, &stamp)
          .ok("timing", "timestamp_record");
      session.keep(stamp, [&, stamp] { timing.timestamp_free(device.handle, stamp); });
      return stamp;
    };
    const auto start = Clock::now();
    hoist_timestamp* from = record();
    device.delay(stream);
    hoist_timestamp* to = record();
    stream.finish();
    const std::chrono::nanoseconds around = Clock::now() - start;
    std::uint64_t elapsed = 0;
    ask(timing.timestamp_elapsed, device.handle, from, to, &elapsed)
        .ok("timing", "timestamp_elapsed");
    // No link carries the delay's 32 MiB in 10 us.
    require(elapsed > 10'000 && elapsed < static_cast<std::uint64_t>(around.count()) * 5 / 4,
            "timing",
            "the device measured " + std::to_string(elapsed) + " ns, and the host " +
                std::to_string(around.count()) + " around it");
  }
}

void call_runs_once_in_stream_order(const Target& target) {
  struct Visit {
    Bytes back;
    Bytes sent;
    Device* device;
    std::atomic<int> calls = 0;
    std::atomic<bool> in_order = false;
    std::atomic<bool> hooks_work = false;
  };
  std::array<Visit, 8> visits;  // outlives the stream
  Session session(target);
  Device& device = session.device();
  const auto& group = device.need<hoist_group_host_call>(HOIST_GROUP_HOST_CALL);
  const Stream stream = device.create_stream();
  const Block block = device.allocate(kibibyte);
  const Bytes back = device.pinned(kibibyte);
  const auto inspect = [](void* argument, std::int32_t run) {
    Visit& visit = *static_cast<Visit*>(argument);
    ++visit.calls;
    visit.in_order = run != 0 && std::ranges::equal(visit.back, visit.sent);
    const hoist_plugin& plugin = visit.device->plugin;
    Block made;
    visit.hooks_work =
        ask(plugin.memory_allocate, visit.device->handle, 64U, &made.memory, &made.native).status ==
        HOIST_OK;
    if (visit.hooks_work) plugin.memory_free(visit.device->handle, made.memory);
  };
  device.delay(stream);
  std::uint64_t seed = 0;
  for (Visit& visit : visits) {
    visit.back = back;
    visit.sent = device.pinned(kibibyte, ++seed);
    visit.device = &device;
    stream.upload(block.at(), visit.sent);
    stream.download(back, block.at());
    ask(group.stream_call, device.handle, stream.handle, +inspect, &visit)
        .ok("call", "stream_call");
  }
  stream.finish();
  for (const Visit& visit : visits) {
    require(visit.calls == 1, "call", "a function was not called exactly once before the tick");
    require(visit.in_order, "call", "a function did not see the copy before it");
    require(visit.hooks_work, "call", "memory_allocate failed inside a function");
  }
}

void occupy_takes_its_time(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const auto& group = device.need<hoist_group_occupy>(HOIST_GROUP_OCCUPY);
  const Stream stream = device.create_stream();
  const auto start = Clock::now();
  for (const std::uint64_t nanoseconds : {0, 10'000'000, 10'000'000}) {
    ask(group.stream_occupy, device.handle, stream.handle, nanoseconds)
        .ok("occupy", "stream_occupy");
  }
  stream.finish();
  require(Clock::now() - start >= std::chrono::milliseconds(18), "occupy",
          "20 ms of work took under 18");
}

}  // namespace

std::span<const Case> group_cases() {
  static constexpr std::array all{HOIST_CASE(import_wraps_memory_and_leaves_it_alive),
                                  HOIST_CASE(import_wraps_a_stream_and_leaves_it_alive),
                                  HOIST_CASE(import_takes_or_refuses_the_default_stream),
                                  HOIST_CASE(import_refuses_a_foreign_kind),
                                  HOIST_CASE(timing_agrees_with_the_host_clock),
                                  HOIST_CASE(call_runs_once_in_stream_order),
                                  HOIST_CASE(occupy_takes_its_time)};
  return all;
}

}  // namespace hoist::conformance
