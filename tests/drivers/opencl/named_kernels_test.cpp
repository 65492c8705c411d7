// Kernels by name and their tuning, through the public API.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "drivers/opencl/fixture.hpp"
#include "support/rig.hpp"

namespace hoist::drivers {
namespace {

using testing::Each;
using testing_support::throws;

// `dawdle` wastes time, except in groups of 16.
const KernelImage two_kernels{ImageFormat::opencl_c, R"(
    kernel void increase(global uint* values, uint count, uint step) {
      for (size_t i = get_global_id(0); i < count; i += get_global_size(0)) values[i] += step;
    }
    kernel void dawdle(global volatile uint* values, uint steps) {
      if (get_global_id(0) > 0 || get_local_size(0) == 16) return;
      for (uint i = 0; i < steps; ++i) values[0] = values[0] * 3 + 1;
    })"};
const KernelImage foreign{ImageFormat::ptx, ".version 6.0"};
const std::vector<Tiling> three_sizes{
    {.group_size = {8}}, {.group_size = {16}}, {.group_size = {32}}};

class NamedKernels : public OnPocl {
 protected:
  static constexpr std::uint32_t count = 1001;

  NamedKernels() {
    setenv("XDG_CACHE_HOME", cache.c_str(), 1);
    restart();
  }
  ~NamedKernels() override { std::filesystem::remove_all(cache); }

  /// As a new process would.
  void restart() {
    runtime.emplace(testing_support::config_for(PLUGIN_FOLDER));
    runtime->kernels().add({"dawdle", {two_kernels}, three_sizes});
    runtime->kernels().add(
        {.name = "increase",
         .images = {foreign, two_kernels},
         .tilings = {{{1 << 30}}, {{64}}, {{16}, {4}}},  // the first is too large to launch
         .on_host = [](const Extent& size, const std::vector<Argument>& arguments) {
           for (auto& value : std::span(arguments[0].buffer.data<std::uint32_t>(), size.x)) {
             value += arguments[2].as<std::uint32_t>();
           }
         }});
  }

  Buffer zeros(const Device& device) {
    Buffer buffer = device.allocate(count * 4);
    runtime->copy(testing_support::Bytes(count * 4), buffer).wait();
    return buffer;
  }

  std::vector<std::uint32_t> contents(const Buffer& buffer, const OperationOptions& options = {}) {
    std::vector<std::uint32_t> values(count);
    runtime->copy(buffer, std::as_writable_bytes(std::span(values)), options).wait();
    return values;
  }

  static KernelCall increase(const Buffer& buffer, std::uint32_t step) {
    return {"increase", {count}, {buffer, count, step}};
  }

  std::optional<Tiling> tune_dawdle(std::uint64_t size, std::uint32_t steps = 0) {
    const Device device = runtime->device("opencl");
    return runtime->kernels().tune(device.stream(), {"dawdle", {size}, {zeros(device), steps}});
  }

  const std::filesystem::path cache =
      testing::TempDir() + "hoist-tuning-" + std::to_string(getpid());
  std::optional<Runtime> runtime;
};

TEST_F(NamedKernels, EachLaunchRunsOnceWhileTheTilingsTakeTurns) {
  const KernelLibrary kernels = runtime->kernels();
  const Device device = runtime->device("opencl");
  const Buffer buffer = zeros(device);
  for (int launch = 0; launch < 10; ++launch) {
    kernels.launch(device.stream(), increase(buffer, 3));
    device.stream().synchronize();
  }
  kernels.launch(device.stream(), {"increase", {0}, {buffer, count, 1U}});
  EXPECT_THAT(contents(buffer), Each(30));
  EXPECT_EQ(kernels.stats().trials, 6);  // three each, of the two that can be launched
  EXPECT_THAT(kernels.winner(device.stream(), "increase", {count}),
              testing::AnyOf(Tiling{{64}}, Tiling{{16}, {4}}));
}

TEST_F(NamedKernels, TheFastestTilingIsFoundOnceForEachSizeAndRemembered) {
  EXPECT_EQ(tune_dawdle(40, 50'000'000), three_sizes[1]);
  EXPECT_EQ(tune_dawdle(64), three_sizes[1]);
  EXPECT_EQ(runtime->kernels().stats().trials, 9);
  restart();
  EXPECT_EQ(tune_dawdle(33), three_sizes[1]);
  EXPECT_EQ(runtime->kernels().stats().trials, 0);
  EXPECT_EQ(runtime->kernels().winner(runtime->device("opencl").stream(), "dawdle", {65}),
            std::nullopt);
}

TEST_F(NamedKernels, AChangedKernelOrADamagedCacheIsTunedAgain) {
  const auto is_known = [&](const KernelDefinition& definition) {
    const Runtime other(testing_support::config_for(PLUGIN_FOLDER));
    other.kernels().add(definition);
    return other.kernels().winner(other.device("opencl").stream(), "dawdle", {64}).has_value();
  };
  tune_dawdle(64);
  EXPECT_TRUE(is_known({"dawdle", {two_kernels}, three_sizes}));
  EXPECT_FALSE(is_known({"dawdle", {two_kernels}, {three_sizes.rbegin(), three_sizes.rend()}}));
  EXPECT_FALSE(is_known({"dawdle", {{two_kernels.format, two_kernels.bytes + ' '}}, three_sizes}));
  std::ofstream(cache / "hoist/tuning", std::ios::app) << "more";
  EXPECT_FALSE(is_known({"dawdle", {two_kernels}, three_sizes}));
}

TEST_F(NamedKernels, AnImageIsBuiltOnceForEachDeviceHoweverManyWantIt) {
  const KernelLibrary kernels = runtime->kernels();
  conformance::in_parallel(4, [&](unsigned thread) {
    const Device device = runtime->device("opencl:" + std::to_string(thread % 2));
    const hoist::Stream stream = device.create_stream();
    const Buffer buffer = zeros(device);
    for (int launch = 0; launch < 20; ++launch) kernels.launch(stream, increase(buffer, thread));
    kernels.launch(stream, {"dawdle", {1}, {zeros(device), 0U}});
    stream.synchronize();
    EXPECT_THAT(contents(buffer), Each(20 * thread));
  });
  EXPECT_EQ(kernels.stats().modules, 2);
}

TEST_F(NamedKernels, AnOperationFollowsEarlierUsersOfItsBuffersOnAnyDevice) {
  for (const char* id : {"opencl", "cpu", "sim"}) {
    const Device device = runtime->device(id);
    const Buffer buffer = zeros(device);
    testing_support::Gate gate;
    runtime->submit(gate.waiter(), {.reads = {buffer}});
    runtime->submit(device, increase(zeros(device), 1)).wait();  // another buffer is free
    runtime->submit(device, KernelCall{"increase", {0}, {buffer, count, 0U}}, {.reads = {buffer}})
        .wait();
    const Operation first = runtime->submit(device, increase(buffer, 2));
    const Operation last = runtime->submit(device, increase(buffer, 5));
    gate.await_arrival();
    EXPECT_EQ(first.state(), OperationState::waiting) << id;
    gate.open();
    EXPECT_THAT(contents(buffer, {.after = {last}}), Each(7)) << id;
  }
}

TEST_F(NamedKernels, AHostFunctionWaitsForTheStreamThatItsBufferWasAllocatedFor) {
  const Device device = runtime->device("cpu");
  const hoist::Stream other = device.create_stream();
  testing_support::Gate gate;
  device.stream().run(gate.waiter());
  Buffer buffer = device.allocate(count * 4, device.stream());
  device.stream().run([values = buffer.data<std::uint32_t>()] { std::fill_n(values, count, 100); });
  buffer = {};
  buffer = device.allocate(count * 4, device.stream());  // the same memory, still to be filled
  runtime->kernels().launch(other, increase(buffer, 1));
  const Operation launched = runtime->record(other);
  EXPECT_FALSE(launched.wait_for(std::chrono::milliseconds(20)));
  gate.open();
  EXPECT_THAT(contents(buffer, {.after = {launched}}), Each(101));
}

TEST_F(NamedKernels, MistakesAreNamedAndSpoilNothing) {
  const KernelLibrary kernels = runtime->kernels();
  const Device device = runtime->device("opencl");
  const Buffer buffer = zeros(device);
  const auto adding = [&](const KernelDefinition& definition) {
    return [&kernels, definition] { kernels.add(definition); };
  };
  const auto launching = [&](const KernelCall& call, const char* id = "opencl") {
    return [&, call, id] { kernels.launch(runtime->device(id).stream(), call); };
  };
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  EXPECT_TRUE(throws(invalid, {"already"}, adding({"dawdle", {foreign}, three_sizes})));
  EXPECT_TRUE(throws(invalid, {"neither an image"}, adding({"bare"})));
  EXPECT_TRUE(throws(invalid, {"no tiling"}, adding({"bare", {foreign}})));
  EXPECT_TRUE(throws(invalid, {"8 x 0 x 1"}, adding({"bare", {foreign}, {{{8, 0}}}})));

  kernels.add({"alien", {foreign}, three_sizes});
  kernels.add({"absent", {two_kernels}, three_sizes});
  kernels.add({"broken",
               {foreign, {ImageFormat::opencl_c, "kernel void broken() { typo; }"}},
               three_sizes});
  EXPECT_TRUE(throws(ErrorCode::not_found, {"nobody"},
                     [&] { runtime->submit(device, KernelCall{"nobody"}); }));
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"opencl:0", "no image"}, launching({"alien"})));
  EXPECT_TRUE(throws(ErrorCode::unsupported, {"no host function"}, launching({"alien"}, "cpu")));
  EXPECT_TRUE(throws(invalid, {"absent"}, launching({"absent"})));
  EXPECT_TRUE(throws(invalid, {"typo"}, launching({"broken"})));
  EXPECT_TRUE(throws(invalid, {"a buffer of opencl:0"}, launching(increase(buffer, 1), "cpu")));
  EXPECT_TRUE(throws(invalid, {"groups"}, launching({"dawdle", {1ULL << 40}, {buffer, 0U}})));
  EXPECT_TRUE(throws(invalid, {"2 parameters"}, launching({"dawdle", {64}})));
  tune_dawdle(64);
  EXPECT_EQ(kernels.stats().trials, 9);  // no tiling took the blame
}

TEST_F(OnPocl, LargeConversionsAreTunedOnceAndTheHostRemembers) {
  static std::map<std::string, std::uint64_t> memos;
  static unsigned writes = 0;
  static hoist_host remembering;
  remembering = *target.host;
  memos.clear();
  writes = 0;
  remembering.memo_read = [](void*, const char* key) { return memos[key]; };
  remembering.memo_write = [](void*, const char* key, std::uint64_t value) {
    memos[key] = value;
    ++writes;
  };
  target.host = &remembering;

  for (int process = 0; process < 2; ++process) {
    conformance::Device& device = start().device();
    const conformance::Stream stream = device.create_stream();
    constexpr std::uint64_t count = 300'001;
    const conformance::Block from = device.allocate(count);
    const conformance::Block to = device.allocate(2 * count);
    const conformance::Bytes narrow = device.pageable(count);
    const conformance::Bytes wide = device.pageable(2 * count);
    for (std::uint8_t launch = 0; launch < 14; ++launch) {
      // An e5m2 is the upper byte of an f16.
      std::ranges::fill(narrow, launch);
      stream.upload(from.at(), narrow);
      const hoist_conversion conversion{
          sizeof conversion, HOIST_DTYPE_F16, HOIST_DTYPE_F8_E5M2, 1, to.at(), from.at(), count};
      conformance::ask(device.need<hoist_group_convert>(HOIST_GROUP_CONVERT).convert_run,
                       device.handle, stream.handle, &conversion)
          .ok("convert", "convert_run");
      stream.download(wide, to.at());
      stream.finish();
      ASSERT_EQ(std::ranges::count(std::span(reinterpret_cast<std::uint16_t*>(wide.data()), count),
                                   launch << 8),
                count);
    }
    session.reset();
    EXPECT_EQ(writes, 1);
    EXPECT_THAT(memos,
                testing::ElementsAre(testing::Pair(testing::HasSubstr("convert"), testing::Gt(0))));
  }
}

}  // namespace
}  // namespace hoist::drivers
