// The parts of tracing that need neither a device nor a clock.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "base/trace/arrange.hpp"

namespace hoist::trace {
namespace {

using std::chrono::milliseconds;
using testing::HasSubstr;
using Pieces = std::vector<std::string>;

Clock::time_point at(int ms) { return Clock::time_point(std::chrono::hours(1) + milliseconds(ms)); }
long in_ms(Seconds time) { return std::lround(time.count() * 1e3); }

Event work(Activity activity, std::string_view track, std::string_view name, int start, int end,
           std::uint64_t bytes = 0) {
  return {.activity = activity,
          .device = track.empty() ? host : "gpu:0",
          .track = track,
          .model = "m",
          .name = name,
          .start = at(start),
          .end = at(end),
          .bytes = bytes};
}

Event lease(std::string_view group, int start, int end) {
  return work(Activity::compute, "compute", group, start, end);
}

Event stall(int start, int end, StallCause cause = StallCause::link) {
  Event event = lease("", start, end);
  event.kind = Event::Kind::stall;
  event.cause = cause;
  return event;
}

Trace trace_of(const std::vector<Event>& events) {
  Journal journal(mib);
  for (const Event& event : events) journal.add(event);
  return arrange(journal, {}, at(0), at(10'000));
}

Pieces pieces_of(const Trace& trace) {
  Pieces pieces;
  pieces.reserve(trace.spans.size());
  for (const Trace::Span& span : trace.spans) {
    pieces.push_back(fmt::format("{}: {}{} {}-{}", trace.tracks[span.track].name,
                                 span.resumes ? "..." : "", span.name, in_ms(span.start),
                                 in_ms(span.start + span.duration)));
  }
  return pieces;
}

TEST(Journal, StaysWithinItsLimitHoweverManyNamesThereAre) {
  Journal journal(64 * kib);
  for (int i = 0; i < 3000; ++i) {
    journal.add(lease(std::to_string(i) + std::string(10'000, 'x'), i, i + 1));
    ASSERT_LE(journal.bytes(), 64 * kib);
  }
  ASSERT_GT(journal.events().size(), 100);
  EXPECT_LT(journal.events().size(), 64 * kib / 256);
  EXPECT_EQ(journal.dropped() + journal.events().size(), 3000);
  EXPECT_TRUE(journal.events().back().name.starts_with("2999x"));
  EXPECT_EQ(journal.complete_since(), journal.events().front().start);
}

TEST(Arrange, LeasesThatTheClockCannotTellApartAreAllShownInOrder) {
  const auto instant = [](std::string_view group) {
    Event event = lease(group, 5, 5);
    event.end += std::chrono::nanoseconds(1);
    return event;
  };
  EXPECT_EQ(pieces_of(trace_of({instant("a"), instant("b"), instant("c"), lease("d", 5, 9)})),
            (Pieces{"compute: a 5-5", "compute: b 5-5", "compute: c 5-5", "compute: d 5-9"}));
}

TEST(Arrange, NestedAndOverlappingLeasesGiveWayToTheLatest) {
  const Trace trace =
      trace_of({stall(2, 3), lease("inner", 3, 5), lease("outer", 0, 8), lease("next", 7, 9)});
  EXPECT_EQ(pieces_of(trace), (Pieces{"compute: outer 0-2", "compute: inner 3-5",
                                      "compute: ...outer 5-7", "compute: next 7-9"}));
  ASSERT_EQ(trace.stalls.size(), 1);
  EXPECT_EQ(in_ms(trace.stalls[0].start), 2);
}

TEST(Arrange, TheHostGetsAsManyTracksAsItDidThingsAtOnce) {
  const Trace trace =
      trace_of({work(Activity::read, "", "a", 0, 4), work(Activity::read, "", "b", 1, 6),
                work(Activity::convert, "", "c", 4, 5)});
  EXPECT_EQ(pieces_of(trace), (Pieces{"thread 1: a 0-4", "thread 2: b 1-6", "thread 1: c 4-5"}));
}

TEST(Arrange, CountersStayTrueWhenOldChangesAreDropped) {
  Journal journal(2 * kib);
  for (int i = 1; i <= 100; ++i) {
    journal.add({.kind = Event::Kind::change,
                 .device = "gpu:0",
                 .name = "reserved",
                 .end = at(i),
                 .bytes = 10});
  }
  const Trace trace = arrange(
      journal, {{{"gpu:0", "budget", ""}, 7}, {{"gpu:0", "reserved", ""}, 1000}}, at(0), at(100));
  EXPECT_EQ(in_ms(trace.start), journal.dropped());
  ASSERT_EQ(trace.counters.size(), 2);
  EXPECT_EQ(trace.counters[0].samples.at(0).bytes, 7);
  EXPECT_EQ(trace.counters[1].samples.size(), journal.events().size() + 1);
  for (const auto& [time, bytes] : trace.counters[1].samples) EXPECT_EQ(bytes, 10 * in_ms(time));
}

TEST(Blame, FallsOnWhatWentOnDuringTheStall) {
  const auto copy = [](int start, int end) {
    return work(Activity::copy, "transfer 1", "", start, end);
  };
  const auto on_host = [](Activity activity, int start, int end) {
    return work(activity, "", "", start, end);
  };
  const Event wait = stall(100, 200);
  EXPECT_EQ(blame(wait, {on_host(Activity::read, 0, 300), copy(90, 195)}), StallCause::link);
  EXPECT_EQ(blame(wait, {on_host(Activity::read, 0, 190), copy(140, 200)}), StallCause::disk);
  EXPECT_EQ(blame(wait, {on_host(Activity::read, 100, 120), on_host(Activity::convert, 120, 190),
                         copy(190, 200)}),
            StallCause::conversion);
  Event elsewhere = copy(100, 200);
  elsewhere.device = "gpu:1";
  EXPECT_EQ(blame(wait, {copy(0, 100), elsewhere, copy(195, 200)}), StallCause::queue);
}

/// A slow first pass, and then three in which each of two groups stalls, computes and idles.
Verdict verdict_on(int stalled, int computing, int idle, StallCause cause = StallCause::link) {
  std::vector<Event> events{stall(0, 980, StallCause::disk), lease("a", 980, 990),
                            lease("b", 990, 1000)};
  for (int step = 0, now = 1000; step < 6; ++step) {
    now += idle;
    events.push_back(
        work(Activity::copy, "transfer 1", "", now, now + stalled + computing, 40 * mib));
    events.push_back(stall(now, now + stalled, cause));
    events.push_back(lease(step % 2 == 0 ? "a" : "b", now + stalled, now + stalled + computing));
    now += stalled + computing;
  }
  return judge(trace_of(events)).at(0);
}

TEST(Verdict, LeavesOutTheFirstPassAndSaysHowMuchMemoryWouldHideTheLink) {
  const Verdict verdict = verdict_on(30, 10, 0);
  EXPECT_EQ(verdict.bound_by, Bottleneck::link);
  EXPECT_EQ(in_ms(verdict.start), 1000);
  EXPECT_EQ(in_ms(verdict.stalled_by[0]), 180);
  EXPECT_EQ(verdict.summary,
            "gpu:0 is bound by the link. In 240 ms it computed for 25%, waited for weights for 75% "
            "and was idle for 0%. The link moved 240.0 MiB in 100% of that time, at 1.05 GB/s.");
  // Of the 80 MiB of a pass, a quarter moves while the kernels run.
  EXPECT_THAT(verdict.advice.at(0), HasSubstr("budget by about 60.0 MiB"));
}

TEST(Verdict, AdvisesMoreHostWeightsOnlyIfThoseAreShort) {
  Trace trace = trace_of({stall(0, 50, StallCause::disk), lease("a", 50, 60),
                          work(Activity::read, "", "a", 0, 45, 8 * mib),
                          work(Activity::copy, "transfer 1", "a", 45, 50, 4 * mib)});
  const auto advice_with = [&](std::uint64_t used, std::uint64_t budget) {
    trace.counters = {{"host", "weights", "", {{{}, used}}},
                      {"host", "weights budget", "", {{{}, budget}}}};
    return judge(trace).at(0).advice.at(1);
  };
  EXPECT_THAT(advice_with(62 * mib, 64 * mib), HasSubstr("Raise host.weights"));
  EXPECT_THAT(advice_with(58 * mib, 64 * mib), HasSubstr("device's budget"));  // 4 MiB, narrowed
  EXPECT_THAT(advice_with(0, 64 * mib), HasSubstr("Raise the device's budget"));
}

TEST(Verdict, NamesWhatTookTheTime) {
  EXPECT_EQ(verdict_on(1, 39, 0).bound_by, Bottleneck::compute);
  EXPECT_EQ(verdict_on(5, 10, 25).bound_by, Bottleneck::application);
  EXPECT_EQ(verdict_on(9, 9, 0, StallCause::disk).bound_by, Bottleneck::disk);
  EXPECT_EQ(verdict_on(9, 9, 0, StallCause::conversion).bound_by, Bottleneck::conversion);
  EXPECT_EQ(verdict_on(9, 9, 0, StallCause::no_room).bound_by, Bottleneck::memory);
  EXPECT_EQ(verdict_on(9, 9, 0, StallCause::unforeseen).bound_by, Bottleneck::order);
  EXPECT_EQ(verdict_on(9, 9, 0, StallCause::queue).bound_by, Bottleneck::queue);
}

TEST(Verdict, AStallBesideAnotherStreamsKernelsCostsNothing) {
  const auto verdicts = judge(trace_of(
      {stall(0, 50), lease("a", 50, 60), work(Activity::compute, "stream 2", "b", 0, 49)}));
  EXPECT_EQ(in_ms(verdicts.at(0).stalled), 1);
  EXPECT_EQ(verdicts.at(0).bound_by, Bottleneck::compute);
}

Event on_second(Event event) {
  event.device = "gpu:1";
  return event;
}

/// Two stages take turns for three passes, after a first in which the second is slow to load.
std::vector<Verdict> verdicts_on_stages(int first, int handover, int stalled, int second,
                                        std::string_view second_model = "m") {
  std::vector<Event> events;
  for (int pass = 0, now = 0; pass < 4; ++pass) {
    const auto take = [&](int time, Event event) {
      event.start = at(now);
      event.end = at(now += time);
      if (time > 0) events.push_back(event);
    };
    Event copy = work(Activity::copy, "transfer 1", "", 0, 0, mib);
    copy.model = {};
    Event last = on_second(lease("b", 0, 0));
    last.model = second_model;
    take(first, lease("a", 0, 0));
    take(handover, copy);
    take(pass == 0 ? 5000 : stalled,
         on_second(stall(0, 0, pass == 0 ? StallCause::disk : StallCause::link)));
    take(second, last);
  }
  return judge(trace_of(events));
}

TEST(Verdict, AStageThatWaitsForAnotherIsBoundByWhatBindsThat) {
  const auto in_turn = verdicts_on_stages(30, 0, 0, 70);
  EXPECT_EQ(in_ms(in_turn.at(0).start), 5100);
  EXPECT_EQ(in_turn.at(0).bound_by, Bottleneck::compute);
  EXPECT_THAT(in_turn.at(0).summary, HasSubstr("gpu:0 is bound by compute on another device."));
  EXPECT_THAT(in_turn.at(1).summary, HasSubstr("gpu:1 is bound by compute."));
  for (const Verdict& verdict : in_turn) {
    EXPECT_THAT(verdict.advice.at(0), HasSubstr("more micro-batches"));
  }

  const Verdict starved = verdicts_on_stages(5, 0, 90, 5).at(0);
  EXPECT_EQ(starved.bound_by, Bottleneck::link);
  EXPECT_THAT(starved.advice.at(0), HasSubstr("Speed up gpu:1"));
  EXPECT_EQ(verdicts_on_stages(30, 0, 0, 70, "unrelated").at(0).bound_by, Bottleneck::application);
}

TEST(Verdict, StagesThatWaitForActivationsAreBoundByTheLink) {
  const auto verdicts = verdicts_on_stages(10, 80, 0, 10);
  ASSERT_EQ(verdicts.size(), 2U);
  for (const Verdict& verdict : verdicts) {
    EXPECT_EQ(verdict.bound_by, Bottleneck::link);
    EXPECT_THAT(verdict.advice.at(0), HasSubstr("activations"));
  }
}

TEST(Verdict, IsCautiousAboutOnePassAndSilentAboutNone) {
  EXPECT_THAT(judge(trace_of({stall(0, 50), lease("a", 50, 60)})).at(0).advice.at(0),
              HasSubstr("Trace more passes"));
  EXPECT_TRUE(judge(trace_of({work(Activity::copy, "transfer 1", "", 0, 9, 1)})).empty());
  EXPECT_TRUE(judge({}).empty());
}

}  // namespace
}  // namespace hoist::trace
