// The SDK's timeline, over events that the test passes and fails by hand.
#include "hoist/plugin/event_timeline.hpp"

#include <gtest/gtest.h>

#include <future>
#include <optional>

namespace hoist::plugin {
namespace {

using namespace std::chrono_literals;

struct Card {
  std::atomic<int> recorded = 0;
  std::atomic<int> finished = 0;  // of those recorded
  std::atomic<bool> lost = false;
  std::atomic<int> made = 0;
  std::atomic<int> resets = 0;
  std::atomic<int> alive = 0;
  std::atomic<int> queries = 0;

  void finish() { finished = recorded.load(); }
};

struct HandEvent final : Event {
  explicit HandEvent(Card& owner) : card(owner) { ++card.made, ++card.alive; }
  ~HandEvent() override { --card.alive; }

  bool passed() override {
    ++card.queries;
    if (card.lost) throw Error(HOIST_DEVICE_LOST, "the card fell out");
    return position <= card.finished;
  }
  void reset() override {
    EXPECT_LE(position, card.finished);
    position = 0;
    ++card.resets;
  }

  Card& card;
  int position = 0;
};

struct HandStream final : EventTimeline {
  explicit HandStream(Card& owner) : card(owner) {}

  std::unique_ptr<Event> create_event() override { return std::make_unique<HandEvent>(card); }
  void record(Event& event) override {
    EXPECT_EQ(std::exchange(static_cast<HandEvent&>(event).position, ++card.recorded), 0);
  }
  void await(Event& /*event*/) override { ++awaited; }

  [[nodiscard]] hoist_native native() const noexcept override { return {}; }
  void copy_to_device(hoist_place, const void*, std::uint64_t) override {}
  void copy_to_host(void*, hoist_place, std::uint64_t) override {}
  void copy_on_device(hoist_place, hoist_place, std::uint64_t) override {}

  Card& card;
  int awaited = 0;
};

template <class Body>
hoist_status status_of(const Body& body) {
  hoist_message message;
  return guard(&message, body);
}

class Timeline : public testing::Test {
 protected:
  Card first;
  Card second;
  std::optional<HandStream> leader{first};
  std::optional<HandStream> follower{second};
};

TEST_F(Timeline, AWaitTimesOutWithTheLatestTickReached) {
  for (int count = 0; count < 3; ++count) leader->mark();
  first.finished = 2;
  EXPECT_EQ(leader->wait(1, 0s), 2);
  EXPECT_EQ(leader->wait(3, 1ms), 2);
  EXPECT_EQ(leader->wait(UINT64_MAX, 0s), 2);
}

TEST_F(Timeline, AWaitHoldsUpNoOtherCall) {
  const std::uint64_t tick = leader->mark();
  auto waiter = std::async(std::launch::async, [&] { return leader->wait(tick, 1h); });
  while (first.queries == 0) std::this_thread::yield();
  follower->follow(*leader, leader->mark());
  EXPECT_EQ(leader->wait(tick, 0s), 0);
  first.finish();
  EXPECT_GE(waiter.get(), tick);
}

TEST_F(Timeline, EventsStayFewIfNobodyWaitsOrMarksTheFollower) {
  for (int count = 0; count < 1000; ++count) {
    follower->follow(*leader, leader->mark());
    first.finish();
    second.finish();
  }
  EXPECT_LE(first.made, 65);
  EXPECT_LE(second.made, 2);
  EXPECT_EQ(first.made + first.resets, 1000);
}

TEST_F(Timeline, AnEventIsReusedOnlyAfterItsFollowerHasPassed) {
  follower->follow(*leader, leader->mark());
  const std::uint64_t tick = follower->mark();
  first.finish();
  leader->mark();
  EXPECT_EQ(first.resets, 0);
  second.finish();
  EXPECT_EQ(follower->wait(tick, 0s), tick);
  leader->mark();
  EXPECT_EQ(first.resets, 1);
}

TEST_F(Timeline, AFollowerKeepsTheEventOfALeaderThatIsGone) {
  const std::uint64_t led = leader->mark();
  follower->follow(*leader, led);
  first.finish();
  leader->wait(led, 0s);
  leader.reset();
  EXPECT_EQ(first.alive, 1);
  const std::uint64_t tick = follower->mark();
  second.finish();
  EXPECT_EQ(follower->wait(tick, 0s), tick);
  EXPECT_EQ(first.alive, 0);
}

TEST_F(Timeline, FollowingNeedsAMarkedTickAndSkipsOneThatIsReached) {
  EXPECT_EQ(status_of([&] { follower->follow(*leader, 1); }), HOIST_INVALID_ARGUMENT);
  const std::uint64_t tick = leader->mark();
  first.finish();
  leader->wait(tick, 0s);
  follower->follow(*leader, tick);
  EXPECT_EQ(follower->awaited, 0);
}

TEST_F(Timeline, FailureIsStickyButSparesWhatWasReached) {
  leader->mark();
  first.finish();
  leader->mark();
  first.lost = true;
  EXPECT_EQ(status_of([&] { leader->wait(2, 1h); }), HOIST_DEVICE_LOST);
  first.lost = false;
  first.finish();
  EXPECT_EQ(status_of([&] { leader->wait(2, 1h); }), HOIST_DEVICE_LOST);
  EXPECT_EQ(status_of([&] { leader->mark(); }), HOIST_DEVICE_LOST);
  EXPECT_EQ(leader->wait(1, 1h), 1);
  EXPECT_EQ(status_of([&] { follower->follow(*leader, 2); }), HOIST_DEVICE_LOST);
  EXPECT_EQ(status_of([&] { follower->mark(); }), HOIST_DEVICE_LOST);
}

TEST_F(Timeline, FailurePassesAlongFollowersOnceTheyHaveStopped) {
  Card third;
  HandStream last(third);
  follower->follow(*leader, leader->mark());
  last.follow(*follower, follower->mark());
  const std::uint64_t tick = last.mark();
  first.lost = true;
  second.finish();
  EXPECT_EQ(last.wait(tick, 0s), 0) << "its card is still running";
  third.finish();
  EXPECT_EQ(status_of([&] { last.wait(tick, 0s); }), HOIST_DEVICE_LOST);
}

TEST_F(Timeline, AFollowerThatIsHeldForEverFailsAllTheSame) {
  follower->follow(*leader, leader->mark());
  const std::uint64_t tick = follower->mark();
  first.lost = true;
  EXPECT_EQ(status_of([&] { follower->wait(tick, 1h); }), HOIST_DEVICE_LOST);
}

}  // namespace
}  // namespace hoist::plugin
