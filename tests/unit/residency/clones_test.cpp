// Clones of a model, each with its own patches.
#include "clones.hpp"

namespace hoist::testing_support {
namespace {

constexpr const char* quiet = "logging.level=error";

TEST_F(Clones, PatchedWeightsAreTheSameWithNoneHalfAndAllResident) {
  for (const char* stored : {"F32", "BF16", "F8_E4M3"}) {
    for (const char* lacks : {"backends.sim.poison=true", "backends.sim.low_rank=false",
                              "backends.sim.decode=false", "host.weights=0"}) {
      start(stored, {quiet, lacks, "backends.sim.jitter=10us", "transfers.chunk=4KiB"});
      const Patch patch{adapter(1), 0.5F};
      for (const std::uint64_t matrices : {3, 9, 32}) {
        SCOPED_TRACE(testing::Message() << stored << " " << lacks << " " << matrices);
        const Model base = load(matrices * matrix);
        const Model clone = base.with_patches({patch});
        pass(clone, 0.5F, 1);
        pass(base);
        pass(clone, 0.5F, 1);
      }
    }
  }
}

TEST_F(Clones, SwitchingAHundredTimesMovesOnlyWhatIsPatchedAndLeavesTheBaseAsItWas) {
  start("F32", {quiet});
  const Model base = load();
  const Model one = base.with_patches({{adapter(1)}});
  const Model both = one.with_patches({{adapter(2), 2.0F}, {adapter(2), -0.5F}});
  pass(base);
  for (int turn = 0; turn < 100; ++turn) {
    EXPECT_EQ(pass(one, 1, 1).bytes_moved, 4 * matrix);
    EXPECT_EQ(pass(both, 1.5F, 2).bytes_moved, 4 * matrix);
  }
  EXPECT_EQ(pass(both, 1.5F, 2).bytes_moved, 0);
  EXPECT_EQ(pass(base).bytes_moved, 4 * matrix);
  EXPECT_EQ(sim->memory().peak_bytes, 16 * matrix);
  EXPECT_EQ(runtime->models().size(), 1);
  EXPECT_EQ(one.unmatched_keys().size(), 1);
  EXPECT_EQ(one.unmatched_keys().front(), "h.8.w");
}

TEST_F(Clones, TwoCanBeLeasedAtOnce) {
  for (const char* stored : {"F32", "BF16", "F8_E4M3"}) {
    start(stored, {quiet});
    const Model base = load(12 * matrix);
    const Model one = base.with_patches({{adapter(1)}});
    const Model two = base.with_patches({{adapter(2)}});
    for (std::size_t layer = 0; layer < 2 * depth; layer += 2) {
      const Lease outer = one.lease(layer % depth, sim->stream());
      const Lease inner = two.lease(layer % depth, sim->stream());
      expect(outer["w.weight"], patched(matrix_of(layer % depth), 1, 1));
      expect(inner["w.weight"], patched(matrix_of(layer % depth), 1, 2));
    }
    sim->stream().synchronize();
  }
}

TEST_F(Clones, OneThatStaysWholeIsNotEvictedForASecondCopy) {
  start("F32", {quiet, "devices.sim.memory=64KiB"});
  const Model base = runtime->load(*checkpoint, *sim, {.stays = true, .full = true});
  const Model clone = base.with_patches({{adapter(1)}});
  const Lease lease = base.lease(0, sim->stream());
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"h.0"},
                     [&] { std::ignore = clone.lease(0, sim->stream()); }));
  EXPECT_EQ(base.stats().resident_bytes, 16 * matrix);
}

TEST_F(Clones, TwoThatArePolledInTurnBothArrive) {
  start("F32", {quiet, "backends.sim.bandwidth=4MB/s"});
  const Model base = load();
  const Model clones[]{base.with_patches({{adapter(1)}}), base.with_patches({{adapter(2)}})};
  for (bool has_come[2]{}; !has_come[0] || !has_come[1];) {
    for (const int i : {0, 1}) {
      const std::optional<Lease> lease =
          has_come[i] ? std::nullopt : clones[i].try_lease(0, sim->stream());
      if (lease) expect((*lease)["w.weight"], patched(matrix_of(0), 1, static_cast<float>(i + 1)));
      has_come[i] |= lease.has_value();
    }
  }
  sim->stream().synchronize();
}

TEST_F(Clones, StreamingNeitherRepeatsTheMergeNorWidensWhatCrossesTheLink) {
  for (const auto& [stored, width] : {std::pair{"F32", 4}, {"BF16", 2}, {"F8_E4M3", 1}}) {
    start(stored, {quiet, "backends.sim.timing=false", "backends.sim.max_allocation=12KiB",
                   "transfers.chunk=4KiB"});
    const Model clone = load().with_patches({{adapter(1)}});
    sim->set_budget(7 * matrix);
    for (int warm_up = 0; warm_up < 3; ++warm_up) pass(clone, 1, 1);
    const ModelStats steady = pass(clone, 1, 1);
    EXPECT_EQ(steady.bytes_read, 0) << stored;
    EXPECT_GT(steady.bytes_moved, 0) << stored;
    EXPECT_LE(steady.bytes_moved, depth * (matrix + side * side * width + 4)) << stored;
  }
}

}  // namespace
}  // namespace hoist::testing_support
