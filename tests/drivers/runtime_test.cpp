// The public API over the vendors' plugins on their doubles. A violation or a leak fails a test.
#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>

#include "drivers/double.hpp"
#include "support/layered_model.hpp"

namespace hoist::embedded {
extern const std::string_view conform_ptx, conform_hip, conform_spirv;
}

namespace hoist::drivers {
namespace {

using testing_support::Bytes;
using testing_support::LayeredModel;
using testing_support::make_runtime;
using testing_support::random_bytes;
using testing_support::read_back;
using testing_support::throws;

constexpr std::size_t mebibyte = 1 << 20;

struct Vendor {
  const char* label;
  std::string backend;
  const char* file;
  ImageFormat format;
  const std::string_view* image;
  NativeKind stream_kind;
  const char* lose_second_device;
  const char* invalid_value;  ///< a status after which the device works on
  std::vector<std::string> stream_calls;
  const char* peer_call;  ///< null if a peer copy is an ordinary one to the driver
};
void PrintTo(const Vendor& vendor, std::ostream* out) { *out << vendor.label; }  // NOLINT

const std::vector<Vendor> vendors{
#ifdef CUDA_DOUBLE_FILE
    {"Cuda",
     "cuda",
     CUDA_DOUBLE_FILE,
     ImageFormat::ptx,
     &embedded::conform_ptx,
     NativeKind::cuda_stream,
     "lose=1:0:700",
     "1",
     {"cuStreamWaitEvent", "cuEventQuery", "cuEventRecord", "cuMemcpyHtoDAsync_v2"},
     "cuMemcpyPeerAsync"},
#endif
#ifdef HIP5_DOUBLE_FILE
    {"Hip5",
     "rocm",
     HIP5_DOUBLE_FILE,
     ImageFormat::hip_source,
     &embedded::conform_hip,
     NativeKind::hip_stream,
     "lose=1:0:700",
     "1",
     {"hipStreamWaitEvent", "hipEventQuery", "hipEventRecord", "hipMemcpyAsync"},
     "hipMemcpyPeerAsync"},
    {"Hip6",
     "rocm",
     HIP6_DOUBLE_FILE,
     ImageFormat::hip_source,
     &embedded::conform_hip,
     NativeKind::hip_stream,
     "lose=1:0:700",
     "1",
     {"hipStreamWaitEvent", "hipEventQuery", "hipEventRecord", "hipMemcpyAsync"},
     "hipMemcpyPeerAsync"},
#endif
#ifdef LEVEL_ZERO_DOUBLE_FILE
    {"LevelZero",
     "xpu",
     LEVEL_ZERO_DOUBLE_FILE,
     ImageFormat::spirv,
     &embedded::conform_spirv,
     NativeKind::ze_command_list,
     "loss=reported,lose=1:0:0x70000001",
     "0x78000004",
     {"zeCommandListAppendWaitOnEvents", "zeEventQueryStatus", "zeCommandListAppendBarrier",
      "zeCommandListAppendMemoryCopy"},
     nullptr},
#endif
};

std::string library_setting(const Vendor& vendor) {
  return "backends." + vendor.backend + ".library=" + vendor.file;
}

Buffer upload(const Runtime& runtime, const Device& device, const Bytes& bytes) {
  Buffer buffer = device.allocate(bytes.size());
  runtime.copy(std::span(bytes), buffer).wait();
  return buffer;
}

/// What the suite's kernel makes of these bytes.
Bytes added(Bytes bytes, std::uint32_t addend) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += 4) {
    std::uint32_t word = 0;
    std::memcpy(&word, &bytes[offset], 4);
    word += addend;
    std::memcpy(&bytes[offset], &word, 4);
  }
  return bytes;
}

void expect_right_pass(const Runtime& runtime, const Device& device, const Model& model,
                       const LayeredModel& file) {
  for (std::size_t layer = 0; layer < file.layers(); ++layer) {
    const Lease lease = model.lease(layer, device.stream());
    const OperationOptions arrived{.after = {runtime.record(device.stream())}};
    EXPECT_TRUE(read_back(runtime, lease["b"].buffer, arrived) == file.b(layer)) << layer;
  }
}

class OnADouble : public testing::TestWithParam<Vendor> {
 protected:
  [[nodiscard]] Runtime start(std::vector<std::string> settings = {}) const {
    settings.push_back(library_setting(vendor));
    return make_runtime(settings);
  }

  /// Not the first, on which a core that forgets to choose a device would get by.
  [[nodiscard]] Device second(const Runtime& runtime) const {
    return runtime.device(vendor.backend + ":1");
  }

  [[nodiscard]] Module module_on(const Device& device) const {
    return device.load_module(vendor.format, std::as_bytes(std::span(*vendor.image)));
  }

  static void add(const Stream& stream, const Module& module, const Buffer& in, const Buffer& out,
                  std::uint32_t addend) {
    const auto count = static_cast<std::uint32_t>(in.bytes() / 4);
    stream.launch(module.kernel("conform_add"), {{count / 64, 1, 1}, {64, 1, 1}},
                  {in, out, addend, count});
  }

  const Vendor& vendor = GetParam();
  const Double driver{vendor.file};
  const Bytes data = random_bytes(4096, 1);
};

TEST_P(OnADouble, AKernelIsFoundByNameAndKeepsItsModuleAndBuffersAlive) {
  const Runtime runtime = start();
  const Device device = second(runtime);
  const Buffer out = device.allocate(data.size());
  add(device.stream(), module_on(device), upload(runtime, device, data), out, 7);
  EXPECT_EQ(read_back(runtime, out, {.after = {runtime.record(device.stream())}}), added(data, 7));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"absent"},
                     [&] { return module_on(device).kernel("absent"); }));
}

TEST_P(OnADouble, ImportedStreamsAndBuffersAreUsedAndLeftAlive) {
  std::optional<Stream> own_stream;
  const Runtime runtime = start();
  const Device device = second(runtime);
  own_stream = device.create_stream();
  const Buffer own = upload(runtime, device, data);
  const Buffer out = device.allocate(data.size());
  {
    const Stream stream = device.import_stream(own_stream->native());
    EXPECT_EQ(stream.native().value, own_stream->native().value);
    add(stream, module_on(device), device.import_buffer(own.native(), own.bytes()), out, 3);
    stream.synchronize();
  }
  EXPECT_EQ(device.memory().active_bytes, 2 * data.size());
  add(*own_stream, module_on(device), out, own, 4);
  own_stream->synchronize();
  EXPECT_EQ(read_back(runtime, own), added(data, 7));
}

TEST_P(OnADouble, BuffersOfOneStreamAreReusedAtOnceAndLaunchesOnAnotherFollowIt) {
  const Runtime runtime = start();
  const Device device = second(runtime);
  const Stream stream = device.stream();
  const Stream other = device.create_stream();
  const Module kernels = module_on(device);
  Buffer sum = upload(runtime, device, data);
  stream.occupy(Seconds(0.005));
  for (int step = 0; step < 10; ++step) {
    Buffer next = device.allocate(data.size(), stream);
    add(stream, kernels, sum, next, 1);
    sum = std::move(next);
  }
  EXPECT_LE(device.memory().peak_active_bytes, 3 * data.size());
  const Buffer out = device.allocate(data.size());
  add(other, kernels, std::exchange(sum, {}), out, 2);
  other.synchronize();
  EXPECT_EQ(read_back(runtime, out), added(data, 12));
}

TEST_P(OnADouble, ANullStreamIsTheDefaultStreamWhereThereIsOne) {
  const Runtime runtime = start();
  const Device device = second(runtime);
  const auto import = [&] { return device.import_stream({vendor.stream_kind, nullptr}); };
  if (vendor.backend == "xpu") {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"no default stream"}, import));
    return;
  }
  const Stream stream = import();
  const Buffer out = device.allocate(data.size());
  add(stream, module_on(device), upload(runtime, device, data), out, 5);
  EXPECT_EQ(read_back(runtime, out, {.after = {runtime.record(stream)}}), added(data, 5));
}

TEST_P(OnADouble, HostAndKernelsShareUnifiedMemory) {
  const Runtime runtime = start();
  const Device device = second(runtime);
  const Buffer in = device.allocate_unified(data.size());
  const Buffer out = device.allocate_unified(data.size());
  EXPECT_EQ(device.memory().reserved_bytes, 2 * data.size());
  std::ranges::copy(data, in.data<std::byte>());
  add(device.stream(), module_on(device), in, out, 9);
  device.stream().synchronize();
  EXPECT_EQ(Bytes(out.data<std::byte>(), out.data<std::byte>() + data.size()), added(data, 9));
}

TEST_P(OnADouble, TimestampsSpanTheWorkBetweenThem) {
  const Runtime runtime = start();
  const Stream stream = second(runtime).stream();
  const Timestamp before = stream.timestamp();
  stream.occupy(Seconds(0.005));
  EXPECT_GE(stream.timestamp().since(before).count(), 0.004);
}

TEST_P(OnADouble, EmptyingTheCacheGivesFreedMemoryBackToTheDriver) {
  const Runtime runtime = start();
  const Device device = second(runtime);
  const std::uint64_t at_first = device.memory().free_bytes;
  std::optional<Buffer> buffer = device.allocate(16 * mebibyte);
  EXPECT_LE(device.memory().free_bytes, at_first - 15 * mebibyte);
  buffer.reset();
  device.empty_cache();
  EXPECT_GE(device.memory().free_bytes, at_first);
}

TEST_P(OnADouble, ADeviceIsFoundByItsUuid) {
  const Runtime runtime = start();
  const DeviceInfo info = second(runtime).info();
  ASSERT_FALSE(info.uuid.empty());
  const std::string name = vendor.backend == "rocm" ? "hip" : vendor.backend;
  EXPECT_EQ(runtime.device(name + ":" + info.uuid).info().id, vendor.backend + ":1");
  EXPECT_EQ(runtime.device(name).info().id, vendor.backend + ":0");
}

TEST_P(OnADouble, ACopyBetweenTwoDevicesArrivesWithOrWithoutAPeerLink) {
  const Bytes bytes = random_bytes(mebibyte + 3, 2);
  for (const bool linked : {false, true}) {
    driver.set(linked ? "peer=on" : "peer=off");
    const Runtime runtime = start({"transfers.chunk=256KiB"});
    const Buffer to = second(runtime).allocate(bytes.size());
    runtime.copy(upload(runtime, runtime.device(vendor.backend), bytes), to).wait();
    EXPECT_TRUE(read_back(runtime, to) == bytes);
    if (vendor.peer_call != nullptr) {
      EXPECT_EQ(driver.count(vendor.peer_call) > 0, linked);
    }
  }
}

TEST_P(OnADouble, AnApuAndTheCpuTogetherStayWithinTheHostsMemory) {
  driver.set("integrated=on");
  const Runtime runtime = start({"host.memory=8MiB"});
  const Device apu = second(runtime);
  const Device cpu = runtime.device("cpu");
  ASSERT_TRUE(apu.info().shares_host_memory);
  for (const auto& order : {std::pair(apu, cpu), std::pair(cpu, apu)}) {
    const Buffer most = order.first.allocate(5 * mebibyte);
    EXPECT_TRUE(throws(ErrorCode::out_of_memory, {order.second.info().id, "host.memory"},
                       [&] { return order.second.allocate(3 * mebibyte + 1); }));
    EXPECT_EQ(order.second.allocate(3 * mebibyte).bytes(), 3 * mebibyte);
  }

  const LayeredModel file(12, mebibyte / 2);
  const Buffer most = cpu.allocate(5 * mebibyte);
  const Model model = runtime.load(file.open(), apu);
  expect_right_pass(runtime, apu, model, file);
  EXPECT_LE(apu.memory().reserved_bytes, 3 * mebibyte);
}

TEST_P(OnADouble, ModeSharedReadsWeightsIntoUnifiedMemoryWithoutStaging) {
  driver.set("integrated=on");
  const Runtime runtime = start({"devices." + std::string(vendor.backend) + ".mode=shared"});
  const Device apu = second(runtime);
  const LayeredModel file(12, mebibyte / 2);
  const Model model = runtime.load(file.open(), apu, {.memory = 3 * mebibyte});
  runtime.prepare({model}).wait();
  EXPECT_EQ(runtime.host_memory().peak_pinned_bytes, 0);
  expect_right_pass(runtime, apu, model, file);
}

TEST_P(OnADouble, ALostDeviceFailsItsOperationsAndLeasesWhileAnotherVendorsGoesOn) {
  const auto other = std::ranges::find_if(
      vendors, [&](const Vendor& candidate) { return candidate.backend != vendor.backend; });
  if (other == vendors.end()) GTEST_SKIP() << "only one vendor's plugin was built";
  const Double other_driver(other->file);
  const Runtime runtime = start({library_setting(*other)});
  const LayeredModel file(8, mebibyte / 4);
  const Device doomed = second(runtime);
  const Device spared = runtime.device(other->backend);
  const Model lost_model = runtime.load(file.open(), doomed, {.memory = mebibyte});
  const Model model = runtime.load(file.open(), spared, {.memory = mebibyte});
  const Buffer in = upload(runtime, doomed, data);
  const Buffer out = doomed.allocate(data.size());
  const Module module = module_on(doomed);

  driver.set("hold=on");
  add(doomed.stream(), module, in, out, 1);
  const Operation kernel = runtime.record(doomed.stream());
  const Operation copy = runtime.copy(out, spared.allocate(data.size()), {.after = {kernel}});
  driver.set(std::string(vendor.lose_second_device) + ",hold=off");

  EXPECT_TRUE(throws(ErrorCode::device_lost, {doomed.info().id}, [&] { kernel.wait(); }));
  EXPECT_TRUE(throws(ErrorCode::device_lost, {doomed.info().id}, [&] { copy.wait(); }));
  EXPECT_TRUE(throws(ErrorCode::device_lost, {doomed.info().id}, [&] {
    for (std::size_t i = 0; i < file.layers(); ++i) lost_model.lease(i, doomed.stream()).release();
  }));
  expect_right_pass(runtime, spared, model, file);
}

TEST_P(OnADouble, AModelStreamsAgainAfterOneCallOnAStreamHasFailed) {
  const LayeredModel file(4, 64 * kib);
  const Runtime runtime = start();
  const Device device = second(runtime);
  const Model model = runtime.load(file.open(), device, {.memory = 128 * kib});
  expect_right_pass(runtime, device, model, file);
  int errors = 0;
  const auto works = [&](const std::function<void()>& body) {
    try {
      body();
      return true;
    } catch (const Error& error) {
      EXPECT_NE(error.code(), ErrorCode::device_lost) << error.what();
      ++errors;
      return false;
    }
  };
  for (const std::string& call : vendor.stream_calls) {
    for (const char* nth : {":1:", ":2:", ":5:"}) {
      driver.set("fail=" + call + nth + vendor.invalid_value);
      // Each group whose load has failed says so once.
      for (int tries = 0, right = 0; right < 3; ++tries) {
        ASSERT_LT(tries, 20) << call << nth;
        right += works([&] { expect_right_pass(runtime, device, model, file); }) ? 1 : 0;
        works([&] { device.stream().synchronize(); });
      }
    }
  }
  EXPECT_GT(errors, 0);
}

INSTANTIATE_TEST_SUITE_P(Runtime, OnADouble, testing::ValuesIn(vendors),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OnADouble);

#if defined(CUDA_DOUBLE_FILE) && defined(HIP6_DOUBLE_FILE) && defined(LEVEL_ZERO_DOUBLE_FILE)

class ThreeVendors : public testing::Test {
 protected:
  const Double cuda{CUDA_DOUBLE_FILE, "devices=1"};
  const Double hip{HIP6_DOUBLE_FILE, "devices=3"};
  const Double level_zero{LEVEL_ZERO_DOUBLE_FILE};
  const Runtime runtime = make_runtime(
      {"backends.cuda.library=" CUDA_DOUBLE_FILE, "backends.rocm.library=" HIP6_DOUBLE_FILE,
       "backends.xpu.library=" LEVEL_ZERO_DOUBLE_FILE, "transfers.chunk=256KiB"});
};

// Each double reports a pointer that another's driver made, so the bytes cannot take a short cut.
TEST_F(ThreeVendors, ATensorTravelsThroughAllOfThemIntact) {
  const Bytes bytes = random_bytes(3 * mebibyte + 5, 3);
  Buffer here = runtime.device("cuda").allocate(bytes.size());
  Operation last = runtime.copy(std::span(bytes), here);
  for (const char* id : {"rocm:2", "xpu:1", "cuda"}) {
    const Buffer next = runtime.device(id).allocate(bytes.size());
    last = runtime.copy(here, next, {.after = {last}});
    here = next;
  }
  EXPECT_TRUE(read_back(runtime, here, {.after = {last}}) == bytes);
  EXPECT_EQ(cuda.count("cuMemcpyPeerAsync") + hip.count("hipMemcpyPeerAsync"), 0);
}

TEST_F(ThreeVendors, ColumnsTravelThroughAllOfThemAndChangeTheirDtype) {
  constexpr std::uint64_t rows = 300;
  constexpr std::uint64_t columns = 500;
  std::vector<float> sent(rows * columns);
  for (std::size_t i = 0; i < sent.size(); ++i) sent[i] = static_cast<float>(i % 251);
  TensorView here(sent, DType::f32, {rows, columns});
  for (const auto& [id, dtype] : {std::pair("cuda", DType::f32),
                                  {"rocm:2", DType::f16},
                                  {"rocm:2", DType::bf16},
                                  {"xpu:1", DType::f32}}) {
    const Shape wider{rows, columns + 9};
    const TensorView next =
        TensorView(runtime.device(id).allocate(bytes_of(dtype, wider)), dtype, wider)
            .sliced(1, 3, columns);
    runtime.copy(here, next);
    here = next;
  }
  std::vector<float> seen(sent.size());
  runtime.copy(here, {seen, DType::f32, {rows, columns}}).wait();
  EXPECT_TRUE(seen == sent);
}

TEST_F(ThreeVendors, EachKeepsItsOwnSymbolsAndDevices) {
  EXPECT_EQ(runtime.device("cuda").info().name, "CUDA double");
  EXPECT_EQ(runtime.device("rocm:2").info().name, "HIP double");
  EXPECT_TRUE(
      throws(ErrorCode::not_found, {"only cuda:0"}, [&] { return runtime.device("cuda:1"); }));
  for (const char* symbol : {"hoist_plugin_entry", "cuInit", "hipInit"}) {
    EXPECT_EQ(dlsym(RTLD_DEFAULT, symbol), nullptr) << symbol;
  }
  const Buffer on_cuda = runtime.device("cuda").allocate(mebibyte);
  EXPECT_NE(cuda.live_objects(), "");
  EXPECT_EQ(hip.live_objects(), "");
}

#endif

}  // namespace
}  // namespace hoist::drivers
