// The doubles of libamdhip64 catch a caller that breaks a contract, and are as awkward as allowed.
#include "drivers/double.hpp"

#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <array>
#include <cstdlib>
#include <string>
#include <thread>

#include "drivers/hip/double/code_object.hpp"

namespace hoist::drivers {
namespace {

class HipDouble : public testing::TestWithParam<int> {
 protected:
  HipDouble() {
    call("hipStreamCreateWithFlags", &stream, hipStreamNonBlocking);
    call("hipEventCreateWithFlags", &event, 0);
    call("hipMalloc", &block, host.size());
    call("hipGetLastError");
  }
  void TearDown() override {
    driver.set("hold=off");
    call("hipSetDevice", 0);
    call("hipFree", block);
    call("hipEventDestroy", event);
    call("hipStreamDestroy", stream);
  }

  template <class... Values>
  int call(const char* name, Values... values) const {
    return driver.function<int(Values...)>(name)(values...);
  }
  [[nodiscard]] testing::AssertionResult caught(const char* words) const {
    const std::string violations = driver.take_violations();
    return testing::AssertionResult(violations.find(words) != std::string::npos) << violations;
  }

  const bool old = GetParam() == 5;
  const Double driver{old ? HIP5_DOUBLE_FILE : HIP6_DOUBLE_FILE, "target=gfx1100"};
  hipStream_t stream = nullptr;
  hipEvent_t event = nullptr;
  void* block = nullptr;
  std::array<char, 4096> host{};
};

INSTANTIATE_TEST_SUITE_P(, HipDouble, testing::Values(5, 6), testing::PrintToStringParamName());

TEST_P(HipDouble, HasTheSymbolsAndLayoutsOfItsVersion) {
  EXPECT_EQ(driver.function<void>("hiprtcCompileProgram") != nullptr, old);
  EXPECT_EQ(driver.function<void>("hipGetDevicePropertiesR0600") == nullptr, old);
  EXPECT_EQ(driver.function<void>("hipLaunchHostFunc"), nullptr);
  EXPECT_EQ(driver.function<void>("hipGetProcAddress"), nullptr);
  call("hipGetDeviceProperties", host.data(), 0);
  EXPECT_STREQ(&host[396], "gfx1100");
  EXPECT_EQ(host[792], 0);
  if (!old) {
    call("hipGetDevicePropertiesR0600", host.data(), 0);
    EXPECT_STREQ(&host[1160], "gfx1100");
    EXPECT_EQ(host[396], '?');
  }
  std::array<int, 16> attributes{};
  call("hipPointerGetAttributes", attributes.data(), block);
  EXPECT_EQ(attributes[0], old ? 1 : 2) << "hipMemoryTypeDevice";
  EXPECT_EQ(call("hipPointerGetAttributes", attributes.data(), host.data()), old ? 1 : 0);
  driver.set("devices=0");
  EXPECT_EQ(call("hipInit", 0), old ? 101 : 100);
  driver.set("devices=2");
}

TEST_P(HipDouble, KeepsTheDeviceAndTheLastErrorForEachThread) {
  call("hipSetDevice", 1);
  EXPECT_EQ(call("hipEventRecord", event, stream), hipErrorInvalidHandle);
  EXPECT_TRUE(caught("not the current one"));
  std::thread([&] {
    EXPECT_EQ(call("hipEventRecord", event, stream), hipSuccess);
    EXPECT_EQ(call("hipGetLastError"), hipSuccess);
  }).join();
  call("hipSetDevice", 0);
  EXPECT_EQ(call("hipGetLastError"), hipErrorInvalidHandle);
  EXPECT_EQ(call("hipGetLastError"), hipSuccess);
}

TEST_P(HipDouble, CatchesMisuseOfMemory) {
  void* nothing = &nothing;
  EXPECT_EQ(call("hipMalloc", &nothing, std::size_t{0}), hipSuccess);
  EXPECT_EQ(nothing, nullptr);
  EXPECT_TRUE(caught("0 bytes"));
  call("hipHostRegister", host.data(), host.size(), 0);
  EXPECT_EQ(call("hipHostRegister", host.data(), host.size(), 0), hipSuccess);
  EXPECT_TRUE(caught("registered twice"));
  call("hipHostUnregister", host.data());
  call("hipMemcpyAsync", host.data(), block, host.size(), hipMemcpyHostToDevice, stream);
  EXPECT_TRUE(caught("direction"));
}

TEST_P(HipDouble, BlocksInAnUnpinnedCopyAndInUnregistering) {
  driver.set("jitter_us=5000");
  hipStream_t slow = nullptr;
  call("hipStreamCreateWithFlags", &slow, hipStreamNonBlocking);
  call("hipMemcpyAsync", host.data(), block, std::size_t{1}, hipMemcpyDeviceToHost, slow);
  EXPECT_NE(host[0], 0);
  call("hipHostRegister", host.data(), host.size(), 0);
  call("hipMemcpyAsync", host.data(), block, host.size(), hipMemcpyDeviceToHost, slow);
  call("hipHostUnregister", host.data());
  EXPECT_NE(host.back(), 0);
  call("hipStreamDestroy", slow);
}

TEST_P(HipDouble, CatchesMisuseOfStreamsAndEvents) {
  hipStream_t other = nullptr;
  call("hipStreamCreateWithFlags", &other, hipStreamNonBlocking);
  driver.set("hold=on");
  call("hipEventRecord", event, other);
  EXPECT_EQ(call("hipEventQuery", event), hipErrorNotReady);
  EXPECT_EQ(call("hipGetLastError"), hipErrorNotReady);
  call("hipEventRecord", event, other);
  EXPECT_TRUE(caught("still pending"));
  call("hipStreamDestroy", other);
  EXPECT_TRUE(caught("not drained"));
  call("hipStreamWaitEvent", other, event, 0);
  EXPECT_TRUE(caught("not a live stream"));
}

TEST_P(HipDouble, CatchesACallbackThatCallsIt) {
  const hipStreamCallback_t callback = [](hipStream_t, hipError_t status, void* function) {
    if (status == hipSuccess) reinterpret_cast<int (*)()>(function)();
  };
  call("hipStreamAddCallback", stream, callback, driver.function<void>("hipDeviceSynchronize"), 0);
  call("hipStreamSynchronize", stream);
  EXPECT_TRUE(caught("from a host function"));
}

TEST_P(HipDouble, CatchesBadLaunches) {
  std::string image = hip::make_code_object("gfx1100\nconform_add\n");
  hipModule_t module = nullptr;
  hipFunction_t function = nullptr;
  call("hipModuleLoadData", &module, image.data());
  call("hipModuleGetFunction", &function, module, "conform_add");
  unsigned one = 1;
  std::array<void*, 4> each{&block, &block, &one, &one};
  std::size_t bytes = 16;
  std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, host.data(),
                             HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
  const auto launch = [&](unsigned grid, unsigned threads, void** pointers, void** packed) {
    return call("hipModuleLaunchKernel", function, grid, 1, 1, threads, 1, 1, 0, stream, pointers,
                packed);
  };
  launch(1U << 22, 1024, nullptr, extra.data());
  EXPECT_TRUE(caught("2^32"));
  launch(1, 1, nullptr, extra.data());
  EXPECT_TRUE(caught("too short"));
  EXPECT_EQ(launch(1, 1025, nullptr, extra.data()), hipErrorLaunchFailure);
  launch(1, 1, each.data(), nullptr);
  EXPECT_EQ(static_cast<bool>(caught("only extra")), old);
  image[sizeof(Elf64_Ehdr)] = '?';
  call("hipModuleGetFunction", &function, module, "conform_add");
  EXPECT_TRUE(caught("image changed"));
  call("hipStreamSynchronize", stream);
  call("hipModuleUnload", module);
}

TEST_P(HipDouble, CatchesACallAfterItsExitHandlers) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto exit_late = [&] {
    static auto* const synchronize = driver.function<int()>("hipDeviceSynchronize");
    std::atexit([] { synchronize(); });
    call("hipInit", 0);
    driver.set("leaks=ignore");
    std::exit(0);
  };
  EXPECT_EXIT(exit_late(), testing::ExitedWithCode(70), "the runtime is gone");
}

}  // namespace
}  // namespace hoist::drivers
