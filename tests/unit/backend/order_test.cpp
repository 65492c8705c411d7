// The validation layer's decisions, without a device.
#include "backend/validation/order.hpp"

#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "backend/validation/ledger.hpp"

namespace hoist::backend::validation {
namespace {

std::bitset<256> bytes_in(const Span& span) {
  std::bitset<256> bytes;
  for (std::uint64_t i = 0; i < span.count * span.bytes; ++i) {
    bytes.set(span.first + i / span.bytes * span.pitch + i % span.bytes);
  }
  return bytes;
}

TEST(Spans, OverlapExactlyIfTheyShareAByte) {
  std::minstd_rand random(1);
  const auto any = [&] { return Span{random() % 40, random() % 7, random() % 6, random() % 20}; };
  for (int trial = 0; trial < 20000; ++trial) {
    const Span one = any();
    const Span other = any();
    ASSERT_EQ(overlap(one, other), (bytes_in(one) & bytes_in(other)).any()) << trial;
  }
}

class Ordering : public testing::Test {
 protected:
  Ordering() {
    for (const Id stream : {1, 2, 3}) order.open(stream);
  }

  void queue(Id stream, const char* name) { order.queue(stream, {name, "", {Use{}}}); }
  /// The names of all work that the stream has not waited for.
  [[nodiscard]] std::string beside(Id stream) const {
    std::string names;
    std::ignore = order.find_concurrent(stream, [&](const Work& work, const Use&) {
      names += work.name;
      return false;
    });
    return names;
  }

  Order order;
};

TEST_F(Ordering, AFollowerIsBehindWhatWasMarkedAndWhatThatFollowed) {
  queue(1, "a");
  order.mark(1, 10);
  queue(1, "b");
  order.follow(2, 1, 10);
  queue(2, "c");
  order.mark(2, 5);
  EXPECT_EQ(beside(3), "abc");
  order.follow(3, 2, 5);
  EXPECT_EQ(beside(3), "b");
  EXPECT_EQ(beside(1), "c");
  EXPECT_EQ(beside(the_host), "abc");
  order.reach(2, 4);
  EXPECT_EQ(beside(the_host), "abc");
  order.reach(2, 5);
  EXPECT_EQ(beside(the_host), "b");
}

TEST_F(Ordering, ATickMayBeSeenReachedBeforeItsMarkIsNoted) {
  queue(1, "a");
  order.reach(1, 7);
  order.mark(1, 7);
  EXPECT_EQ(order.size(), 0);
}

TEST_F(Ordering, HoldsOnlySoMuchOfAStreamThatNobodyWaitsFor) {
  for (std::uint64_t tick = 1; tick <= 3 * Order::most_pending; ++tick) {
    queue(1, "a");
    order.mark(1, tick);
  }
  EXPECT_EQ(order.size(), 2 * Order::most_pending);
  order.close(1);
  EXPECT_EQ(order.size(), 0);
}

TEST(Ledgers, RememberOnlyTheLatestReleases) {
  Ledger<std::size_t, int> ledger;
  for (std::size_t key = 0; key <= ledger.most_remembered; ++key) {
    ledger.add(key, 0);
    ledger.release(key, "call " + std::to_string(key));
  }
  EXPECT_EQ(ledger.fate_of(0), "it was released long ago, or never made");
  EXPECT_EQ(ledger.fate_of(1), "it was released by call 1");
}

}  // namespace
}  // namespace hoist::backend::validation
