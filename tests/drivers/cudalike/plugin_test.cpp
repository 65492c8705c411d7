// What the cuda and rocm plugins must both do, beyond the backend suite.
#include <array>
#include <filesystem>
#include <utility>
#include <vector>

#include "drivers/cudalike/fixture.hpp"

namespace hoist::drivers {
namespace {

using conformance::ask;
using conformance::Block;
using conformance::Bytes;
using conformance::Device;
using conformance::mebibyte;
using conformance::Session;
using conformance::Stream;

struct Vendor {
  const char* label;
  const char* plugin;
  const char* file;
  const char* settings;
};
void PrintTo(const Vendor& vendor, std::ostream* out) { *out << vendor.label; }  // NOLINT

const std::vector<Vendor> vendors{
#ifdef CUDA_DOUBLE_FILE
    {"Cuda", "cuda", CUDA_DOUBLE_FILE, ""},
#endif
#ifdef HIP5_DOUBLE_FILE
    {"Hip5", "rocm", HIP5_DOUBLE_FILE, ""},
    {"Hip6", "rocm", HIP6_DOUBLE_FILE, ""},
    {"Hip7", "rocm", HIP6_DOUBLE_FILE, "version=70051831"},
#endif
};

class CudaLike : public testing::TestWithParam<Vendor> {
 protected:
  [[nodiscard]] std::string either(const char* cuda, const char* hip) const {
    return is_cuda ? cuda : hip;
  }
  /// Calls the double as the application would.
  template <class... Values>
  int call(const char* cuda, const char* hip, Values... values) const {
    return driver.function<int(Values...)>(either(cuda, hip).c_str())(values...);
  }
  /// Makes device 0 current, as an application that uses it would.
  void select_first_device() const {
    if (!is_cuda) return void(call("", "hipSetDevice", 0));
    void* context = nullptr;
    call("cuDevicePrimaryCtxRetain", "", &context, 0);
    call("cuCtxSetCurrent", "", context);
  }
  void deselect() const {
    if (!is_cuda) return;
    call("cuCtxSetCurrent", "", static_cast<void*>(nullptr));
    call("cuDevicePrimaryCtxRelease_v2", "", 0);
  }
  [[nodiscard]] std::intptr_t current() const {
    std::intptr_t context_or_device = 0;
    call("cuCtxGetCurrent", "hipGetDevice", &context_or_device);
    return context_or_device;
  }
  [[nodiscard]] AddKernel add_kernel(Session& session) const {
    return {session, is_cuda ? HOIST_IMAGE_PTX : HOIST_IMAGE_HIP_SOURCE,
            is_cuda ? embedded::conform_ptx : embedded::conform_hip};
  }

  const bool is_cuda = GetParam().plugin == std::string("cuda");
  const Double driver{GetParam().file, GetParam().settings};
  const Plugin plugin{GetParam().plugin, GetParam().file};
};

INSTANTIATE_TEST_SUITE_P(, CudaLike, testing::ValuesIn(vendors), testing::PrintToStringParamName());

conformance::Reply try_mark(const Stream& stream) {
  std::uint64_t tick = 0;
  return ask(stream.plugin->stream_mark, stream.device, stream.handle, &tick);
}

conformance::Reply try_wait(const Stream& stream, std::uint64_t tick) {
  return ask(stream.plugin->stream_wait, stream.device, stream.handle, tick,
             conformance::deadline.count(), &tick);
}

conformance::Reply try_register(const Device& device, Bytes range) {
  return ask(device.need<hoist_group_registration>(HOIST_GROUP_REGISTRATION).range_register,
             device.handle, range.data(), range.size(), 0U);
}

void unregister(const Device& device, Bytes range) {
  device.need<hoist_group_registration>(HOIST_GROUP_REGISTRATION)
      .range_unregister(device.handle, range.data());
}

TEST_P(CudaLike, SaysWhyItHasNoDevice) {
  driver.set("devices=0");
  EXPECT_TRUE(says(plugin.try_start(), HOIST_UNAVAILABLE,
                   either("cuInit: CUDA_ERROR_NO_DEVICE (100)", "finds no AMD GPU")));
  EXPECT_TRUE(says(Plugin(GetParam().plugin, "/nowhere/lib.so").try_start(), HOIST_UNAVAILABLE,
                   "/nowhere/lib.so: cannot open shared object file"));
  EXPECT_TRUE(says(Plugin(GetParam().plugin, "libm.so.6").try_start(), HOIST_UNAVAILABLE,
                   "undefined symbol: " + either("cuInit", "hipInit")));
  driver.set("devices=1,version=" + either("11080", "40500000"));
  EXPECT_TRUE(says(plugin.try_start(), HOIST_UNAVAILABLE,
                   either("CUDA 11.8; install driver 525", "is HIP 4; the versions supported")));
}

TEST_P(CudaLike, FindsItsLibraryUnderTheRealName) {
  const char* variable = "LD_LIBRARY_PATH";
  const std::string before = getenv(variable) != nullptr ? getenv(variable) : "";
  setenv(variable, std::filesystem::path(GetParam().file).parent_path().c_str(), 1);
  in_new_process([&] {
    Plugin(GetParam().plugin, "").run([&](Session&, Device& device) {
      EXPECT_EQ(device.info.name, either("CUDA double", "HIP double"));
      device.check_usable("start", "a device found by name");
    });
  });
  setenv(variable, before.c_str(), 1);
}

TEST_P(CudaLike, DescribesADeviceWithoutMakingAContext) {
  driver.set("integrated=on,memory=3GiB");
  const Session session(plugin.target);
  const hoist_device_info info = session.describe(1);
  EXPECT_EQ(driver.live_objects(), "");
  EXPECT_EQ(info.architecture, either("8.6", "gfx90a"));
  EXPECT_EQ(info.pci_address, either("0000:c1:00.0", "0000:a1:00.0"));
  EXPECT_EQ(info.total_bytes, 3072 * mebibyte);
  EXPECT_EQ(info.flags, HOIST_DEVICE_SHARES_HOST_MEMORY | HOIST_DEVICE_OVERLAPS_COPIES);
  EXPECT_EQ(info.dtypes, 0b100111);
  driver.set(either("capability=75", "target=gfx1030"));
  EXPECT_EQ(session.describe(1).dtypes, 0b100011);
  driver.set(either("capability=120", "target=gfx1201"));
  EXPECT_EQ(session.describe(1).dtypes, 0b111111);
}

TEST_P(CudaLike, WithholdsWhatTheDeviceLacks) {
  driver.set("managed=off,pools=off,peer=off");
  plugin.run([](Session& session, Device& device) {
    EXPECT_EQ(device.group(HOIST_GROUP_UNIFIED), nullptr);
    ask(device.need<hoist_group_cache>(HOIST_GROUP_CACHE).cache_empty, device.handle)
        .ok("cache", "cache_empty without pools");
    EXPECT_TRUE(says(ask(device.need<hoist_group_peer>(HOIST_GROUP_PEER).peer_enable, device.handle,
                         session.other_device().handle),
                     HOIST_UNSUPPORTED, "no direct path"));
  });
}

TEST_P(CudaLike, LeavesTheThreadAsItWasAndSparesAGraphCapture) {
  plugin.run([&](Session& session, Device& device) {
    const auto use = [&] {
      const std::intptr_t before = current();
      device.check_usable("threads", "the device");
      const AddKernel add = add_kernel(session);
      add.try_launch().ok("kernels", "kernel_launch");
      session.release(add.stream.handle);
      EXPECT_EQ(current(), before);
      int mode = 0;
      call("cuThreadExchangeStreamCaptureMode", "hipThreadExchangeStreamCaptureMode", &mode);
      EXPECT_EQ(mode, 0);
    };
    driver.set("capture=on");
    use();
    select_first_device();
    use();
    deselect();
  });
}

TEST_P(CudaLike, AStickyErrorLosesTheDeviceForEveryInstance) {
  const auto codes =
      is_cuda ? std::vector{226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911, 214, 4}
              : std::vector{700, 702, 710, 719, 214};
  for (const int code : codes) {
    plugin.run([&](Session& session, Device& device) {
      Session second(plugin.target);
      const Stream stream = device.create_stream();
      const Stream theirs = second.device().create_stream();
      // The double says it only once, so it is the plugin that must remember.
      const std::string record = either("cuEventRecord", "hipEventRecord");
      driver.set("fail=" + record + ":1:" + std::to_string(code));
      EXPECT_TRUE(says(try_mark(stream), HOIST_DEVICE_LOST, '(' + std::to_string(code) + ')'));
      EXPECT_TRUE(says(try_mark(theirs), HOIST_DEVICE_LOST, record));
      session.other_device().check_usable("lost", "the other device");
    });
  }
}

TEST_P(CudaLike, ALossReachesAsFarAsTheDriverSays) {
  plugin.run([&](Session& session, Device&) {
    const Stream other = session.other_device().create_stream();
    driver.set("loss=process,lose=1:0:700");
    EXPECT_TRUE(says(try_mark(other), HOIST_DEVICE_LOST,
                     either("CUDA_ERROR_ILLEGAL_ADDRESS", "hipErrorIllegalAddress")));
  });
}

TEST_P(CudaLike, AFollowerOnASoundDeviceFailsWithItsLeaderAndThenIsStill) {
  plugin.run([&](Session& session, Device& device) {
    Device& other = session.other_device();
    const Stream leader = device.create_stream();
    const Stream follower = other.create_stream();
    const Block block = other.allocate(16 * mebibyte);
    const Bytes back = other.pinned(16 * mebibyte);
    driver.set("hold=on");
    follower.follow(leader, leader.mark());
    follower.download(back, block.at());
    const std::uint64_t tick = follower.mark();
    driver.set("lose=1:0:700,hold=off");
    EXPECT_TRUE(says(try_wait(follower, tick), HOIST_DEVICE_LOST, "(700)"));
    conformance::fill(back, 1);
    session.release(follower.handle);
    EXPECT_TRUE(std::ranges::equal(back, other.pageable(back.size(), 1)));
    other.check_usable("lost", "the follower's device");
  });
}

TEST_P(CudaLike, AFailedPinningLeavesNoTrace) {
  plugin.run([&](Session&, Device& device) {
    if (!is_cuda) call("", "hipGetLastError");
    const auto latched = [&] { return is_cuda ? 0 : call("", "hipGetLastError"); };
    driver.set("fail=" + either("cuMemHostAlloc", "hipHostMalloc") + ":1:2," +
               "fail=" + either("cuMemHostRegister_v2", "hipHostRegister") + ":1:304");
    void* pointer = nullptr;
    EXPECT_TRUE(says(ask(device.need<hoist_group_pinning>(HOIST_GROUP_PINNING).pinned_allocate,
                         device.handle, mebibyte, &pointer),
                     HOIST_OUT_OF_MEMORY, either("OUT_OF_MEMORY", "hipErrorOutOfMemory")));
    EXPECT_EQ(latched(), 0);
    const Bytes range = device.pageable(mebibyte);
    EXPECT_TRUE(says(try_register(device, range), HOIST_FAILED, "(304)"));
    EXPECT_EQ(latched(), 0);
    device.check_usable("pin", "after pinning failed");
    EXPECT_EQ(latched(), 0) << "polling must not leave 'not ready' behind";
    try_register(device, range).ok("register", "the same range again");
    unregister(device, range);
  });
}

TEST_P(CudaLike, ARangeIsPinnedForTheWholeProcess) {
  plugin.run([&](Session&, Device& device) {
    Session second(plugin.target);
    const Bytes range = device.pageable(mebibyte);
    try_register(device, range).ok("register", "range_register");
    EXPECT_TRUE(says(try_register(second.other_device(), range.last(1)), HOIST_INVALID_ARGUMENT,
                     "pinned already"));
    unregister(device, range);
  });
}

TEST_P(CudaLike, ACopyMayCrossTheEdgesOfPinnedRanges) {
  plugin.run([](Session&, Device& device) {
    const Bytes data = device.pageable(5 * mebibyte, 1);
    const std::array ranges{data.subspan(mebibyte, mebibyte), data.subspan(2 * mebibyte, mebibyte)};
    for (const Bytes range : ranges) try_register(device, range).ok("register", "range_register");
    const Stream stream = device.create_stream();
    const Block block = device.allocate(data.size());
    stream.upload(block.at(), data);
    stream.finish();
    conformance::fill(data, 2);
    stream.download(data, block.at());
    stream.finish();
    EXPECT_TRUE(std::ranges::equal(data, device.pageable(data.size(), 1)));
    for (const Bytes range : ranges) unregister(device, range);
  });
}

TEST_P(CudaLike, RowsGoAsOneRectangleUnlessTheyCrossThePinnedEdge) {
  plugin.run([&](Session&, Device& device) {
    const auto& group = device.need<hoist_group_strided>(HOIST_GROUP_STRIDED);
    const Bytes data = device.pageable(2 * mebibyte, 1);
    try_register(device, data.first(mebibyte)).ok("register", "range_register");
    const Stream stream = device.create_stream();
    const Block block = device.allocate(mebibyte);
    const Bytes back = device.pageable(8);
    for (const std::uint64_t pitch : {mebibyte / 8, mebibyte / 4}) {
      ask(group.rows_to_device, device.handle, stream.handle, block.at(), data.data(),
          hoist_rows{8, 1, 1, pitch})
          .ok("strided", "rows_to_device");
      stream.download(back, block.at());
      stream.finish();
      for (std::size_t row = 0; row < 8; ++row) EXPECT_EQ(back[row], data[row * pitch]);
      EXPECT_EQ(driver.count(either("cuMemcpy2DAsync_v2", "hipMemcpy2DAsync").c_str()), 1);
    }
    unregister(device, data.first(mebibyte));
  });
}

TEST_P(CudaLike, EmptyCacheReturnsWhatTheDriversPoolHolds) {
  plugin.run([&](Session& session, Device&) {
    Device& first = session.other_device();
    const auto empty = [&] {
      ask(first.need<hoist_group_cache>(HOIST_GROUP_CACHE).cache_empty, first.handle)
          .ok("cache", "cache_empty");
      return driver.count("device memory");
    };
    session.release(first.allocate(mebibyte).memory);
    EXPECT_EQ(driver.count("device memory"), 0) << "the plugin itself holds nothing back";
    EXPECT_EQ(empty(), 0);
    EXPECT_EQ(driver.count(either("cuCtxSynchronize", "hipDeviceSynchronize").c_str()), 0);

    select_first_device();
    void* pointer = nullptr;
    void* null_stream = nullptr;
    call("cuMemAllocAsync", "hipMallocAsync", &pointer, mebibyte, null_stream);
    EXPECT_EQ(empty(), 1);
    call("cuMemFreeAsync", "hipFreeAsync", pointer, null_stream);
    deselect();
    EXPECT_EQ(empty(), 0);
  });
}

TEST_P(CudaLike, RefusesToImportWhatIsNotThisDevices) {
  plugin.run([](Session& session, Device& device) {
    const auto& group = device.need<hoist_group_import>(HOIST_GROUP_IMPORT);
    const auto refuses = [&](auto hook, auto... values) {
      return says(ask(hook, device.handle, values...), HOIST_INVALID_ARGUMENT, "cannot import");
    };
    hoist_memory* memory = nullptr;
    hoist_stream* stream = nullptr;
    const hoist_native on_host{HOIST_NATIVE_DEVICE_POINTER, device.pageable(64).data()};
    EXPECT_TRUE(refuses(group.memory_import, on_host, 64U, &memory));
    EXPECT_TRUE(refuses(group.memory_import, device.allocate(64).native, 65U, &memory));
    Device& other = session.other_device();
    EXPECT_TRUE(refuses(group.memory_import, other.allocate(64).native, 64U, &memory));
    hoist_native foreign = other.create_stream().native;
    EXPECT_TRUE(refuses(group.stream_import, foreign, &stream));
    foreign.value = reinterpret_cast<void*>(2);  // the per-thread default stream
    EXPECT_TRUE(refuses(group.stream_import, foreign, &stream));

    ask(group.stream_import, device.handle, hoist_native{foreign.kind, nullptr}, &stream)
        .ok("import", "the null stream");
    device.own(stream).finish();
  });
}

TEST_P(CudaLike, LeavesConversionToTheHostIfItsKernelDoesNotLoad) {
  driver.set("modules=refuse");
  plugin.run([&](Session&, Device& device) {
    const auto& group = device.need<hoist_group_convert>(HOIST_GROUP_CONVERT);
    for (const hoist_dtype from : {HOIST_DTYPE_BF16, HOIST_DTYPE_F16}) {
      EXPECT_TRUE(says(ask(group.convert_prepare, device.handle, HOIST_DTYPE_F32, from),
                       HOIST_UNSUPPORTED, either("NO_BINARY_FOR_GPU", "hipErrorNoBinaryForGpu")));
    }
    EXPECT_EQ(driver.count(either("cuModuleLoadDataEx", "hipModuleLoadData").c_str()), 1);
    device.check_usable("convert", "after its kernel was refused");
  });
}

TEST_P(CudaLike, ABadLaunchIsRefusedAndHarmsNothing) {
  plugin.run([&](Session& session, Device&) {
    AddKernel add = add_kernel(session);
    const auto refuses = [&](auto& field, auto value, const std::string& words) {
      const auto before = std::exchange(field, value);
      EXPECT_TRUE(says(add.try_launch(), HOIST_INVALID_ARGUMENT, words));
      field = before;
    };
    refuses(add.launch.group_size[1], 1025U, "1 x 1025 x 1 is over its limit of 1024");
    refuses(add.launch.groups[2], 0U, "are empty");
    refuses(add.launch.groups[1], 70'000U, "(1)");
    refuses(add.launch.shared_bytes, UINT32_MAX, "(1)");
    refuses(add.arguments[3].value_bytes, UINT64_MAX, "more than 4096 bytes");
    refuses(add.arguments[2].value, nullptr, "argument 2 is empty");
    add.launch.group_size[0] = 1024;
    if (!is_cuda) refuses(add.launch.groups[0], 1U << 22, "fewer than 2^32");
    add.launch.shared_bytes = 64 * 1024;
    add.try_launch().ok("kernels", "kernel_launch");
    add.stream.finish();
  });
}

TEST_P(CudaLike, HooksAreSafeAfterTheDriverHasEnded) {
  in_new_process([&] {
    // As for a global that owns a runtime: its destructor is registered before the driver's.
    static std::function<void()> at_exit;
    std::atexit([] { at_exit(); });
    static auto& kept = *new Plugin(GetParam().plugin, GetParam().file);
    auto* session = new Session(kept.target);
    session->device().check_usable("start", "the device");
    driver.set(either("leaks=fail", "leaks=ignore"));  // HIP must not be called at all
    at_exit = [session, stream = session->device().create_stream()] {
      if (try_mark(stream).status != HOIST_DEVICE_LOST) std::_Exit(1);
      delete session;
    };
  });
}

#if defined(CUDA_DOUBLE_FILE) && defined(HIP5_DOUBLE_FILE)
TEST(CudaAndRocm, KeepTheirOwnSymbolsAndDevicesInOneProcess) {
  const std::array<Double, 3> drivers{Double(CUDA_DOUBLE_FILE, "devices=2"),
                                      Double(HIP5_DOUBLE_FILE, "devices=3"),
                                      Double(HIP6_DOUBLE_FILE, "devices=4")};
  const std::array<Plugin, 3> plugins{Plugin("cuda", CUDA_DOUBLE_FILE),
                                      Plugin("rocm", HIP5_DOUBLE_FILE),
                                      Plugin("rocm", HIP6_DOUBLE_FILE)};
  std::array<Session, 3> sessions{Session(plugins[0].target), Session(plugins[1].target),
                                  Session(plugins[2].target)};
  const Bytes data = sessions[0].device().pageable(mebibyte, 1);
  for (std::size_t index = 0; index < sessions.size(); ++index) {
    EXPECT_EQ(sessions[index].device_count, index + 2);
    Device& device = sessions[index].device();
    const Block block = device.allocate(mebibyte);
    const Stream stream = device.create_stream();
    stream.upload(block.at(), data);
    stream.download(data, block.at());
    stream.finish();
  }
  EXPECT_TRUE(std::ranges::equal(data, sessions[0].device().pageable(mebibyte, 1)));
  for (const Double& driver : drivers) EXPECT_EQ(driver.count("device memory"), 1);
  for (const char* symbol : {"cuInit", "hipInit", "hoist_plugin_entry"}) {
    EXPECT_EQ(dlsym(RTLD_DEFAULT, symbol), nullptr) << symbol;
  }
  drivers[0].set("lose=1:0:700");
  sessions[1].device().check_usable("lost", "a device of the other vendor");
}
#endif

}  // namespace
}  // namespace hoist::drivers
