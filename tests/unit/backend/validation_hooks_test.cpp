// Faults planted in calls of hooks, under the validation layer.
#include <gmock/gmock.h>

#include <array>

#include "backend/memory.hpp"
#include "backend/module.hpp"
#include "backend/stream.hpp"
#include "backend/table.hpp"
#include "backend/validation/scope.hpp"
#include "backend/validation/validator.hpp"
#include "base/access.hpp"
#include "config/settings.hpp"
#include "validated.hpp"

namespace hoist::backend {
namespace {

using testing::IsEmpty;
using testing_support::Bytes;
using testing_support::Gate;

/// One device, through its hooks. Work counts as under way until the host has waited for it, so
/// none of this depends on how fast the device is.
class Hooks {
 public:
  explicit Hooks(std::shared_ptr<const Device> opened) : device(std::move(opened)) {}
  Hooks(const Runtime& runtime, const char* id)
      : Hooks(Access::stream(runtime.device(id).stream())->device().shared_from_this()) {}

  [[nodiscard]] std::shared_ptr<Memory> allocate() const {
    return std::make_shared<Memory>(device, 64, Memory::Kind::device, nullptr);
  }
  [[nodiscard]] std::shared_ptr<Stream> make_stream() const {
    return std::make_shared<Stream>(device, Stream::Purpose::compute);
  }
  void upload(Stream& stream, hoist_place to, const void* from, std::uint64_t bytes) const {
    stream.queue("copy", device->table().copy_to_device, to, from, bytes);
  }
  void download(Stream& stream, void* to, hoist_place from, std::uint64_t bytes) const {
    stream.queue("copy", device->table().copy_to_host, to, from, bytes);
  }

  std::shared_ptr<const Device> device;
  const hoist_plugin& table = device->table();
  const Groups& groups = device->groups();
  std::shared_ptr<Memory> block = allocate();
  std::shared_ptr<Memory> other = allocate();
  std::shared_ptr<Stream> one = make_stream();  // "stream 2"
  std::shared_ptr<Stream> two = make_stream();  // "stream 3"
};

class PlantedInHooks : public Validated {
 protected:
  Bytes host = Bytes(128);
  Hooks sim{*runtime, "sim:0"};
};

TEST_F(PlantedInHooks, AReadThatDoesNotWaitForAWriteFailsAndIsLogged) {
  {
    const validation::Scope scope(sim.device->validator(), [] { return "the first"; });
    sim.upload(*sim.one, sim.block->at(8), host.data(), 16);
  }
  const std::vector<std::string> words{
      "missing wait", R"(copy_to_host on sim:0 "stream 3" reads bytes 23 to 27 of block 1)",
      R"(copy_to_device on sim:0 "stream 2" (the first), which writes bytes 8 to 24 of block 1)"};
  EXPECT_TRUE(refused(words, [&] { sim.download(*sim.two, &host[64], sim.block->at(23), 4); }));
  EXPECT_TRUE(reported_once(words));
}

TEST_F(PlantedInHooks, FollowingTooEarlyATickIsAMissingWait) {
  const std::uint64_t early = sim.one->mark();
  sim.download(*sim.one, host.data(), sim.block->at(0), 16);
  sim.two->follow({sim.one, early});
  EXPECT_TRUE(refused({"missing wait", "copy_to_device", "writes", "copy_to_host", "reads"},
                      [&] { sim.upload(*sim.two, sim.block->at(0), &host[64], 16); }));
}

TEST_F(PlantedInHooks, FollowsWaitsAndSeparateRangesGiveNoReport) {
  sim.upload(*sim.one, sim.block->at(0), host.data(), 32);
  sim.upload(*sim.two, sim.block->at(32), host.data(), 32);
  sim.two->follow({sim.one, sim.one->mark()});
  sim.download(*sim.two, host.data(), sim.block->at(0), 64);
  sim.two->synchronize();
  sim.upload(*sim.one, sim.block->at(0), host.data(), 64);
  sim.one->synchronize();
  sim.block.reset();
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(PlantedInHooks, ColumnsOfOneMatrixClashOnlyIfTheyShareAByte) {
  const auto write_column = [&](Stream& stream, std::uint64_t offset) {
    stream.queue("copy", sim.groups.strided.rows_to_device, sim.block->at(offset),
                 static_cast<const void*>(host.data()), hoist_rows{4, 4, 16, 4});
  };
  write_column(*sim.one, 0);
  write_column(*sim.two, 4);
  EXPECT_TRUE(refused({"missing wait", "stream 3", "writes 4 rows of 4 bytes in bytes 3 to 55",
                       "stream 2", "writes 4 rows of 4 bytes in bytes 0 to 52"},
                      [&] { write_column(*sim.two, 3); }));
}

TEST_F(PlantedInHooks, APeerMustWaitForTheDeviceThatItReads) {
  const Hooks peer(*runtime, "sim:1");
  ASSERT_TRUE(peer.device->can_read(*sim.device));
  sim.upload(*sim.one, sim.block->at(0), host.data(), 64);
  EXPECT_TRUE(refused({"missing wait", "peer_copy on sim:1", "copy_to_device on sim:0"}, [&] {
    peer.one->queue("copy", peer.groups.peer.peer_copy, peer.block->at(0), sim.device->handle(),
                    sim.block->at(0), std::uint64_t{64});
  }));
}

TEST_F(PlantedInHooks, HostMemoryIsFollowedFromOneBackendToAnother) {
  const Hooks cpu(*runtime, "cpu");
  sim.download(*sim.one, host.data(), sim.block->at(0), 64);
  EXPECT_TRUE(refused({"missing wait", "copy_to_device on cpu:0", "reads host memory",
                       "copy_to_host on sim:0", "writes host memory"},
                      [&] { cpu.upload(*cpu.one, cpu.block->at(0), &host[60], 8); }));
}

TEST_F(PlantedInHooks, AHostFunctionThatRunsShowsThatAllBeforeItHasFinished) {
  sim.upload(*sim.one, sim.block->at(0), host.data(), 64);
  sim.one->run([&] { sim.block.reset(); });
  sim.one->synchronize();
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(PlantedInHooks, WorkThatThePluginRefusesUsesNothing) {
  EXPECT_TRUE(refused({"pitch"}, [&] {
    sim.one->queue("copy", sim.groups.strided.rows_on_device, sim.block->at(0), sim.other->at(0),
                   hoist_rows{2, 8, 4, 4});
  }));
  sim.block.reset();
  EXPECT_THAT(reports(), IsEmpty());
}

TEST_F(PlantedInHooks, ACopyFromAFreedBlockNamesTheFree) {
  const hoist_place stale = sim.block->at(0);
  sim.block.reset();
  EXPECT_TRUE(
      refused({"use after free", "copy_to_host on sim:0", "block 1", "memory_free on sim:0"},
              [&] { sim.download(*sim.one, host.data(), stale, 8); }));
}

TEST_F(PlantedInHooks, AFreeUnderQueuedWorkIsHeldBackAndFailsAllLaterWork) {
  const Bytes sent = testing_support::random_bytes(64, 1);
  const auto pinned = sim.device->allocate_pinned(4096);
  sim.upload(*sim.one, sim.block->at(0), sent.data(), 64);
  Gate gate;
  sim.one->run(gate.waiter());
  sim.download(*sim.one, pinned.get(), sim.block->at(0), 64);
  gate.await_arrival();
  sim.block.reset();
  gate.open();
  sim.one->synchronize();
  EXPECT_EQ(Bytes(pinned.get(), pinned.get() + 64), sent);

  const std::vector<std::string> words{"use after free", "memory_free on sim:0 releases block 1",
                                       R"(copy_to_host on sim:0 "stream 2", which reads)"};
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(refused(words, [&] { sim.upload(*sim.two, sim.other->at(0), host.data(), 1); }));
  }
  EXPECT_TRUE(reported_once(words));
}

TEST_F(PlantedInHooks, PinnedMemoryMustOutliveItsCopies) {
  sim.upload(*sim.one, sim.block->at(0), sim.device->allocate_pinned(4096).get(), 64);
  EXPECT_TRUE(reported_once({"use after free", "pinned_free", "copy_to_device", "reads host"}));
}

TEST_F(PlantedInHooks, ARangeMustStayRegisteredUntilItsCopiesHaveEnded) {
  sim.upload(*sim.one, sim.block->at(0), sim.device->pin(host).get(), 64);
  EXPECT_TRUE(reported_once({"use after free", "range_unregister", "copy_to_device"}));
}

TEST_F(PlantedInHooks, ADoubleFreeNamesBothFrees) {
  {
    const validation::Scope scope(sim.device->validator(), [] { return "the first"; });
    sim.table.memory_free(sim.device->handle(), sim.block->at(0).memory);
  }
  sim.block.reset();
  EXPECT_TRUE(reported_once({"double free", "memory_free on sim:0 releases block 1",
                             "memory_free on sim:0 (the first)"}));
}

TEST_F(PlantedInHooks, ADestroyedStreamIsNamedWithItsEnd) {
  hoist_stream* stream = nullptr;
  hoist_native native{};
  sim.device->call("create", sim.table.stream_create, std::uint32_t{0}, &stream, &native);
  sim.table.stream_destroy(sim.device->handle(), stream);
  const std::string end = R"(stream_destroy on sim:0 "stream 4")";
  EXPECT_TRUE(refused({"use after free", "stream_follow", end}, [&] {
    sim.one->queue("follow", sim.table.stream_follow, stream, std::uint64_t{1});
  }));
  sim.table.stream_destroy(sim.device->handle(), stream);
  EXPECT_TRUE(says(reports().back(), {"double free", "stream_destroy", end}));
}

TEST_F(PlantedInHooks, ACopyPastPinnedMemoryNamesItsAllocation) {
  const auto pinned = sim.device->allocate_pinned(4096);
  EXPECT_TRUE(refused({"out of range", "copy_to_host", "8 past", "4096 bytes from pinned_allocate"},
                      [&] { sim.download(*sim.one, pinned.get() + 4088, sim.block->at(0), 16); }));
}

TEST_F(PlantedInHooks, ASizeThatWrapsRoundIsOutOfRange) {
  EXPECT_TRUE(refused({"out of range", "rows_on_device", "memory_allocate"}, [&] {
    sim.one->queue("copy", sim.groups.strided.rows_on_device, sim.block->at(0), sim.other->at(0),
                   hoist_rows{3, 8, std::uint64_t{1} << 63, 8});
  }));
}

/// Each of these uses exactly 32 bytes at `at`, and the start of the other block.
struct Reach {
  const char* hook;
  void (*queue)(const Hooks& sim, hoist_place at);
};

constexpr hoist_dtype f32 = HOIST_DTYPE_F32;
constexpr hoist_dtype f16 = HOIST_DTYPE_F16;

const std::array reaches{
    Reach{"copy_on_device",
          [](const Hooks& sim, hoist_place at) {
            sim.one->queue("", sim.table.copy_on_device, sim.other->at(0), at, std::uint64_t{32});
          }},
    Reach{"rows_on_device",
          [](const Hooks& sim, hoist_place at) {
            sim.one->queue("", sim.groups.strided.rows_on_device, at, sim.other->at(0),
                           hoist_rows{3, 8, 12, 8});
          }},
    Reach{"peer_copy",
          [](const Hooks& sim, hoist_place at) {
            sim.one->queue("", sim.groups.peer.peer_copy, sim.other->at(0), sim.device->handle(),
                           at, std::uint64_t{32});
          }},
    Reach{"convert_run",
          [](const Hooks& sim, hoist_place at) {
            const hoist_conversion job{sizeof job, f32, f16, 1, at, sim.other->at(0), 8};
            sim.one->queue("", sim.groups.convert.convert_run, &job);
          }},
    Reach{"low_rank_add",
          [](const Hooks& sim, hoist_place at) {
            const hoist_low_rank job{sizeof job, f16, sim.other->at(0), sim.other->at(32), at, 1,
                                     4,          2};
            sim.one->queue("", sim.groups.low_rank.low_rank_add, &job);
          }},
    Reach{"decode_run", [](const Hooks& sim, hoist_place at) {
            const hoist_decoding job{
                sizeof job, f16, "float8_e4m3fn", at, {sim.other->at(0), 16}, {}, 2, 8};
            sim.one->queue("", sim.groups.decode.decode_run, &job);
          }}};

class PastTheEnd : public PlantedInHooks, public testing::WithParamInterface<std::size_t> {};

TEST_P(PastTheEnd, NamesTheCallAndTheAllocation) {
  const Reach& reach = reaches.at(GetParam());
  try {
    reach.queue(sim, sim.block->at(32));
  } catch (const Error& error) {  // a device is not its own peer
    EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("validation")));
  }
  EXPECT_TRUE(refused({"out of range", reach.hook, "bytes 36 to 68 of block 1", "4 past the end",
                       "64 bytes from memory_allocate on sim:0"},
                      [&] { reach.queue(sim, sim.block->at(36)); }));
}

INSTANTIATE_TEST_SUITE_P(Hooks, PastTheEnd, testing::Range<std::size_t>(0, reaches.size()),
                         [](const auto& row) { return reaches.at(row.param).hook; });

/// `sim`, with kernels that only note the arguments that reach them.
class PlantedInALaunch : public Validated {
 protected:
  static hoist_plugin with_kernels() {
    static const hoist_plugin sim = load_table(PLUGIN_FOLDER "/libhoist-sim.so");
    static constexpr hoist_group_kernels kernels{
        sizeof kernels, [](auto...) -> hoist_status { return HOIST_OK; }, [](auto...) {},
        [](auto...) -> hoist_status { return HOIST_OK; },
        [](auto, auto, auto, const hoist_launch* launch, auto) -> hoist_status {
          passed_on.assign(launch->arguments, launch->arguments + launch->argument_count);
          return HOIST_OK;
        }};
    hoist_plugin table = sim;
    table.device_group = [](hoist_device* device, std::uint32_t id) -> const void* {
      return id == HOIST_GROUP_KERNELS ? &kernels : sim.device_group(device, id);
    };
    return table;
  }

  static inline std::vector<hoist_argument> passed_on;
  const Log log{LogLevel::off};
  const Environment environment{log, 1, gib, std::make_shared<validation::Validator>(log)};
  Bytes host = Bytes(64);
  Hooks sim{std::make_shared<Device>(
      std::make_shared<Backend>(with_kernels(), config::BackendOptions{}, environment), 0,
      Seconds{})};
};

TEST_F(PlantedInALaunch, AKernelReadsAllOfEachBufferAndNoMore) {
  const hoist::Kernel kernel = Access::make<hoist::Module>(std::make_shared<const Module>(
                                                               sim.device, ImageFormat::ptx, host))
                                   .kernel("any");
  const auto launch_over = [&](std::uint64_t bytes) {
    Access::make<hoist::Stream>(sim.two).launch(kernel, {},
                                                {Access::make<Buffer>(sim.block, 8U, bytes)});
  };
  sim.upload(*sim.one, sim.block->at(32), host.data(), 32);
  launch_over(24);
  ASSERT_EQ(passed_on.size(), 1);
  EXPECT_EQ(passed_on[0].value_bytes, 0);
  EXPECT_NE(passed_on[0].place.memory, sim.block->at(0).memory);
  EXPECT_TRUE(refused({"missing wait", "kernel_launch", "reads bytes 8 to 33", "copy_to_device"},
                      [&] { launch_over(25); }));
}

}  // namespace
}  // namespace hoist::backend
