// What the backend suite cannot know about the xpu plugin.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <level_zero/ze_api.h>

#include <array>
#include <optional>
#include <set>
#include <sstream>

#include "drivers/command.hpp"
#include "drivers/double.hpp"
#include "drivers/level_zero/environment.hpp"
#include "drivers/reply.hpp"
#include "drivers/suite.hpp"
#include "suite/session.hpp"

namespace hoist::embedded {
extern const std::string_view conform_spirv, local_memory_spirv;
}

namespace hoist::drivers {
namespace {

using conformance::ask;
using conformance::Block;
using conformance::Bytes;
using conformance::mebibyte;
using conformance::Reply;
using conformance::Stream;
using testing::HasSubstr;

class Xpu : public testing::Test {
 protected:
  Xpu() { prepare_level_zero(false); }

  conformance::Device& open(const std::string& settings = "",
                            conformance::Host::Options options = {}) {
    session.reset();
    driver.set(settings);
    options.emplace_back("library", LEVEL_ZERO_DOUBLE_FILE);
    target.host = host.emplace(options).get();
    return session.emplace(target).device();
  }

  Reply start_fails(const char* library) {
    hoist_backend* backend = nullptr;
    std::uint32_t count = 0;
    return ask(plugin.backend_start,
               host.emplace(conformance::Host::Options{{"library", library}}).get(), &backend,
               &count);
  }

  hoist_kernel* load(std::string_view image, const char* name) {
    conformance::Device& device = session->device();
    kernels = &device.need<hoist_group_kernels>(HOIST_GROUP_KERNELS);
    hoist_module* module = nullptr;
    hoist_kernel* kernel = nullptr;
    ask(kernels->module_load, device.handle, HOIST_IMAGE_SPIRV, image.data(), image.size(), &module)
        .ok("kernels", "module_load");
    session->keep(module,
                  [=, this, handle = device.handle] { kernels->module_unload(handle, module); });
    ask(kernels->kernel_find, device.handle, module, name, &kernel).ok("kernels", "kernel_find");
    return kernel;
  }

  Double driver{LEVEL_ZERO_DOUBLE_FILE, "memory=64MiB"};
  const hoist_plugin& plugin = *conformance::load_plugin(plugin_file("xpu"));
  std::optional<conformance::Host> host;
  conformance::Target target{&plugin, nullptr, 1, {}, {}};
  const hoist_group_kernels* kernels = nullptr;
  std::optional<conformance::Session> session;
};

TEST_F(Xpu, DescribesOnlyGpusAndMakesNoContext) {
  target.host = host.emplace(conformance::Host::Options{{"library", LEVEL_ZERO_DOUBLE_FILE}}).get();
  const hoist_device_info info = session.emplace(target).describe(1);
  EXPECT_EQ(session->device_count, 2);
  EXPECT_STREQ(info.name, "Level Zero double 1");
  EXPECT_STREQ(info.architecture, "12.55");
  EXPECT_STREQ(info.pci_address, "0000:e1:00.0");
  EXPECT_EQ(info.uuid[15], 0xe1);
  EXPECT_EQ(info.total_bytes, 64 * mebibyte);
  EXPECT_EQ(info.flags, HOIST_DEVICE_OVERLAPS_COPIES);
  EXPECT_EQ(info.dtypes, 1 << HOIST_DTYPE_F32 | 1 << HOIST_DTYPE_F16 | 1 << HOIST_DTYPE_BF16);
  EXPECT_EQ(driver.count("zeContextCreate") + driver.count("zeDriverGetDefaultContext"), 0);
}

TEST_F(Xpu, SaysWhenMemoryIsTheHostsAndWhenCopiesCannotOverlap) {
  EXPECT_EQ(open("", {{"copy_engine", "off"}}).info.flags, 0);
  conformance::Device& device = open("integrated=on,copy_engine=off");
  EXPECT_EQ(device.info.flags, HOIST_DEVICE_SHARES_HOST_MEMORY);
  const Stream stream = device.create_stream(HOIST_STREAM_TRANSFER);
  stream.upload(device.allocate(64).at(), device.pinned(64));
  stream.finish();
}

TEST_F(Xpu, NamesTheCapOnOneAllocation) {
  conformance::Device& device = open("max_allocation=1MiB");
  EXPECT_EQ(device.info.max_allocation_bytes, mebibyte);
  device.allocate(mebibyte);
  Block block;
  EXPECT_TRUE(
      says(ask(plugin.memory_allocate, device.handle, mebibyte + 1, &block.memory, &block.native),
           HOIST_OUT_OF_MEMORY, "(maxMemAllocSize) is 1048576"));
}

TEST_F(Xpu, FreesABlockThatCannotBeMadeResident) {
  conformance::Device& device = open("fail=zeContextMakeMemoryResident:1:0x70000003");
  Block block;
  EXPECT_TRUE(says(ask(plugin.memory_allocate, device.handle, 64U, &block.memory, &block.native),
                   HOIST_OUT_OF_MEMORY, "ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY"));
  EXPECT_EQ(driver.count("device memory"), 0);
}

TEST_F(Xpu, CarriesOnAfterPinningFails) {
  conformance::Device& device = open("fail=zeMemAllocHost:0:0x70000002");
  void* pointer = nullptr;
  EXPECT_TRUE(says(ask(device.need<hoist_group_pinning>(HOIST_GROUP_PINNING).pinned_allocate,
                       device.handle, 64U, &pointer),
                   HOIST_OUT_OF_MEMORY, "zeMemAllocHost: ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY"));
  device.check_usable("pin", "with pageable memory");
}

TEST_F(Xpu, ReadsItsOwnCardsFreeMemoryWhicheverWaySysmanStarts) {
  for (const bool by_variable : {false, true}) {
    prepare_level_zero(by_variable);
    conformance::Device& device = open();
    device.allocate(mebibyte);
    std::uint64_t bytes = 0;
    EXPECT_EQ(ask(plugin.memory_query, device.handle, &bytes).status, HOIST_OK);
    EXPECT_EQ(bytes, 63 * mebibyte);
  }
}

TEST_F(Xpu, WorksWithoutSysmanAndLeavesTheEnvironmentAlone) {
  unsetenv("ZES_ENABLE_SYSMAN");
  for (const auto& [settings, reason] :
       {std::pair{"free_memory=fail", "zesMemoryGetState"}, std::pair{"sysman=off", "zesInit"},
        std::pair{"api=1.4", "or set ZES_ENABLE_SYSMAN=1"}}) {
    conformance::Device& device = open(settings);
    std::uint64_t bytes = 0;
    EXPECT_TRUE(says(ask(plugin.memory_query, device.handle, &bytes), HOIST_UNSUPPORTED, reason));
    device.check_usable("query", "without Sysman");
  }
  EXPECT_EQ(std::getenv("ZES_ENABLE_SYSMAN"), nullptr);
}

TEST_F(Xpu, OrdersTheApplicationsOwnCommandsBothWays) {
  const auto append_copy =
      driver.function<decltype(zeCommandListAppendMemoryCopy)>("zeCommandListAppendMemoryCopy");
  for (const char* settings : {"api=1.14", "api=1.4"}) {
    conformance::Device& device = open(settings);
    const Stream stream = device.create_stream();
    const Block first = device.allocate(64);
    const Block second = device.allocate(64);
    const Bytes sent = device.pinned(64, 1);
    const Bytes back = device.pinned(64);
    driver.set("hold=on");
    stream.upload(first.at(), sent);
    append_copy(static_cast<ze_command_list_handle_t>(stream.native.value), second.native.value,
                first.native.value, 64, nullptr, 0, nullptr);
    stream.download(back, second.at());
    driver.set("hold=off");
    stream.finish();
    EXPECT_TRUE(std::ranges::equal(back, sent)) << settings;
  }
}

TEST_F(Xpu, DoesNotDisownACopyWhoseClosingBarrierFailed) {
  conformance::Device& device = open("api=1.4,fail=zeCommandListAppendBarrier:2:0x70000002");
  device.check_usable("copy", "after a barrier failed");
  EXPECT_EQ(driver.count("zeCommandListAppendMemoryCopy"), 2);
}

TEST_F(Xpu, ALossFailsWorkThatIsHeldByTimeAndSparesOtherDevices) {
  conformance::Device& device = open();
  const Stream stream = device.create_stream();
  driver.set("hold=on");
  device.delay(stream);
  const std::uint64_t tick = stream.mark();
  driver.set("lose=1:0:1,hold=off");
  std::uint64_t reached = 0;
  EXPECT_TRUE(
      says(ask(plugin.stream_wait, device.handle, stream.handle, tick, UINT64_MAX, &reached),
           HOIST_DEVICE_LOST, "ZE_RESULT_ERROR_DEVICE_LOST"));
  session->other_device().check_usable("lost", "on the other device");
  session->close_devices();
  hoist_device* again = nullptr;
  EXPECT_TRUE(says(ask(plugin.device_open, session->backend, 1U, &again), HOIST_DEVICE_LOST,
                   "zeDeviceGetStatus"));
}

TEST_F(Xpu, MeasuresAcrossAWrapOfTheClockAndEmptiesItsCounters) {
  conformance::Device& device = open("api=1.4,clock=stepped");
  const auto& timing = device.need<hoist_group_timing>(HOIST_GROUP_TIMING);
  const Stream stream = device.create_stream();
  std::array<hoist_timestamp*, 2> stamps{};
  for (auto& stamp : stamps) {
    ask(timing.timestamp_record, device.handle, stream.handle, &stamp).ok("timing", "record");
  }
  stream.finish();
  std::uint64_t nanoseconds = 0;
  ask(timing.timestamp_elapsed, device.handle, stamps[0], stamps[1], &nanoseconds).ok("timing", "");
  EXPECT_EQ(nanoseconds, 1'000'000);
  for (auto* stamp : stamps) timing.timestamp_free(device.handle, stamp);
  EXPECT_EQ(driver.count("pinned memory"), 1);
  ask(device.need<hoist_group_cache>(HOIST_GROUP_CACHE).cache_empty, device.handle).ok("cache", "");
  EXPECT_EQ(driver.count("pinned memory"), 0);
}

TEST_F(Xpu, RefusesAPeerThatItCannotReach) {
  conformance::Device& device = open("peer=off");
  EXPECT_TRUE(says(ask(device.need<hoist_group_peer>(HOIST_GROUP_PEER).peer_enable, device.handle,
                       session->other_device().handle),
                   HOIST_UNSUPPORTED, "cannot read the memory of"));
}

TEST_F(Xpu, ImportsOnlyWhatItsDeviceCanUse) {
  conformance::Device& device = open();
  conformance::Device& other = session->other_device();
  const auto& group = device.need<hoist_group_import>(HOIST_GROUP_IMPORT);
  hoist_memory* memory = nullptr;
  hoist_stream* stream = nullptr;
  const auto import = [&](hoist_native native) {
    return ask(group.memory_import, device.handle, native, 65U, &memory);
  };
  EXPECT_TRUE(
      says(import({HOIST_NATIVE_DEVICE_POINTER, &memory}), HOIST_INVALID_ARGUMENT, "context"));
  EXPECT_TRUE(says(import(other.allocate(65).native), HOIST_INVALID_ARGUMENT, "another device"));
  EXPECT_TRUE(says(import(device.allocate(64).native), HOIST_INVALID_ARGUMENT, "after 64 of"));
  EXPECT_TRUE(says(ask(group.stream_import, device.handle, other.create_stream().native, &stream),
                   HOIST_INVALID_ARGUMENT, "another device"));
}

TEST_F(Xpu, CopiesManyRowsAsAFewRegions) {
  conformance::Device& device = open();
  constexpr std::uint64_t count = 70'000;
  const conformance::Stream stream = device.create_stream();
  ask(device.need<hoist_group_strided>(HOIST_GROUP_STRIDED).rows_to_device, device.handle,
      stream.handle, device.allocate(2 * count).at(), device.pinned(count).data(),
      hoist_rows{count, 1, 2, 1})
      .ok("strided", "rows_to_device");
  stream.finish();
  EXPECT_EQ(driver.count("zeCommandListAppendMemoryCopyRegion"), 3);
  EXPECT_EQ(driver.count("zeCommandListAppendMemoryCopy"), 1);
}

TEST_F(Xpu, LeavesConversionToTheHostWhenItsKernelDoesNotBuild) {
  conformance::Device& device = open("modules=refuse");
  const auto& convert = device.need<hoist_group_convert>(HOIST_GROUP_CONVERT);
  for (const hoist_dtype from : {HOIST_DTYPE_F16, HOIST_DTYPE_BF16}) {
    EXPECT_TRUE(says(ask(convert.convert_prepare, device.handle, HOIST_DTYPE_F32, from),
                     HOIST_UNSUPPORTED, "MODULE_BUILD_FAILURE: error: the double cannot build"));
  }
  EXPECT_EQ(driver.count("zeModuleCreate"), 1);
}

TEST_F(Xpu, KeepsAnImageThatIsCutShortFromTheCompiler) {
  conformance::Device& device = open();
  const std::string image(embedded::conform_spirv);
  hoist_module* module = nullptr;
  for (const std::size_t bytes : {std::size_t{0}, std::size_t{24}, image.size() - 1}) {
    EXPECT_TRUE(says(ask(device.need<hoist_group_kernels>(HOIST_GROUP_KERNELS).module_load,
                         device.handle, HOIST_IMAGE_SPIRV, image.data(), bytes, &module),
                     HOIST_INVALID_ARGUMENT, "SPIR-V"));
  }
  EXPECT_EQ(driver.count("zeModuleCreate"), 0);
}

TEST_F(Xpu, PassesSharedMemoryAsTheLastParameterAndRefusesWrongLaunches) {
  conformance::Device& device = open();
  hoist_kernel* kernel = load(embedded::local_memory_spirv, "local_bytes");
  const Stream stream = device.create_stream();
  const Block block = device.allocate(8);
  const hoist_argument argument{block.at(), nullptr, 0};
  const auto launch = [&](std::uint32_t groups, std::uint32_t size, std::uint32_t shared) {
    const hoist_launch shape{sizeof shape, {groups, 1, 1}, {size, 1, 1}, shared, 1, &argument};
    return ask(kernels->kernel_launch, device.handle, stream.handle, kernel, &shape);
  };
  EXPECT_TRUE(says(launch(1, 1, 0), HOIST_INVALID_ARGUMENT, "2 parameters, but was given 1"));
  EXPECT_TRUE(says(launch(65536, 1, 8), HOIST_INVALID_ARGUMENT, "not from 1 to 65535"));
  EXPECT_TRUE(says(launch(1, 513, 8), HOIST_INVALID_ARGUMENT, "INVALID_GROUP_SIZE_DIMENSION"));
  EXPECT_TRUE(says(launch(1, 1, 65537), HOIST_INVALID_ARGUMENT, "at most 65536"));
  EXPECT_EQ(launch(1, 1, 200).status, HOIST_OK);
  const Bytes back = device.pinned(8);
  stream.download(back, block.at());
  stream.finish();
  EXPECT_EQ(back[0], 200);
}

TEST_F(Xpu, SaysWhyItHasNoDevice) {
  EXPECT_TRUE(says(start_fails("libze_absent.so"), HOIST_UNAVAILABLE,
                   "no Level Zero loader: libze_absent.so: cannot open"));
  EXPECT_TRUE(says(start_fails("libm.so.6"), HOIST_UNAVAILABLE, "undefined symbol: zeInit"));
  driver.set("fail=zeDeviceGet:0:0x70010000");
  EXPECT_TRUE(says(start_fails(LEVEL_ZERO_DOUBLE_FILE), HOIST_UNAVAILABLE,
                   "ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS"));
}

TEST(XpuBinary, IsUnavailableAndSilentOnTheRealLoaderWithoutADriver) {
  // The loader then looks for this driver alone, so a card in the machine changes nothing.
  const auto [status, output] =
      run_command("ZE_ENABLE_ALT_DRIVERS=/absent/libze_driver.so " + in_quotes(CONFORM_PROGRAM) +
                  " " + in_quotes(plugin_file("xpu")) + " 2>&1");
  EXPECT_EQ(status, 1);
  EXPECT_EQ(output,
            "hoist-conform: error: there is no device to check: zeInit: "
            "ZE_RESULT_ERROR_UNINITIALIZED: no "
            "Level Zero driver found a device; an Intel GPU needs libze_intel_gpu.so.1 and access "
            "to /dev/dri\n0 passed, 0 failed, 0 skipped\n");
}

TEST(XpuBinary, AsksOnlyForSymbolsThatTheRealLoaderHasOrThatAreKnownToBeNewer) {
  const std::set<std::string> newer{"zesInit",
                                    "zesDriverGet",
                                    "zesDeviceGet",
                                    "zeCommandListGetContextHandle",
                                    "zeCommandListGetDeviceHandle",
                                    "zeCommandListGetOrdinal",
                                    "zeCommandListIsImmediate",
                                    "zeDriverGetDefaultContext"};
  prepare_level_zero(false);
  void* loader = dlopen(LEVEL_ZERO_LOADER, RTLD_NOW);
  ASSERT_NE(loader, nullptr);
  std::istringstream names(run_command("strings " + in_quotes(plugin_file("xpu")) +
                                       " | grep -Ex 'zes?[A-Z][A-Za-z]{3,}'")
                               .output);
  int count = 0;
  for (std::string name; names >> name; ++count) {
    EXPECT_TRUE(dlsym(loader, name.c_str()) != nullptr || newer.contains(name)) << name;
  }
  EXPECT_GT(count, 50);
}

TEST(XpuBinary, ExportsOneSymbolAndLinksNoVendorLibrary) {
  const std::string file = in_quotes(plugin_file("xpu"));
  EXPECT_EQ(run_command("nm -D --defined-only -j " + file).output, "hoist_plugin_entry\n");
  const std::string dynamic = run_command("readelf -d " + file + " | grep NEEDED").output;
  EXPECT_THAT(dynamic, HasSubstr("libc.so"));
  EXPECT_THAT(dynamic, testing::Not(HasSubstr("libze")));
}

TEST(XpuBinary, HasKernelsThatPassTheSpirvValidator) {
  for (const char* image : {"/plugins/xpu/own_spirv.spv", "/sdk/conformance/conform_spirv.spv"}) {
    const auto [status, output] = run_command(in_quotes(SPIRV_VAL) + " --target-env opencl1.2 " +
                                              in_quotes(BUILD_FOLDER) + image + " 2>&1");
    EXPECT_EQ(status, 0) << output;
  }
}

}  // namespace
}  // namespace hoist::drivers
