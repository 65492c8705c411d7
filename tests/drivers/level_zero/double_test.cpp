// Callers that each break one contract of Level Zero, and the double that must notice.
#include "drivers/double.hpp"

#include <gmock/gmock.h>
#include <level_zero/zes_api.h>

#include <functional>
#include <string_view>
#include <thread>
#include <vector>

#include "drivers/level_zero/environment.hpp"

namespace hoist::embedded {
extern const std::string_view conform_spirv;
}

#define ZE(name) driver.function<decltype(name)>(#name)

namespace hoist::drivers {
namespace {

using testing::HasSubstr;

template <class Struct>
Struct tagged(decltype(Struct::stype) type) {
  Struct made{};
  made.stype = type;
  return made;
}

/// Makes things lawfully, and releases at the end those that the test has not.
class LevelZeroDouble : public testing::Test {
 protected:
  static constexpr std::uint32_t copy_group = 0;
  static constexpr std::uint32_t compute_group = 1;

  LevelZeroDouble() {
    prepare_level_zero(false);
    std::uint32_t count = 1;
    ZE(zeInit)(0);
    ZE(zeDriverGet)(&count, &ze_driver);
    count = 3;
    ZE(zeDeviceGet)(ze_driver, &count, devices.data());
    devices.erase(devices.begin());  // not a GPU
    context = make_context();
    list = make_list(compute_group);
    block = make_block(context);
  }
  void TearDown() override {
    finish();
    for (; !releases.empty(); releases.pop_back()) releases.back()();
  }

  ze_context_handle_t make_context() {
    const auto description = tagged<ze_context_desc_t>(ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    ze_context_handle_t made = nullptr;
    ZE(zeContextCreate)(ze_driver, &description, &made);
    return keep(made, ZE(zeContextDestroy));
  }

  ze_command_list_handle_t make_list(
      std::uint32_t group, int device = 0,
      ze_command_queue_mode_t mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS) {
    auto description = tagged<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    description.ordinal = group;
    description.mode = mode;
    ze_command_list_handle_t made = nullptr;
    ZE(zeCommandListCreateImmediate)(context, devices[device], &description, &made);
    return keep(made, ZE(zeCommandListDestroy));
  }

  void* make_block(ze_context_handle_t owner, int device = 0) {
    void* made = nullptr;
    ZE(zeMemAllocDevice)(owner, &on_device, 256, 0, devices[device], &made);
    releases.emplace_back([=, this] { ZE(zeMemFree)(owner, made); });
    return made;
  }

  ze_event_pool_handle_t make_pool(ze_event_pool_flags_t flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE) {
    auto description = tagged<ze_event_pool_desc_t>(ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
    description.flags = flags;
    description.count = 1;
    ze_event_pool_handle_t made = nullptr;
    ZE(zeEventPoolCreate)(context, &description, 1, devices.data(), &made);
    return keep(made, ZE(zeEventPoolDestroy));
  }

  ze_event_handle_t make_event(ze_event_pool_handle_t pool = nullptr,
                               ze_event_scope_flags_t scope = ZE_EVENT_SCOPE_FLAG_HOST) {
    auto description = tagged<ze_event_desc_t>(ZE_STRUCTURE_TYPE_EVENT_DESC);
    description.signal = scope;
    ze_event_handle_t made = nullptr;
    ZE(zeEventCreate)(pool != nullptr ? pool : make_pool(), &description, &made);
    return keep(made, ZE(zeEventDestroy));
  }

  /// conform_add, ready to launch on `block`.
  ze_kernel_handle_t make_kernel() {
    auto image = tagged<ze_module_desc_t>(ZE_STRUCTURE_TYPE_MODULE_DESC);
    image.inputSize = embedded::conform_spirv.size();
    image.pInputModule = reinterpret_cast<const std::uint8_t*>(embedded::conform_spirv.data());
    ZE(zeModuleCreate)(context, devices[0], &image, &module, nullptr);
    keep(module, ZE(zeModuleDestroy));
    auto description = tagged<ze_kernel_desc_t>(ZE_STRUCTURE_TYPE_KERNEL_DESC);
    description.pKernelName = "conform_add";
    ze_kernel_handle_t made = nullptr;
    ZE(zeKernelCreate)(module, &description, &made);
    ZE(zeKernelSetGroupSize)(made, 1, 1, 1);
    for (const std::uint32_t index : {0, 1}) {
      ZE(zeKernelSetArgumentValue)(made, index, sizeof block, &block);
      ZE(zeKernelSetArgumentValue)(made, index + 2, sizeof in, &in);
    }
    return keep(made, ZE(zeKernelDestroy));
  }

  template <class Handle>
  Handle keep(Handle handle, ze_result_t (*destroy)(Handle)) {
    if (handle != nullptr) releases.emplace_back([=] { destroy(handle); });
    return handle;
  }

  void copy(void* to, const void* from) {
    ZE(zeCommandListAppendMemoryCopy)(list, to, from, sizeof in, nullptr, 0, nullptr);
  }
  void launch(ze_command_list_handle_t on, ze_kernel_handle_t kernel) {
    const ze_group_count_t groups{1, 1, 1};
    ZE(zeCommandListAppendLaunchKernel)(on, kernel, &groups, nullptr, 0, nullptr);
  }
  void signal(ze_command_list_handle_t on, ze_event_handle_t event) {
    ZE(zeCommandListAppendBarrier)(on, event, 0, nullptr);
  }
  void await(ze_event_handle_t event) {
    while (ZE(zeEventQueryStatus)(event) == ZE_RESULT_NOT_READY) std::this_thread::yield();
  }
  void finish() {
    driver.set("hold=off");
    ze_event_handle_t event = make_event();
    signal(list, event);
    await(event);
  }

  /// With queues held, the first of two threads stays inside a synchronous list's call, so the
  /// second meets it there.
  std::string violations_of_two_threads(const std::function<void(int)>& call) {
    driver.set("hold=on");
    const std::jthread first(call, 0);
    const std::jthread second(call, 1);
    std::string violations;
    while ((violations = driver.take_violations()).empty()) std::this_thread::yield();
    driver.set("hold=off");
    return violations;
  }

  Double driver{LEVEL_ZERO_DOUBLE_FILE};
  std::vector<std::function<void()>> releases;
  const ze_device_mem_alloc_desc_t on_device =
      tagged<ze_device_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  ze_driver_handle_t ze_driver = nullptr;
  std::vector<ze_device_handle_t> devices{nullptr, nullptr, nullptr};
  ze_context_handle_t context;
  ze_command_list_handle_t list;
  ze_module_handle_t module = nullptr;
  void* block;
  std::uint32_t in = 1;
  std::uint32_t out = 0;
};

#define EXPECT_VIOLATION(text) EXPECT_THAT(driver.take_violations(), HasSubstr(text))

TEST_F(LevelZeroDouble, CatchesTwoThreadsOnOneList) {
  ze_command_list_handle_t shared = make_list(compute_group, 0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
  EXPECT_THAT(violations_of_two_threads([&](int) { signal(shared, nullptr); }),
              HasSubstr("zeCommandListAppendBarrier: two threads"));
}

TEST_F(LevelZeroDouble, CatchesTwoThreadsOnOneKernel) {
  const std::vector lists{make_list(compute_group, 0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS),
                          make_list(compute_group, 0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS)};
  ze_kernel_handle_t kernel = make_kernel();
  EXPECT_THAT(violations_of_two_threads([&](int thread) { launch(lists[thread], kernel); }),
              HasSubstr("zeCommandListAppendLaunchKernel: two threads"));
}

TEST_F(LevelZeroDouble, CatchesCommandsThatNothingOrders) {
  driver.set("hold=on");
  copy(block, &in);
  copy(&out, block);
  finish();
  EXPECT_NE(out, in);
  EXPECT_VIOLATION("nothing orders it");
}

TEST_F(LevelZeroDouble, LetsABarrierWithEventsWaitForThoseAlone) {
  ze_event_handle_t past = make_event();
  ZE(zeEventHostSignal)(past);
  driver.set("hold=on");
  copy(block, &in);
  ZE(zeCommandListAppendBarrier)(list, nullptr, 1, &past);
  copy(&out, block);
  finish();
  EXPECT_VIOLATION("nothing orders it");
}

TEST_F(LevelZeroDouble, BlocksOnAnEventThatNobodySignalsAndReadsTheSourceLate) {
  ze_event_handle_t gate = make_event();
  ze_event_handle_t done = make_event();
  ZE(zeCommandListAppendWaitOnEvents)(list, 1, &gate);
  copy(block, &in);
  signal(list, nullptr);
  copy(&out, block);
  signal(list, done);
  EXPECT_EQ(ZE(zeEventQueryStatus)(done), ZE_RESULT_NOT_READY);
  in = 2;
  ZE(zeEventHostSignal)(gate);
  await(done);
  EXPECT_EQ(out, 2);
}

TEST_F(LevelZeroDouble, CatchesAnEventThatIsReusedUnreset) {
  ze_event_handle_t event = make_event();
  signal(list, event);
  await(event);
  signal(list, event);
  EXPECT_VIOLATION("signalled again unreset");
}

TEST_F(LevelZeroDouble, CatchesAHostWaitOnAnEventThatTheHostCannotSee) {
  ZE(zeEventQueryStatus)(make_event(make_pool(0)));
  EXPECT_VIOLATION("not HOST_VISIBLE");
  ZE(zeEventQueryStatus)(make_event(nullptr, ZE_EVENT_SCOPE_FLAG_DEVICE));
  EXPECT_VIOLATION("without host scope");
}

TEST_F(LevelZeroDouble, CatchesTwoEventsAtOneIndex) {
  ze_event_pool_handle_t pool = make_pool();
  make_event(pool);
  make_event(pool);
  EXPECT_VIOLATION("another event has that index");
}

TEST_F(LevelZeroDouble, CatchesAnEventOnADeviceOutsideItsPool) {
  signal(make_list(compute_group, 1), make_event());
  EXPECT_VIOLATION("not for this device");
}

TEST_F(LevelZeroDouble, CatchesEachReleaseOfSomethingInUse) {
  ze_kernel_handle_t kernel = make_kernel();
  ze_event_handle_t awaited = make_event();
  ZE(zeEventHostSignal)(awaited);
  void* doomed = make_block(context);
  releases.pop_back();
  driver.set("hold=on");
  ZE(zeCommandListAppendWaitOnEvents)(list, 1, &awaited);
  launch(list, kernel);
  copy(doomed, &in);

  ZE(zeMemFree)(context, doomed);
  EXPECT_VIOLATION("zeMemFree: device memory is released while queued work uses it");
  ZE(zeEventHostReset)(awaited);
  EXPECT_VIOLATION("zeEventHostReset: queued work still uses the event");
  ZE(zeEventDestroy)(awaited);
  EXPECT_VIOLATION("zeEventDestroy: queued work still uses the event");
  ZE(zeKernelDestroy)(kernel);
  EXPECT_VIOLATION("queued work still uses the kernel");
  ZE(zeModuleDestroy)(module);
  EXPECT_VIOLATION("zeModuleDestroy: things made from it are still alive");
  ZE(zeCommandListDestroy)(list);
  EXPECT_VIOLATION("the list still has work");
  ZE(zeContextDestroy)(context);
  EXPECT_VIOLATION("zeContextDestroy: things made from it are still alive");
}

TEST_F(LevelZeroDouble, CatchesAHandleThatWasDestroyed) {
  ze_event_handle_t event = make_event();
  releases.pop_back();
  ZE(zeEventDestroy)(event);
  ZE(zeEventQueryStatus)(event);
  EXPECT_VIOLATION("not a live event");
}

TEST_F(LevelZeroDouble, RefusesAnAllocationOverTheCap) {
  driver.set("max_allocation=1MiB");
  void* pointer = nullptr;
  EXPECT_EQ(ZE(zeMemAllocDevice)(context, &on_device, (1 << 20) + 1, 0, devices[0], &pointer),
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
}

TEST_F(LevelZeroDouble, CatchesAKernelOnTheCopyEngine) {
  launch(make_list(copy_group), make_kernel());
  EXPECT_VIOLATION("a kernel needs a compute queue group");
}

TEST_F(LevelZeroDouble, CatchesMemoryThatTheListCannotReach) {
  copy(make_block(make_context()), &in);
  EXPECT_VIOLATION("of another context");
  driver.set("peer=off");
  copy(block, make_block(context, 1));
  EXPECT_VIOLATION("cannot access its peer's memory");
  copy(static_cast<char*>(block) + 253, &in);
  EXPECT_VIOLATION("run over the edge");
}

TEST_F(LevelZeroDouble, CatchesSysmanStartedNeitherWayOrBoth) {
  std::uint32_t count = 0;
  ZE(zesDeviceEnumMemoryModules)(devices[0], &count, nullptr);
  EXPECT_VIOLATION("only under ZES_ENABLE_SYSMAN=1");
  prepare_level_zero(true);
  driver.function<ze_result_t(std::uint32_t)>("zesInit")(0);
  EXPECT_VIOLATION("started by ZES_ENABLE_SYSMAN=1 as well");
}

}  // namespace
}  // namespace hoist::drivers
