#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "passes.hpp"
#include "residency/plan/ring.hpp"

namespace hoist::residency {
namespace {

using passes::pass_of;
using passes::Sizes;

/// Runs passes a second at a time, with a link of a byte a second, an owner for each byte of the
/// ring, and dice for the unsure steps. Times must be whole and above 0.
class Clockwork {
 public:
  Clockwork(const Pass& pass, const Sizes& resident, std::uint64_t ring_bytes)
      : pass_(pass), resident_(resident), placement_(ring_bytes, 1), owners_(ring_bytes, none) {}

  double mean_of(std::size_t rounds) {
    std::mt19937 random(5);
    bool is_barred = false;
    std::size_t warm = 0;
    for (std::size_t i = 0; i < (rounds + 2) * pass_.steps.size(); ++i) {
      const Pass::Step& step = pass_.steps[i % pass_.steps.size()];
      if (std::bernoulli_distribution(step.probability)(random)) {
        uses_.push_back(
            {&step, step.is_sure() ? std::exchange(is_barred, false) : stretch(step.group) > 0});
      }
      if (!step.is_sure() && stretch(step.group) > 0) is_barred = true;
      if (i + 1 == 2 * pass_.steps.size()) warm = uses_.size();
    }
    run_until(warm);
    const long start = now_;
    run_until(uses_.size());
    return static_cast<double>(now_ - start) / static_cast<double>(rounds);
  }

 private:
  static constexpr std::size_t none = SIZE_MAX;
  struct Use {
    const Pass::Step* step;
    bool waits_for_lease;
    long ready_at = -1;
  };
  struct Tenant {
    std::size_t group;
    std::size_t last_use;
    long arrival;
  };

  [[nodiscard]] std::uint64_t stretch(std::size_t group) const {
    return pass_.groups[group].bytes - resident_[group];
  }

  void run_until(std::size_t end) {
    for (; running_ < end; ++now_) {
      while (fetched_ < uses_.size() && fetch(uses_[fetched_])) ++fetched_;
      const Use& use = uses_[running_];
      const bool is_ready =
          stretch(use.step->group) == 0 || (use.ready_at >= 0 && use.ready_at <= now_);
      if (is_ready && ++worked_ == static_cast<long>(use.step->compute_seconds)) {
        worked_ = 0;
        ++running_;
      }
    }
  }

  bool fetch(Use& use) {
    const std::size_t group = use.step->group;
    const std::uint64_t bytes = stretch(group);
    if (use.waits_for_lease && fetched_ > running_) return false;
    if (bytes == 0) return true;
    for (const std::size_t owner : owners_) {
      if (owner == none || tenants_[owner].group != group || !use.step->is_sure()) continue;
      if (std::cmp_less(std::ranges::count(owners_, owner), bytes)) continue;
      tenants_[owner].last_use = fetched_;
      use.ready_at = tenants_[owner].arrival;
      return true;
    }
    const auto offset = placement_.next(bytes);
    if (link_free_ > now_ || ((!offset || !pass_.overlaps) && fetched_ > running_)) return false;
    if (offset) {
      const auto room = std::span(owners_).subspan(*offset, bytes);
      const auto is_needed = [&](std::size_t t) {
        return t != none && tenants_[t].last_use >= running_;
      };
      if (std::ranges::any_of(room, is_needed)) return false;
      std::ranges::fill(room, tenants_.size());
      placement_.place(*offset, bytes, 0);
    }
    use.ready_at = link_free_ = now_ + static_cast<long>(bytes);
    tenants_.push_back({group, fetched_, link_free_});
    return true;
  }

  const Pass& pass_;
  const Sizes& resident_;
  Ring<int> placement_;
  std::vector<std::size_t> owners_;
  std::vector<Tenant> tenants_;
  std::vector<Use> uses_;
  std::size_t running_ = 0;
  std::size_t fetched_ = 0;
  long now_ = 0;
  long worked_ = 0;
  long link_free_ = 0;
};

TEST(Simulation, GivesTheTimesThatSimplePoliciesHaveOnPaper) {
  const Pass pass = pass_of(Sizes(64, 100), 3200);
  Sizes resident(64);
  EXPECT_DOUBLE_EQ(simulate(pass, resident, 100), 6400 + 3200);  // load, then compute
  EXPECT_NEAR(simulate(pass, resident, 200), 6400, 1e-9);        // the link never rests
  std::fill_n(resident.begin(), 31, 100);
  EXPECT_DOUBLE_EQ(simulate(pass, resident, 0), 3300 + 3200);
  EXPECT_DOUBLE_EQ(simulate(pass, Sizes(64, 25), 150), 64 * 75);
}

TEST(Simulation, AgreesWithAClockOnPartsRepeatsAndSmallRings) {
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    Sizes sizes(6 + random() % 10);
    for (std::uint64_t& size : sizes) size = 1 + random() % 12;
    Pass pass = pass_of(sizes, 0);
    pass.overlaps = round % 8 != 0;
    for (auto again = random() % 3; again > 0; --again)
      pass.steps.push_back({random() % sizes.size()});
    for (Pass::Step& step : pass.steps)
      step.compute_seconds = static_cast<double>(1 + random() % 8);
    Sizes resident = sizes;
    for (std::uint64_t& bytes : resident) bytes = random() % 2 == 0 ? 0 : random() % (bytes + 1);
    const std::uint64_t ring = random() % 30;

    const double expected = Clockwork(pass, resident, ring).mean_of(24);
    ASSERT_NEAR(simulate(pass, resident, ring), expected, 0.04 * expected) << round;
  }
}

TEST(Simulation, AgreesWithDiceOnExperts) {
  std::mt19937 random(3);
  for (int round = 0; round < 8; ++round) {
    Pass pass = pass_of(Sizes(30, 6), 120);
    Sizes resident;
    for (Pass::Step& step : pass.steps) {
      if (step.group % 6 >= 2) step.probability = 0.3;
      resident.push_back(random() % 2 == 0 ? 0 : 6);
    }
    const double expected = Clockwork(pass, resident, 12).mean_of(300);
    ASSERT_NEAR(simulate(pass, resident, 12), expected, 0.05 * expected) << round;
  }
}

TEST(Ring, RemembersWhatIsLeftOfAnOverwrittenTenant) {
  Ring<char> ring(100, 10);
  ring.place(0, 95, 'a');
  EXPECT_EQ(ring.next(25), 0);
  ring.place(0, 25, 'b');
  EXPECT_EQ(ring.next(70), 30);
  EXPECT_EQ(ring.next(101), std::nullopt);
  ring.place(50, 10, 'c');
  std::string found;
  ring.for_each_in(20, 60, [&](char tenant) { found += tenant; });
  EXPECT_EQ(found, "baca");
}

TEST(Ring, SearchesPastTenantsThatStay) {
  Ring<char> ring(100, 10);
  ring.place(40, 15, 'h');
  ring.place(0, 20, 'x');
  const auto stays = [](char tenant) { return tenant == 'h'; };
  EXPECT_EQ(ring.search(20, stays), 20);
  EXPECT_EQ(ring.search(40, stays), 60);
  EXPECT_EQ(ring.search(41, stays), std::nullopt);
}

TEST(Ring, OfALongAndAShortStretchHoldsTheLongBesideAnyShort) {
  Ring<int> ring(125, 5);
  ring.place(0, 75, 0);
  for (const std::uint64_t offset : {75, 0, 75, 0}) {
    ASSERT_EQ(ring.next(50), offset);
    ring.place(offset, 50, 1);
    EXPECT_EQ(ring.next(75), offset == 0 ? 50 : 0);
  }
}

TEST(Ring, OfTwoLongestStretchesNeverOverwritesTheNewest) {
  std::mt19937 random(4);
  Ring<int> ring(96 + 90, 8);
  ring.place(0, 90, 0);
  for (int tenant = 1; tenant < 2000; ++tenant) {
    const std::uint64_t bytes = 1 + random() % 90;
    const std::uint64_t offset = *ring.next(bytes);
    ASSERT_EQ(offset % 8, 0);
    ASSERT_LE(offset + bytes, 96 + 90);
    ring.for_each_in(offset, bytes, [&](int old) { ASSERT_LT(old, tenant - 1); });
    ring.place(offset, bytes, tenant);
  }
}

}  // namespace
}  // namespace hoist::residency
