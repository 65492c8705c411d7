// Following and cancelling the long jobs.
#include <algorithm>
#include <stdexcept>
#include <thread>

#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

/// Notes the reports of a job that must end with `total`.
class Follower {
 public:
  [[nodiscard]] OnProgress callback() {
    return [this, caller = std::this_thread::get_id()](const Progress& progress) {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      reports_.push_back(progress);
      return true;
    };
  }
  void expect_rise_to(std::uint64_t total) const {
    ASSERT_FALSE(reports_.empty());
    EXPECT_TRUE(std::ranges::is_sorted(reports_, {}, &Progress::done_bytes));
    EXPECT_EQ(std::ranges::count(reports_, total, &Progress::total_bytes), reports_.size());
    EXPECT_EQ(reports_.back().done_bytes, total);
  }

 private:
  std::vector<Progress> reports_;
};

bool cancel_at_once(const Progress&) { return false; }

TEST(Progress, ALoadThatIsFollowedReturnsWhenItsWeightsHaveArrived) {
  const LayeredModel file(4, 64 * kib);
  for (const char* id : {"cpu", "sim"}) {
    const Runtime runtime = make_runtime({"backends.sim.bandwidth=20MB/s"});
    const Device device = runtime.device(id);
    Follower follower;
    const Model model = runtime.load(file.open(), device, {.on_progress = follower.callback()});
    follower.expect_rise_to(256 * kib);
    runtime.queue(device).pause();
    file.run(model, device.stream());
  }
}

TEST(Progress, ACancelledLoadStopsMovingAndLeavesNothingBehind) {
  const LayeredModel file(2, mib);
  const Runtime runtime = make_runtime({"backends.sim.bandwidth=100KB/s", "transfers.chunk=4KiB"});
  const Device device = runtime.device("sim");
  const auto until_it_moves = [&](const Progress&) {
    return runtime.metrics().devices.at(0).bytes_copied == 0;
  };
  EXPECT_TRUE(throws(ErrorCode::cancelled, {"loading was cancelled"}, [&] {
    std::ignore = runtime.load(file.open(), device, {.on_progress = until_it_moves});
  }));
  const Metrics after = runtime.metrics();
  EXPECT_TRUE(after.models.empty());
  EXPECT_EQ(after.devices.at(0).memory.reserved_bytes, 0);
  EXPECT_LT(after.devices.at(0).bytes_copied, mib);
}

TEST(Progress, ACancelledPreparationUnloadsOnlyWhatIsIncompleteAndAllStillRuns) {
  const LayeredModel file(4, 64 * kib);
  const Runtime runtime = make_runtime();
  const Device device = runtime.device("sim");
  const Model complete = runtime.load(file.open(), device);
  const Model absent = runtime.load(file.open(), device);
  runtime.prepare({complete, absent}).wait();
  absent.unload();

  runtime.queue(device).pause();
  int reports = 0;
  const auto give_up_later = [&](const Progress& progress) {
    EXPECT_EQ(progress.share(), 0.5);
    if (++reports == 2) throw std::out_of_range("the application's own");
    return true;
  };
  EXPECT_THROW(runtime.prepare({complete, absent}, {.on_progress = give_up_later}),
               std::out_of_range);
  EXPECT_EQ(complete.stats().resident_bytes, 256 * kib);
  EXPECT_EQ(absent.stats().reserved_bytes, 0);
  runtime.queue(device).resume();
  file.run(absent, device.stream());
}

TEST(Progress, ALoadThatIsFollowedReportsItsFailure) {
  const LayeredModel file(4, 64 * kib);
  const Runtime runtime = make_runtime();
  const Checkpoint checkpoint = file.open();
  std::filesystem::resize_file(file.path(), 100 * kib);
  Follower follower;
  EXPECT_TRUE(throws(ErrorCode::io, {"model.safetensors"}, [&] {
    std::ignore =
        runtime.load(checkpoint, runtime.device("sim"), {.on_progress = follower.callback()});
  }));
  EXPECT_EQ(runtime.device("sim").memory().reserved_bytes, 0);
}

TEST(Progress, ALeaseCanBeCancelledWhileItWaitsForALoadOrForRoom) {
  const LayeredModel file(2, 64 * kib);
  const Runtime runtime = make_runtime();
  const Device device = runtime.device("sim");
  const Stream stream = device.stream();
  const Model model = runtime.load(file.open(), device, {.memory = 64 * kib, .prefetch = false});
  const auto is_cancelled = [&] {
    return throws(ErrorCode::cancelled, {"the lease was cancelled"}, [&] {
      std::ignore =
          model.lease("h.1", stream, [&](const Progress&) { return model.stats().name.empty(); });
    });
  };
  runtime.queue(device).pause();
  EXPECT_TRUE(is_cancelled());
  runtime.queue(device).resume();
  {
    const Lease in_the_way = model.lease("h.0", stream);
    EXPECT_TRUE(std::async(std::launch::async, is_cancelled).get());
  }
  file.run(model, stream);
}

TEST(Progress, ReadingACheckpointCanBeFollowedAndCancelled) {
  const TempDir folder;
  write_safetensors(folder.path() / "m.safetensors", {{"w", "U8", {17 * mib}, Bytes(17 * mib)}});
  const Checkpoint checkpoint = Checkpoint::open(folder.path() / "m.safetensors");
  Follower follower;
  EXPECT_EQ(checkpoint.load(2, follower.callback()).tensors().size(), 1);
  follower.expect_rise_to(17 * mib);
  const auto until_begun = [](const Progress& progress) { return progress.done_bytes == 0; };
  for (const OnProgress& cancel : std::vector<OnProgress>{cancel_at_once, until_begun}) {
    EXPECT_TRUE(throws(ErrorCode::cancelled, {"reading was cancelled"},
                       [&] { std::ignore = checkpoint.load(2, cancel); }));
  }
}

}  // namespace
}  // namespace hoist::testing_support
