// Several models on one device.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <optional>
#include <thread>

#include "support/layered_model.hpp"

namespace hoist::testing_support {
namespace {

constexpr std::size_t one_layer = 8 * kib;

std::uint64_t resident(const Model& model) { return model.stats().resident_bytes / one_layer; }

/// Models of 8 layers each, and budgets in layers.
class Models : public testing::Test {
 protected:
  void start(std::uint64_t layers, std::vector<std::string> settings = {}) {
    settings.push_back("devices.sim.memory=" + std::to_string(layers * one_layer));
    runtime = make_runtime(settings);
    sim = runtime->device("sim");
  }
  [[nodiscard]] Model load(std::size_t file, const ModelOptions& options = {}) const {
    return runtime->load(files[file].open(), *sim, options);
  }
  void run(std::size_t file, const Model& model, int passes = 1) const {
    files[file].run(model, sim->stream(), passes);
  }

  const LayeredModel files[4]{
      {8, one_layer, 0}, {8, one_layer, 1}, {8, one_layer, 2}, {8, one_layer, 3}};
  std::optional<Runtime> runtime;
  std::optional<Device> sim;
};

// 2 GiB is 8 layers.
TEST_F(Models, OnlyWhatIsMissingIsEvictedAndFromOneModel) {
  start(4 * 8 + 4);
  const std::vector<Model> four{load(0), load(1), load(2), load(3)};
  for (const std::size_t file : {2, 0, 1, 3}) run(file, four[file]);
  const Model fifth = runtime->load(LayeredModel(10, one_layer).open(), *sim);
  EXPECT_EQ(resident(fifth), 10);
  for (std::size_t file = 0; file < 4; ++file) EXPECT_EQ(resident(four[file]), file == 2 ? 2 : 8);
}

TEST_F(Models, PriorityComesBeforeRecency) {
  start(16);
  const Model old = load(0, {.priority = 200});
  const Model recent = load(1);
  run(1, recent);
  const Buffer activations = sim->allocate(3 * one_layer);
  EXPECT_EQ(resident(old), 8);
  EXPECT_EQ(resident(recent), 5);
  old.set_priority(0);
  EXPECT_EQ(sim->reclaim(2 * one_layer), 2 * one_layer);
  EXPECT_EQ(resident(old), 6);
}

TEST_F(Models, WhatIsLeasedOrStaysIsNeverEvicted) {
  start(16);
  const Model staying = load(0, {.stays = true});
  const Model leased = load(1);
  const Lease lease = leased.lease(5, sim->stream());
  EXPECT_EQ(sim->reclaim(16 * one_layer), 7 * one_layer);
  EXPECT_EQ(resident(staying), 8);
  files[1].check_on(sim->stream(), lease, 5);
  sim->stream().synchronize();
  staying.set_stays(false);
  EXPECT_EQ(sim->reclaim(16 * one_layer), 8 * one_layer);
}

TEST_F(Models, OneThatWasEvictedRunsAgainAndGrowsBack) {
  start(10);
  const Model first = load(0);
  run(0, first);
  std::optional<Model> second = load(1);
  EXPECT_EQ(resident(first), 2);
  for (int turn = 0; turn < 3; ++turn) {
    run(1, *second);
    run(0, first);
  }
  EXPECT_EQ(resident(*second), 8) << "models that alternate leave each other alone";
  second.reset();
  run(0, first, 2);
  EXPECT_EQ(resident(first), 8);
  const std::uint64_t moved = first.stats().bytes_moved;
  run(0, first, 2);
  EXPECT_EQ(first.stats().bytes_moved, moved);
}

TEST_F(Models, OneThatKeepsRunningTakesOverFromIdleOnesThatAreNoMoreImportant) {
  start(12, {"backends.sim.timing=false"});
  const Model busy = load(0);
  const Model idle = load(1, {.priority = 129});
  run(0, busy, 4);
  EXPECT_EQ(resident(idle), 8);
  idle.set_priority(128);
  run(0, busy, 2);
  EXPECT_EQ(resident(busy), 8);
  EXPECT_EQ(resident(idle), 4);
}

TEST_F(Models, APreparedSetSharesTheDeviceAndLeavesWorkingMemory) {
  start(20);
  const std::vector<Model> set{load(0), load(1)};
  const Model other = load(2);
  runtime->prepare(set, {.working_memory = 3 * one_layer}).wait();
  EXPECT_EQ(resident(set[0]) + resident(set[1]), 16);
  EXPECT_EQ(resident(other), 1);

  runtime->prepare(set, {.working_memory = 8 * one_layer}).wait();
  for (int turn = 0; turn < 3; ++turn) {
    run(0, set[0]);
    run(1, set[1]);
    EXPECT_LE(sim->memory().reserved_bytes, 12 * one_layer);
  }
  EXPECT_EQ(resident(set[0]), 8);
}

TEST_F(Models, ALoadThatCannotBeMetEvictsNothing) {
  start(12);
  const Model staying = load(0, {.stays = true});
  const Model other = load(1);
  const ModelStats before = other.stats();
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"all of \"vae\"", "64.0 KiB", "only 32.0 KiB"},
                     [&] { std::ignore = load(2, {.name = "vae", .full = true}); }));
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"2 models", "working memory"}, [&] {
    runtime->prepare({staying, other}, {.working_memory = 11 * one_layer});
  }));
  EXPECT_TRUE(
      throws(ErrorCode::budget_too_small, {}, [&] { runtime->prepare({other}, {.full = true}); }));
  EXPECT_TRUE(
      throws(ErrorCode::out_of_memory, {}, [&] { std::ignore = sim->allocate(5 * one_layer); }));
  EXPECT_EQ(other.stats().reserved_bytes, before.reserved_bytes);
  EXPECT_EQ(runtime->models().size(), 2);
  run(1, other);
}

TEST_F(Models, ALoadThatTheDriverRefusesGivesBackWhatItEvicted) {
  const TempDir folder;
  start(12, {"backends.sim.memory=" + std::to_string(12 * one_layer),
             "backends.sim.taken_file=" + (folder.path() / "taken").string()});
  const Model first = load(0);
  write_file(folder.path() / "taken", std::to_string(4 * one_layer));
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, {"sim:0"}, [&] {
    std::ignore = runtime->load(LayeredModel(10, one_layer).open(), *sim, {.full = true});
  }));
  EXPECT_EQ(resident(first), 8);
  EXPECT_EQ(sim->memory().reserved_bytes, 8 * one_layer);
  run(0, first);
}

TEST_F(Models, AnotherProcessTakesMemoryAndGivesItBack) {
  const TempDir folder;
  start(12, {"backends.sim.memory=" + std::to_string(12 * one_layer),
             "backends.sim.taken_file=" + (folder.path() / "taken").string()});
  const Model model = load(0);
  model.unload();
  write_file(folder.path() / "taken", std::to_string(7 * one_layer));
  run(0, model, 3);
  EXPECT_LE(model.stats().reserved_bytes, 5 * one_layer);
  EXPECT_GT(model.plan().streamed_bytes, 0);

  write_file(folder.path() / "taken", "0");
  run(0, model, 8);
  EXPECT_EQ(resident(model), 8);

  model.unload();
  write_file(folder.path() / "taken", std::to_string(12 * one_layer));
  EXPECT_TRUE(throws(ErrorCode::out_of_memory, {"\"h.0\""}, [&] { run(0, model); }));
}

TEST_F(Models, TheBudgetChangesWhileOneRuns) {
  start(8);
  const Model model = load(0);
  for (const std::uint64_t layers : {5, 1, 3, 8}) {
    const Lease lease = model.lease(7, sim->stream());
    sim->set_budget(std::max<std::uint64_t>(layers, 4) * one_layer);
    files[0].check_on(sim->stream(), lease, 7);
  }
  for (const std::uint64_t layers : {5, 1, 3, 8}) {
    sim->set_budget(layers * one_layer);
    run(0, model, 2);
    EXPECT_EQ(sim->memory().reserved_bytes, layers * one_layer);
  }
  EXPECT_EQ(resident(model), 8);
}

TEST_F(Models, ReclaimedBytesReturnToTheDriver) {
  start(8, {"backends.sim.memory=" + std::to_string(8 * one_layer)});
  const Model model = load(0);
  run(0, model);
  EXPECT_EQ(sim->memory().free_bytes, 0);
  EXPECT_EQ(sim->reclaim(3 * one_layer), 3 * one_layer);
  EXPECT_EQ(sim->memory().free_bytes, 3 * one_layer);
  run(0, model);
  EXPECT_EQ(sim->memory().reserved_bytes, 5 * one_layer) << "the next pass leaves them alone";
  sim->empty_cache();  // the driver holds back what the new plan has freed
  EXPECT_EQ(sim->memory().free_bytes, 3 * one_layer);
}

TEST_F(Models, AFunctionOnAStreamDoesNotWaitForWeightsThatWaitForIt) {
  start(8);
  std::optional<Model> model = load(0);
  run(0, *model);
  std::uint64_t reclaimed = 1;
  sim->stream().run([&] {
    model.reset();
    reclaimed = sim->reclaim(one_layer);
  });
  sim->stream().synchronize();
  EXPECT_EQ(reclaimed, 0);
  EXPECT_NO_THROW(std::ignore = sim->allocate(8 * one_layer));
}

TEST_F(Models, WeightsStopTakingBackWhatEachPassNeeds) {
  start(8);
  const Model model = load(0);
  int evictions = 0;
  for (int pass = 0; pass < 32; ++pass) {
    const std::uint64_t before = model.stats().reserved_bytes;
    std::ignore = sim->allocate(2 * one_layer);
    evictions += model.stats().reserved_bytes < before ? 1 : 0;
    run(0, model);
  }
  EXPECT_LE(evictions, 6);
}

TEST_F(Models, AreListedUnloadedAndFreedWithTheirLastHandle) {
  start(12);
  std::optional<Model> first = load(0, {.name = "encoder"});
  const Model second = load(1, {.stays = true});
  run(0, *first);
  const std::vector<ModelStats> listed = runtime->models();
  ASSERT_EQ(listed.size(), 2);
  EXPECT_EQ(listed[0].name + " " + listed[0].device, "encoder sim:0");
  EXPECT_EQ(listed[0].reserved_bytes + listed[1].reserved_bytes, sim->memory().reserved_bytes);
  EXPECT_GT(listed[0].host_bytes, 0);

  first.reset();
  EXPECT_EQ(sim->memory().reserved_bytes, 8 * one_layer);
  runtime->unload_all();
  EXPECT_EQ(sim->memory().reserved_bytes, 0);
  run(1, second);
  EXPECT_EQ(resident(second), 8);
}

TEST_F(Models, WithoutSmartMemoryEachEvictsAllOthers) {
  start(32, {"residency.smart_memory=false"});
  const Model first = load(0);
  const Model second = load(1);
  EXPECT_EQ(resident(first), 0);
  run(0, first);
  EXPECT_EQ(resident(second), 0);
}

TEST_F(Models, IdleOnesAreReleasedUnlessLeasedOrStaying) {
  start(32, {"residency.idle_timeout=4ms"});
  const Model leased = load(0);
  runtime->prepare({leased});
  const Lease lease = leased.lease(0, sim->stream());
  const Model staying = load(1, {.stays = true});
  const Model idle = load(2);
  while (idle.stats().reserved_bytes > 0) std::this_thread::yield();
  EXPECT_EQ(resident(leased), 8);
  EXPECT_EQ(resident(staying), 8);
  run(2, idle);
}

TEST_F(Models, ModeHighLoadsWholeOrNotAtAll) {
  start(7, {"devices.sim.mode=high"});
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"all of"}, [&] { std::ignore = load(0); }));
}

TEST_F(Models, ModeNoneKeeps64MibAtMost) {
  const Runtime large = make_runtime({"devices.sim.mode=none", "backends.sim.copy=false"});
  const Bytes memory(40 * 4 * mib);
  std::vector<MemoryTensor> tensors;
  tensors.reserve(40);
  for (std::size_t i = 0; i < 40; ++i) {
    tensors.push_back({"h." + std::to_string(i) + ".w",
                       DType::u8,
                       {4 * mib},
                       std::span(memory).subspan(i * 4 * mib, 4 * mib)});
  }
  const Model model = large.load(Checkpoint::from_memory(tensors, nullptr), large.device("sim"));
  EXPECT_LE(model.stats().resident_bytes, 64 * mib);
  EXPECT_LT(model.stats().reserved_bytes, 96 * mib);
}

TEST_F(Models, ModesDecideWhereRolesRun) {
  const auto places = [](const std::string& mode) {
    const Runtime own = make_runtime({"plugins.prefer=sim,cpu", "devices.sim.mode=" + mode});
    return own.device_for(Role::main).info().backend + " " +
           own.device_for(Role::text_encoder).info().backend + " " +
           own.device_for(Role::decoder).info().backend;
  };
  EXPECT_EQ(places("high"), "sim sim sim");
  EXPECT_EQ(places("normal"), "sim sim sim");
  EXPECT_EQ(places("low"), "sim cpu sim");
  EXPECT_EQ(places("none"), "sim cpu sim");
  EXPECT_EQ(places("disabled"), "cpu cpu cpu");
  for (const char* mode : {"disabled", "shared"}) {
    start(8, {std::string("devices.sim.mode=") + mode});
    EXPECT_TRUE(throws(ErrorCode::unsupported, {mode}, [&] { std::ignore = load(0); }));
  }
}

TEST_F(Models, ALeaseThatCanNeverBeMetFailsWhileOthersRun) {
  start(4);
  const Model large = runtime->load(LayeredModel(2, 3 * one_layer).open(), *sim);
  const Model small = runtime->load(LayeredModel(1, one_layer).open(), *sim);
  Gate gate;
  const std::jthread other([&, wait = gate.waiter()] {
    const Lease lease = small.lease(0, sim->stream());
    wait();
  });
  gate.await_arrival();
  const Lease outer = large.lease(0, sim->stream());
  EXPECT_TRUE(throws(ErrorCode::budget_too_small, {"\"h.1\"", "24.0 KiB", "32.0 KiB", "still held"},
                     [&] { std::ignore = large.lease(1, sim->stream()); }));
  gate.open();
}

TEST_F(Models, ATryGivesUpWhereALeaseWouldWait) {
  start(1);
  const Model model = load(0);
  Gate gate;
  const std::jthread other([&, wait = gate.waiter()] {
    const Lease lease = model.lease(0, sim->stream());
    wait();
  });
  gate.await_arrival();
  EXPECT_FALSE(model.try_lease(1, sim->stream()));
  EXPECT_FALSE(model.try_lease("h.1", sim->stream(), Seconds(0.002)));
  gate.open();
  std::optional<Lease> lease;
  while (!lease) lease = model.try_lease(1, sim->stream());
  files[0].check_on(sim->stream(), *lease, 1);
  sim->stream().synchronize();
}

TEST_F(Models, PollingDoesNotLoadAGroupAgain) {
  start(1, {"backends.sim.bandwidth=4MB/s"});
  const Model model = load(0);
  while (!model.try_lease(3, sim->stream())) std::this_thread::yield();
  EXPECT_LE(model.stats().bytes_moved, 2 * one_layer);  // and the first, which was prefetched
}

TEST_F(Models, ARingLeavesRoomForTheLeasesOfAnotherModelInsideItsOwn) {
  start(5);
  const Model inner = runtime->load(LayeredModel(2, 4 * one_layer).open(), *sim);
  const Model outer = load(0, {.compute_time = Seconds(1)});
  int refused = 0;
  for (std::size_t step = 0; step < 32; ++step) {
    const Lease lease = outer.lease(step % 8, sim->stream());
    files[0].check_on(sim->stream(), lease, step % 8);
    refused += throws(ErrorCode::budget_too_small, {},
                      [&] { std::ignore = inner.lease(step % 2, sim->stream()); })
                   ? 1
                   : 0;
  }
  sim->stream().synchronize();
  EXPECT_LE(refused, 1);
}

TEST_F(Models, APreparationEndsWellThoughItsModelIsEvictedMeanwhile) {
  start(8, {"backends.sim.bandwidth=4MB/s"});
  const Model model = load(0);
  const Operation ready = runtime->prepare({model});
  std::ignore = sim->allocate(6 * one_layer);
  EXPECT_NO_THROW(ready.wait());
}

TEST_F(Models, ThreadsNestLeasesOfSeveralUnderATightBudget) {
  struct Case {
    std::uint64_t layers;
    std::uint64_t layers_in_ring;
    int most_refused;
  };
  // Leases pin whole rings. Three of any size can fill nine layers, but three of two layers cannot.
  for (const auto& [layers, layers_in_ring, most_refused] :
       {Case{3, 3, 119}, Case{9, 9, 24}, Case{9, 2, 0}}) {
    start(layers, {"backends.sim.jitter=30us",
                   "backends.sim.max_allocation=" + std::to_string(layers_in_ring * one_layer)});
    const std::vector<Model> models{load(0), load(1, {.priority = 1}), load(2)};
    std::atomic<int> refused = 0;
    const auto work = [&](unsigned seed) {
      const Stream stream = sim->create_stream();
      std::mt19937 random(seed);
      for (int i = 0; i < 60; ++i) {
        std::vector<Lease> held;
        try {
          while (held.size() < 2) {
            const std::size_t file = random() % 3;
            const std::size_t group = random() % 8;
            files[file].check_on(stream, held.emplace_back(models[file].lease(group, stream)),
                                 group);
          }
        } catch (const Error& error) {
          EXPECT_EQ(error.code(), ErrorCode::budget_too_small);  // all held one, and wanted another
          ++refused;
        }
        held.clear();
        if (i % 20 == 7) sim->reclaim(one_layer);
        if (i % 20 == 15) models[random() % 3].unload();
      }
      stream.synchronize();
    };
    {
      const std::jthread threads[]{std::jthread(work, 1), std::jthread(work, 2),
                                   std::jthread(work, 3), std::jthread(work, 4)};
    }
    EXPECT_LE(sim->memory().peak_bytes, layers * one_layer);
    EXPECT_LE(refused, most_refused);
  }
}

TEST_F(Models, AreRefusedAndLetGoInTheChildOfAFork) {
  start(4);
  std::optional<Model> model = load(0);
  const Stream stream = sim->stream();
  Lease lease = model->lease(0, stream);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const bool is_refused = throws(ErrorCode::invalid_argument, {"fork"},
                                   [&] { std::ignore = model->lease(1, stream); });
    lease.release();
    model.reset();
    _exit(is_refused ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace hoist::testing_support
