// Timelines: order within a stream and between streams, waiting, and failure.
#include <array>
#include <set>
#include <string>
#include <vector>

#include "gate.hpp"
#include "session.hpp"

namespace hoist::conformance {
namespace {

using namespace std::chrono_literals;

/// Bytes on their way to a device and back, which show whether the two halves ran in order.
struct Parcel {
  explicit Parcel(Device& device, std::uint64_t seed = 1)
      : sent(device.pinned(bytes, seed)),
        back(device.pinned(bytes)),
        block(device.allocate(bytes)) {}

  void send(const Stream& stream) const { stream.upload(block.at(), sent); }
  void fetch(const Stream& stream) const { stream.download(back, block.at()); }
  void check(std::string_view rule, std::string_view what) const {
    require_equal(back, sent, rule, what);
  }

  static constexpr std::uint64_t bytes = 64 * kibibyte;
  Bytes sent;
  Bytes back;
  Block block;
};

/// Passes slices through two small blocks that every round overwrites. Upload, copy and download
/// each get a stream, which may all be the same one.
void check_pipeline(Device& device, const std::array<Stream, 3>& stages, std::string_view rule) {
  constexpr std::uint64_t slice = 32 * kibibyte;
  constexpr std::uint64_t rounds = 24;
  const Bytes sent = device.pinned(rounds * slice, 1);
  const Bytes back = device.pinned(rounds * slice);
  const Block first = device.allocate(slice);
  const Block second = device.allocate(slice);
  const auto& [in, across, out] = stages;
  const auto after = [](const Stream& stream, const Stream& leader) {
    if (stream.handle != leader.handle) stream.follow(leader, leader.mark());
  };
  device.delay(in);
  for (std::uint64_t round = 0; round < rounds; ++round) {
    after(in, across);
    in.upload(first.at(), sent.subspan(round * slice, slice));
    after(across, in);
    after(across, out);
    across.copy(second.at(), first.at(), slice);
    after(out, across);
    out.download(back.subspan(round * slice, slice), second.at());
  }
  out.finish();
  require_equal(back, sent, rule, "slices passed through reused blocks");
}

void order_holds_on_every_kind_of_stream(const Target& target) {
  Session session(target);
  for (const std::uint32_t purpose : {HOIST_STREAM_COMPUTE, HOIST_STREAM_TRANSFER}) {
    const Stream stream = session.device().create_stream(purpose);
    check_pipeline(session.device(), {stream, stream, stream}, "order");
  }
}

void order_is_finished_before_a_stream_is_destroyed(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Stream stream = device.create_stream();
  const Parcel parcel(device);
  device.delay(stream);
  parcel.send(stream);
  parcel.fetch(stream);
  session.release(stream.handle);
  parcel.check("order", "unmarked work, after stream_destroy");
}

void mark_gives_rising_ticks(const Target& target) {
  Session session(target);
  const Stream stream = session.device().create_stream();
  session.device().delay(stream);
  const std::uint64_t first = stream.mark();
  std::uint64_t last = first;
  for (int count = 0; count < 1500; ++count) {
    const std::uint64_t tick = stream.mark();
    require(tick > last, "mark", "a tick is not greater than the one before");
    last = tick;
  }
  stream.reach(last);
  require(stream.wait(first, 0s) >= last, "wait", "an old tick does not give the latest reached");
}

void mark_covers_all_earlier_work(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Stream stream = device.create_stream();
  const Parcel parcel(device);
  for (std::uint64_t round = 1; round <= 4; ++round) {
    fill(parcel.sent, round);
    device.delay(stream);
    parcel.send(stream);
    parcel.fetch(stream);
    stream.finish();
    parcel.check("mark", "work before a tick that was reached");
  }
}

void wait_with_no_time_only_asks(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Stream stream = device.create_stream();
  const Parcel parcel(device);
  device.delay(stream);
  parcel.send(stream);
  parcel.fetch(stream);
  const std::uint64_t tick = stream.mark();
  const auto end = std::chrono::steady_clock::now() + deadline;
  while (stream.wait(tick, 0s) < tick) {
    require(std::chrono::steady_clock::now() < end, "order", "marked work does not start");
    std::this_thread::yield();
  }
  parcel.check("wait", "work before a tick that was said to be reached");
  std::uint64_t reached = 0;
  const std::uint64_t later = stream.mark();
  ask(device.plugin.stream_wait, device.handle, stream.handle, later, UINT64_MAX, &reached)
      .ok("wait", "stream_wait with the longest timeout");
  require(reached >= later, "wait", "the longest timeout passed at once");
}

void wait_times_out_on_a_busy_stream(const Target& target) {
  Session session(target);
  const Stream stream = session.device().create_stream();
  // A stream that does its work as it is queued is never busy, however long this goes on.
  const auto end = std::chrono::steady_clock::now() + 5s;
  for (int attempt = 0; attempt < 50 && std::chrono::steady_clock::now() < end; ++attempt) {
    // Ever more, since a thread on a busy machine may not run again for a long time.
    for (int work = 0; work <= attempt; ++work) session.device().delay(stream);
    const std::uint64_t tick = stream.mark();
    if (stream.wait(tick, 1us) < tick) return stream.reach(tick);
  }
  skip("the work had always finished by the time stream_wait returned");
}

void wait_lasts_its_timeout_and_holds_up_nothing(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Stream stream = device.create_stream();
  const Parcel parcel(device);
  const std::uint64_t early = stream.mark();
  stream.reach(early);
  Gate gate(target, device, stream);
  const std::uint64_t tick = stream.mark();
  in_parallel(2, [&](unsigned thread) {
    if (thread == 0) return stream.reach(tick);
    const auto start = std::chrono::steady_clock::now();
    const std::uint64_t reached = stream.wait(tick, 20ms);
    const bool lasted = std::chrono::steady_clock::now() - start >= 19ms;
    if (device.group(HOIST_GROUP_PINNING) != nullptr) parcel.send(stream);
    static_cast<void>(stream.mark());
    gate.open("wait", "a wait outlasted its timeout, or held up another call");
    require(reached >= early && reached < tick, "wait", "a timeout did not give the latest tick");
    require(lasted, "wait", "stream_wait returned before its timeout");
  });
}

void follow_orders_streams(const Target& target) {
  Session session(target);
  Device& device = session.device();
  check_pipeline(device,
                 {device.create_stream(HOIST_STREAM_TRANSFER), device.create_stream(),
                  device.create_stream(HOIST_STREAM_TRANSFER)},
                 "follow");
}

void follow_does_not_block(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Stream leader = device.create_stream();
  const Stream stream = device.create_stream();
  Gate gate(target, device, leader);
  stream.follow(leader, leader.mark());
  const std::uint64_t tick = stream.mark();
  const bool ran_ahead = stream.wait(tick, 10ms) >= tick;
  gate.open("follow", "stream_follow blocked until the leader got there");
  require(!ran_ahead, "follow", "the follower ran ahead of its leader");
  stream.reach(tick);
}

void follow_waits_for_its_tick_and_no_later_one(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Stream leader = device.create_stream();
  const Stream stream = device.create_stream();
  const Parcel parcel(device);
  const std::uint64_t old = leader.mark();
  leader.reach(old);
  device.delay(leader);
  parcel.send(leader);
  const std::uint64_t tick = leader.mark();
  stream.follow(leader, old);
  stream.follow(leader, tick);
  parcel.fetch(stream);
  // Waiting for anything later would now be a cycle.
  leader.follow(stream, stream.mark());
  for (int count = 0; count < 100; ++count) static_cast<void>(leader.mark());
  leader.finish();
  parcel.check("follow", "what the follower read");
}

void follow_outlives_the_leader(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Stream stream = device.create_stream();
  const Stream leader = device.create_stream();
  const Parcel parcel(device);
  device.delay(stream);
  parcel.send(leader);
  stream.follow(leader, leader.mark());
  parcel.fetch(stream);
  session.release(leader.handle);
  stream.finish();
  parcel.check("follow", "what a follower read after its leader was destroyed");
}

void follow_spans_the_stream_domain(const Target& target) {
  Session session(target);
  Device& device = session.device();
  Device& other = session.other_device(&hoist_device_info::stream_domain);
  const Stream leader = other.create_stream();
  const Stream stream = device.create_stream();
  const Parcel parcel(other);
  other.delay(leader);
  parcel.send(leader);
  parcel.fetch(leader);
  stream.follow(leader, leader.mark());
  stream.finish();
  parcel.check("follow", "the work of a leader on another device");
}

void threads_share_one_stream(const Target& target) {
  constexpr unsigned threads = 6;
  constexpr unsigned rounds = 12;
  Session session(target);
  Device& device = session.device();
  const Stream shared = device.create_stream();
  std::array<std::array<std::uint64_t, rounds>, threads> ticks{};
  in_parallel(threads, [&](unsigned thread) {
    const Stream own = device.create_stream(thread % 2);
    const Parcel parcel(device);
    for (unsigned round = 0; round < rounds; ++round) {
      fill(parcel.sent, thread * rounds + round + 1);
      parcel.send(own);
      shared.follow(own, own.mark());
      parcel.fetch(shared);
      shared.reach(ticks[thread][round] = shared.mark());
      parcel.check("threads", "a round trip on a stream that other threads use");
    }
  });
  std::set<std::uint64_t> distinct;
  for (const auto& some : ticks) distinct.insert(some.begin(), some.end());
  require(distinct.size() == threads * rounds, "mark", "two threads were given the same tick");
}

void lost_device_fails_its_work_and_still_releases(const Target& target) {
  if (!target.lose_device) skip("only a driver double can lose a device on request");
  Session session(target);
  Device& device = session.device();
  const hoist_plugin& plugin = device.plugin;
  const Stream leader = device.create_stream();
  const Stream follower = device.create_stream();
  const Stream idle = device.create_stream();
  const Parcel parcel(device);
  Gate gate(target, device, leader);
  parcel.send(leader);
  const std::uint64_t tick = leader.mark();
  follower.follow(leader, tick);
  parcel.fetch(follower);
  const std::array<std::pair<Stream, std::uint64_t>, 2> waits{
      {{leader, tick}, {follower, follower.mark()}}};
  in_parallel(3, [&](unsigned thread) {
    if (thread == 2) return target.lose_device();
    const auto& [stream, awaited] = waits.at(thread);
    std::uint64_t reached = 0;
    ask(plugin.stream_wait, device.handle, stream.handle, awaited, deadline.count() / 4, &reached)
        .is(HOIST_DEVICE_LOST, "lost", "a wait for pending work");
  });
  gate.open("lost", "a wait outlasted the device");
  for (const Stream& stream : {leader, idle}) {
    std::uint64_t later = 0;
    ask(plugin.copy_to_device, device.handle, stream.handle, parcel.block.at(), parcel.sent.data(),
        Parcel::bytes)
        .is(HOIST_DEVICE_LOST, "lost", "a later copy_to_device");
    ask(plugin.stream_mark, device.handle, stream.handle, &later)
        .is(HOIST_DEVICE_LOST, "lost", "a later stream_mark");
  }
}

}  // namespace

std::span<const Case> stream_cases() {
  static constexpr std::array all{HOIST_CASE(order_holds_on_every_kind_of_stream),
                                  HOIST_CASE(order_is_finished_before_a_stream_is_destroyed),
                                  HOIST_CASE(mark_gives_rising_ticks),
                                  HOIST_CASE(mark_covers_all_earlier_work),
                                  HOIST_CASE(wait_with_no_time_only_asks),
                                  HOIST_CASE(wait_times_out_on_a_busy_stream),
                                  HOIST_CASE(wait_lasts_its_timeout_and_holds_up_nothing),
                                  HOIST_CASE(follow_orders_streams),
                                  HOIST_CASE(follow_does_not_block),
                                  HOIST_CASE(follow_waits_for_its_tick_and_no_later_one),
                                  HOIST_CASE(follow_outlives_the_leader),
                                  HOIST_CASE(follow_spans_the_stream_domain),
                                  HOIST_CASE(threads_share_one_stream),
                                  HOIST_CASE(lost_device_fails_its_work_and_still_releases)};
  return all;
}

}  // namespace hoist::conformance
