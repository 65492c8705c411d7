// The double of libcuda catches a caller that breaks a contract, and is as awkward as allowed.
#include "drivers/double.hpp"

#include <cuda.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <atomic>
#include <string>
#include <thread>

// The name is expanded first, so this calls the symbol that cuda.h means by it.
#define TEXT_OF(name) #name
#define CU(name, ...) driver.function<decltype(name)>(TEXT_OF(name))(__VA_ARGS__)

namespace hoist::drivers {
namespace {

constexpr std::size_t bytes = 1 << 20;

class CudaDouble : public testing::Test {
 protected:
  CudaDouble() {
    CU(cuInit, 0);
    for (const int device : {0, 1}) CU(cuDevicePrimaryCtxRetain, &contexts[device], device);
    CU(cuCtxSetCurrent, contexts[0]);
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    CU(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    CU(cuMemAlloc, &block, bytes);
  }
  void TearDown() override {
    driver.set("hold=off,capture=off");
    CU(cuCtxSetCurrent, contexts[0]);
    CU(cuCtxSynchronize);
    CU(cuMemFree, block);
    CU(cuEventDestroy, event);
    CU(cuStreamDestroy, stream);
    CU(cuCtxSetCurrent, nullptr);
    for (const int device : {0, 1}) CU(cuDevicePrimaryCtxRelease, device);
    munmap(host, bytes);
  }

  [[nodiscard]] testing::AssertionResult caught(const char* words) const {
    const std::string violations = driver.take_violations();
    return testing::AssertionResult(violations.find(words) != std::string::npos) << violations;
  }
  [[nodiscard]] CUresult load(const std::string& ptx) const {
    CUmodule module = nullptr;
    const CUresult result = CU(cuModuleLoadDataEx, &module, ptx.c_str(), 0, nullptr, nullptr);
    return result == CUDA_SUCCESS ? CU(cuModuleUnload, module) : result;
  }

  const Double driver{CUDA_DOUBLE_FILE};
  CUcontext contexts[2] = {};
  CUstream stream = nullptr;
  CUevent event = nullptr;
  CUdeviceptr block = 0;
  char* host = static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_F(CudaDouble, CatchesACallWithoutTheRightContext) {
  std::thread([&] {
    CUcontext retained = nullptr;
    CU(cuDevicePrimaryCtxRetain, &retained, 0);
    EXPECT_EQ(CU(cuEventRecord, event, stream), CUDA_ERROR_INVALID_CONTEXT);
    CU(cuDevicePrimaryCtxRelease, 0);
  }).join();
  EXPECT_TRUE(caught("no context is current"));
  CU(cuCtxPushCurrent, contexts[1]);
  CU(cuEventRecord, event, stream);
  EXPECT_TRUE(caught("not the current one"));
  CU(cuEventRecord, event, nullptr);
  EXPECT_TRUE(caught("different devices"));
  CU(cuCtxPopCurrent, &contexts[1]);
}

TEST_F(CudaDouble, CatchesTheWrongVersionOfASymbol) {
  const auto call = [&](const char* symbol) { driver.function<int()>(symbol)(); };
  call("cuMemAlloc");
  EXPECT_TRUE(caught("old form"));
  call("cuEventElapsedTime_v2");
  EXPECT_TRUE(caught("lack this symbol"));
  call("cuCtxCreate_v2");
  EXPECT_TRUE(caught("primary context"));
  void* function = &function;
  EXPECT_EQ(CU(cuGetProcAddress, "cuNothing", &function, 12000, 0, nullptr), CUDA_SUCCESS);
  EXPECT_EQ(function, nullptr);
  CU(cuGetProcAddress, "cuCtxSynchronize", &function, 13000, 0, nullptr);
  EXPECT_TRUE(caught("newer than the driver's"));
}

TEST_F(CudaDouble, CatchesMisuseOfMemory) {
  CUdeviceptr other = 0;
  EXPECT_EQ(CU(cuMemAlloc, &other, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_TRUE(caught("0 bytes"));
  CU(cuMemcpyDtoHAsync, host, block, 1, stream);
  CU(cuStreamSynchronize, stream);
  EXPECT_NE(host[0], 0) << "new memory is not cleared";
  CU(cuMemcpyHtoDAsync, block + 1, host, bytes, stream);
  EXPECT_TRUE(caught("over the edge"));
  CU(cuMemcpyDtoDAsync, block, reinterpret_cast<CUdeviceptr>(host), 1, stream);
  EXPECT_TRUE(caught("direction"));

  CU(cuMemAlloc, &other, bytes);
  driver.set("hold=on");
  CU(cuMemcpyDtoDAsync, block, other, bytes, stream);
  CU(cuMemFree, other);
  EXPECT_TRUE(caught("while queued work uses it"));
}

TEST_F(CudaDouble, ReturnsEarlyFromACopyOfPageableMemory) {
  driver.set("hold=on");
  CU(cuMemcpyHtoDAsync, block, host, 1, stream);
  CU(cuMemcpyDtoHAsync, host + 1, block, 1, stream);
  host[0] = 7;
  driver.set("hold=off");
  CU(cuStreamSynchronize, stream);
  EXPECT_EQ(host[1], 7);
}

TEST_F(CudaDouble, CatchesMisuseOfPinning) {
  ASSERT_EQ(CU(cuMemHostRegister, host, 8192, 0), CUDA_SUCCESS);
  EXPECT_EQ(CU(cuMemHostRegister, host + 4096, 8192, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  CU(cuMemHostUnregister, host + 4096);
  EXPECT_TRUE(caught("not a live registered memory"));
  CU(cuMemcpyHtoDAsync, block, host, 8193, stream);
  EXPECT_TRUE(caught("over the edge"));

  CU(cuCtxSetCurrent, contexts[1]);
  CUdeviceptr other = 0;
  CU(cuMemAlloc, &other, 1);
  CU(cuMemcpyHtoDAsync, other, host, 1, nullptr);
  EXPECT_TRUE(caught("not portable"));
  CU(cuMemFree, other);
  CU(cuMemHostUnregister, host);

  mprotect(host, bytes, PROT_READ);
  EXPECT_EQ(CU(cuMemHostRegister, host, bytes, 0), CUDA_ERROR_INVALID_VALUE);
  driver.set("read_only=off");
  CU(cuMemHostRegister, host, bytes, CU_MEMHOSTREGISTER_READ_ONLY);
  EXPECT_TRUE(caught("READ_ONLY is not supported"));
}

TEST_F(CudaDouble, CatchesMisuseOfStreamsAndEvents) {
  EXPECT_EQ(CU(cuEventQuery, event), CUDA_SUCCESS);
  EXPECT_TRUE(caught("never recorded"));
  CU(cuStreamWaitEvent, stream, event, 0);
  EXPECT_TRUE(caught("orders nothing"));
  CU(cuEventRecord, event, stream);
  CU(cuEventSynchronize, event);
  EXPECT_TRUE(caught("it spins"));
  float time = 0;
  driver.function<CUresult(float*, CUevent, CUevent)>("cuEventElapsedTime")(&time, event, event);
  EXPECT_TRUE(caught("timed events"));

  CUstream blocking = nullptr;
  CU(cuStreamCreate, &blocking, CU_STREAM_DEFAULT);
  EXPECT_TRUE(caught("null stream"));
  driver.set("hold=on");
  CU(cuEventRecord, event, blocking);
  CU(cuStreamDestroy, blocking);
  EXPECT_EQ(CU(cuEventQuery, event), CUDA_ERROR_NOT_READY) << "destroying does not wait";
  driver.set("capture=on");
  CU(cuEventQuery, event);
  EXPECT_TRUE(caught("capturing"));
}

TEST_F(CudaDouble, CatchesAHostFunctionThatCallsIt) {
  CU(
      cuLaunchHostFunc, stream,
      [](void* function) { reinterpret_cast<decltype(&cuCtxSynchronize)>(function)(); },
      driver.function<void>("cuCtxSynchronize"));
  CU(cuStreamSynchronize, stream);
  EXPECT_TRUE(caught("from a host function"));
}

TEST_F(CudaDouble, AStickyErrorStaysAndSkipsHostFunctions) {
  bool called = false;
  driver.set("hold=on");
  CU(cuLaunchHostFunc, stream, [](void* flag) { *static_cast<bool*>(flag) = true; }, &called);
  driver.set("lose=0:0:719,hold=off");
  EXPECT_EQ(CU(cuStreamSynchronize, stream), CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_EQ(CU(cuEventRecord, event, stream), CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_FALSE(called);
}

TEST_F(CudaDouble, CatchesAPeerCopyTheWrongWay) {
  CU(cuCtxSetCurrent, contexts[1]);
  CUdeviceptr other = 0;
  CU(cuMemAlloc, &other, bytes);
  EXPECT_EQ(CU(cuCtxEnablePeerAccess, contexts[0], 0), CUDA_SUCCESS);
  EXPECT_EQ(CU(cuCtxEnablePeerAccess, contexts[0], 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  CU(cuCtxSetCurrent, contexts[0]);
  CU(cuMemcpyPeerAsync, block, contexts[0], other, contexts[1], bytes, stream);
  EXPECT_TRUE(caught("peer access is not enabled"));
  CU(cuMemFree, other);
}

TEST_F(CudaDouble, CatchesMisuseOfPools) {
  std::atomic<bool> open = false;
  CU(
      cuLaunchHostFunc, stream,
      [](void* gate) { static_cast<std::atomic<bool>*>(gate)->wait(false); }, &open);
  CUdeviceptr pooled = 0;
  CU(cuMemAllocAsync, &pooled, bytes, stream);
  CU(cuMemcpyDtoDAsync, block, pooled, bytes, nullptr);
  CU(cuStreamSynchronize, nullptr);
  EXPECT_TRUE(caught("out of stream order"));
  open = true;
  open.notify_one();

  CUmemoryPool pool = nullptr;
  CU(cuDeviceGetDefaultMemPool, &pool, 0);
  CU(cuMemFreeAsync, pooled, stream);
  CU(cuMemPoolTrimTo, pool, 0);
  EXPECT_EQ(driver.count("device memory"), 2) << "the host has not seen the free";
  CU(cuCtxSynchronize);
  CU(cuMemPoolTrimTo, pool, 0);
  EXPECT_EQ(driver.count("device memory"), 1);
  driver.set("pools=off");
  CU(cuDeviceGetDefaultMemPool, &pool, 0);
  EXPECT_TRUE(caught("no memory pools"));
}

TEST_F(CudaDouble, CatchesBadPtx) {
  const std::string kernel = ".entry other(.param .u32 a) { ret; }\n";
  EXPECT_EQ(load(".version 8.0\n.target sm_86\n" + kernel), CUDA_SUCCESS);
  EXPECT_EQ(load(".version 8.1\n.target sm_86\n" + kernel), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  EXPECT_EQ(load(".version 8.0\n.target sm_90\n" + kernel), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_EQ(load(".version 8.0\n.target sm_86\n" + kernel + "\x91 whatever lay behind it"),
            CUDA_ERROR_INVALID_PTX);
  EXPECT_TRUE(caught("does not end in NUL"));
  EXPECT_EQ(load(".version 8.0\n.target sm_86\n.entry conform_add(.param .u32 a) { ret; }"),
            CUDA_SUCCESS);
  EXPECT_TRUE(caught("other parameters"));
}

}  // namespace
}  // namespace hoist::drivers
