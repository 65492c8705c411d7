// The backend suite, and drivers that are not at hand, for which PoCL stands in disguise.
#include "drivers/opencl/disguise/disguise.hpp"

#include <CL/cl_ext.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "drivers/opencl/fixture.hpp"

namespace hoist::drivers {
namespace {

using conformance::ask;
using conformance::Block;
using conformance::kibibyte;
using conformance::Stream;
using conformance::Verdict;

class Disguised : public OnPocl {
 protected:
  Disguised() {
    use_library(DISGUISE_FILE);
    cl_platform_id platform = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices_.data(), nullptr);
  }

  ~Disguised() override {
    hold(false);
    session.reset();
    for (cl_command_queue queue : std::exchange(disguise.queues, {})) clReleaseCommandQueue(queue);
    disguise.answers.clear();
    disguise.unflushed.clear();
    disguise.write_refusal = disguise.write_failure = CL_SUCCESS;
  }

  template <class Value>
  void answer(std::size_t device, cl_device_info key, const Value& value) {
    disguise.answers[{devices_.at(device), key}].assign(reinterpret_cast<const char*>(&value),
                                                        sizeof value);
  }

  void pose_as_gpu(std::size_t device, cl_bool integrated = CL_FALSE) {
    answer(device, CL_DEVICE_TYPE, cl_device_type{CL_DEVICE_TYPE_GPU});
    answer(device, CL_DEVICE_HOST_UNIFIED_MEMORY, integrated);
  }

  /// Stops every queue, or lets them all finish.
  void hold(bool on) {
    const std::lock_guard lock(disguise.mutex);
    for (cl_event gate : std::exchange(gates_, {})) {
      clSetUserEventStatus(gate, CL_COMPLETE);
      clReleaseEvent(gate);
    }
    for (cl_command_queue queue : disguise.queues) {
      if (on) {
        cl_event gate = gates_.emplace_back(clCreateUserEvent(context_of(queue), nullptr));
        clEnqueueBarrierWithWaitList(queue, 1, &gate, nullptr);
      } else {
        clFinish(queue);
      }
    }
  }

  Disguise& disguise = *reinterpret_cast<decltype(&opencl_disguise)>(
      dlsym(dlopen(DISGUISE_FILE, RTLD_NOW | RTLD_LOCAL), "opencl_disguise"))();

 private:
  std::array<cl_device_id, 2> devices_{};
  std::vector<cl_event> gates_;
};

class OpenClSuite : public Disguised, public testing::WithParamInterface<std::size_t> {};

// On PoCL as it is. A case that must hold or lose the device then runs again in disguise.
TEST_P(OpenClSuite, Passes) {
  const conformance::Case& tested = conformance::cases()[GetParam()];
  target.device = 1;
  use_library("libOpenCL.so.1");
  conformance::Result result = tested.run(target);
  if (result.verdict == Verdict::skipped) {
    use_library(DISGUISE_FILE);
    target.hold_all_streams = [&](bool on) { hold(on); };
    target.lose_device = [&] { disguise.write_failure = CL_OUT_OF_RESOURCES; };
    result = tested.run(target);
  }
  ASSERT_NE(result.verdict, Verdict::failed) << '[' << result.rule << "] " << result.reason;
  // On a busy machine, PoCL's threads may finish the work before this one runs again.
  if (tested.name == "wait_times_out_on_a_busy_stream") return;
  const std::array skips{
      "allocate_recovers", "cache_", "call_",      "copy_reaches", "follow_spans",
      "occupy_",           "peer_",  "pin_serves", "query_",       "register_",
      "unified_"};
  EXPECT_EQ(result.verdict == Verdict::skipped,
            std::ranges::any_of(skips, [&](auto start) { return tested.name.starts_with(start); }))
      << result.reason;
}

INSTANTIATE_TEST_SUITE_P(, OpenClSuite, testing::Range<std::size_t>(0, conformance::cases().size()),
                         [](const auto& index) {
                           return std::string(conformance::cases()[index.param].name);
                         });

TEST_F(Disguised, AFailedCommandShowsThoughItsMarkerCompletesAndOnlyOnceTheStreamHasStopped) {
  conformance::Device& device = start().device();
  const Stream stream = device.create_stream();
  const Block block = device.allocate(kibibyte);
  const conformance::Bytes bytes = device.pinned(kibibyte);
  hold(true);
  stream.upload(block.at(), bytes);
  stream.download(bytes, block.at());
  const std::uint64_t tick = stream.mark();
  disguise.write_failure = -9999;
  EXPECT_LT(stream.wait(tick, {}), tick);
  hold(false);
  std::uint64_t reached = 0;
  EXPECT_TRUE(
      says(ask(plugin.stream_wait, device.handle, stream.handle, tick, UINT64_MAX, &reached),
           HOIST_DEVICE_LOST, "error -9999"));
  disguise.write_failure = CL_SUCCESS;
  session->other_device().check_usable("lost", "on another device");
}

TEST_F(Disguised, ADriverThatAllocatesAtFirstUseFailsInAllocate) {
  conformance::Device& device = start().device();
  disguise.write_refusal = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  Block block;
  EXPECT_TRUE(
      says(ask(plugin.memory_allocate, device.handle, kibibyte, &block.memory, &block.native),
           HOIST_OUT_OF_MEMORY, "CL_MEM_OBJECT_ALLOCATION_FAILURE"));
  disguise.write_refusal = CL_SUCCESS;
  device.check_usable("errors", "after running out of memory");
}

TEST_F(Disguised, CardsComeBeforeIntegratedGpusAndThoseBeforeSoftware) {
  answer(1, CL_DEVICE_NAME, "  second ");
  pose_as_gpu(1, CL_TRUE);
  EXPECT_STREQ(start().describe(0).name, "second");
  EXPECT_EQ(session->describe(0).flags, HOIST_DEVICE_SHARES_HOST_MEMORY);
  pose_as_gpu(0, CL_TRUE);
  EXPECT_STREQ(start().describe(1).name, "second");
  pose_as_gpu(1);
  EXPECT_STREQ(start().describe(0).name, "second");
  EXPECT_EQ(session->describe(0).flags, 0);
  answer(1, CL_DEVICE_NAME, "llvmpipe (LLVM 15.0.6, 256 bits)");
  EXPECT_NE(start().describe(1).flags & HOIST_DEVICE_SOFTWARE, 0);
}

TEST_F(Disguised, TheKhronosExtensionsGiveAddressAndUuid) {
  const std::array<std::uint8_t, 16> uuid{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
  answer(0, CL_DEVICE_EXTENSIONS, "cl_khr_pci_bus_info cl_khr_fp16 cl_khr_device_uuid");
  answer(0, CL_DEVICE_PCI_BUS_INFO_KHR, cl_device_pci_bus_info_khr{1, 0xaf, 2, 3});
  answer(0, CL_DEVICE_UUID_KHR, uuid);
  const hoist_device_info info = start().describe(0);
  EXPECT_STREQ(info.pci_address, "0001:af:02.3");
  EXPECT_THAT(info.uuid, testing::ElementsAreArray(uuid));
  EXPECT_EQ(info.dtypes, 1 << HOIST_DTYPE_F32 | 1 << HOIST_DTYPE_F16);
}

TEST_F(Disguised, NvidiasExtensionGivesAddressAndArchitecture) {
  pose_as_gpu(0);
  answer(0, CL_DEVICE_EXTENSIONS, "cl_nv_device_attribute_query");
  answer(0, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 8U);
  answer(0, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, 9U);
  answer(0, CL_DEVICE_GPU_OVERLAP_NV, 1U);
  answer(0, 0x4008, 0xc1U);  // bus
  answer(0, 0x4009, 0x19U);  // device and function
  EXPECT_STREQ(start().describe(0).pci_address, "0000:c1:03.1");
  answer(0, 0x400A, 2U);  // domain, which only later drivers give
  const hoist_device_info info = start().describe(0);
  EXPECT_STREQ(info.pci_address, "0002:c1:03.1");
  EXPECT_STREQ(info.architecture, "8.9");
  EXPECT_EQ(info.flags, HOIST_DEVICE_OVERLAPS_COPIES);
}

TEST_F(Disguised, AmdsExtensionGivesAddressNameAndFreeMemory) {
  pose_as_gpu(0);
  std::array<std::uint8_t, 24> topology{CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD};
  topology[21] = 0x83;
  topology[23] = 1;
  answer(0, CL_DEVICE_EXTENSIONS, "cl_amd_device_attribute_query");
  answer(0, CL_DEVICE_TOPOLOGY_AMD, topology);
  answer(0, CL_DEVICE_NAME, "gfx90a:sramecc+:xnack-");
  answer(0, CL_DEVICE_BOARD_NAME_AMD, "AMD Instinct MI210");
  answer(0, CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, std::array<std::size_t, 2>{5000, 300});
  const conformance::Device& device = start().device();
  EXPECT_STREQ(device.info.pci_address, "0000:83:00.1");
  EXPECT_STREQ(device.info.name, "AMD Instinct MI210");
  EXPECT_STREQ(device.info.architecture, "gfx90a");
  std::uint64_t free_bytes = 0;
  ask(plugin.memory_query, device.handle, &free_bytes).ok("query", "memory_query");
  EXPECT_EQ(free_bytes, 5000 * kibibyte);
}

TEST_F(Disguised, AnUnfitDeviceCostsOnlyItselfAndItsReasonIsGiven) {
  answer(0, CL_DEVICE_VERSION, "OpenCL 1.1 Mesa 22.3.6");
  EXPECT_EQ(start().device_count, 1);
  answer(1, CL_DEVICE_AVAILABLE, cl_bool{CL_FALSE});
  EXPECT_TRUE(says(start_fails(), HOIST_UNAVAILABLE, "has OpenCL 1.1 Mesa 22.3.6, but 1.2 is"));
  EXPECT_TRUE(says(start_fails(), HOIST_UNAVAILABLE, "is not available"));
}

TEST_F(Disguised, ADeviceWithoutACompilerWithholdsKernelsAndConversion) {
  answer(0, CL_DEVICE_COMPILER_AVAILABLE, cl_bool{CL_FALSE});
  const conformance::Device& device = start().device();
  EXPECT_EQ(device.group(HOIST_GROUP_KERNELS), nullptr);
  EXPECT_EQ(device.group(HOIST_GROUP_CONVERT), nullptr);
  EXPECT_EQ(device.group(HOIST_GROUP_DECODE), nullptr);
  EXPECT_EQ(device.group(HOIST_GROUP_LOW_RANK), nullptr);
  EXPECT_NE(device.group(HOIST_GROUP_PINNING), nullptr);
}

TEST_F(Disguised, ADeviceThatFlushesSubnormalsLeavesAdaptersToTheHost) {
  answer(0, CL_DEVICE_SINGLE_FP_CONFIG,
         cl_device_fp_config{CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST});
  const conformance::Device& device = start().device();
  EXPECT_EQ(device.group(HOIST_GROUP_LOW_RANK), nullptr);
  EXPECT_NE(device.group(HOIST_GROUP_DECODE), nullptr);
}

}  // namespace
}  // namespace hoist::drivers
