#include "relay.hpp"

#include <dlfcn.h>

#include <mutex>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
#include <wgpu.h>
extern "C" hoist::drivers::Relay wgpu_relay;
#pragma GCC visibility pop

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(real_library, #function))

namespace {

void* const real_library = dlopen(WGPU_LIBRARY, RTLD_NOW);

std::mutex mutex;  // guards the next three
bool is_held = false;
int polls_to_go = 0;
std::vector<std::pair<WGPUQueue, WGPUQueueWorkDoneCallbackInfo>> held_back;

WGPUDevice newest = nullptr;
WGPUUncapturedErrorCallbackInfo on_error{};
// The plugin cannot release a lost device. Here it stays in sight of LeakSanitizer.
volatile WGPUDevice lost = nullptr;

void hold(bool held) {
  const std::lock_guard lock(mutex);
  is_held = held;
  if (newest == lost) held_back.clear();
}

void lose_device() {
  lost = newest;
  wgpuDeviceDestroy(lost);
  wgpuCommandEncoderRelease(wgpuDeviceCreateCommandEncoder(lost, nullptr));
}

}  // namespace

hoist::drivers::Relay wgpu_relay{.hold = hold, .lose_device = lose_device};

std::uint32_t wgpuGetVersion() {
  return wgpu_relay.major_version != 0 ? wgpu_relay.major_version << 24 : REAL(wgpuGetVersion)();
}

WGPUFuture wgpuAdapterRequestDevice(WGPUAdapter adapter, const WGPUDeviceDescriptor* wanted,
                                    WGPURequestDeviceCallbackInfo answer) {
  on_error = wanted->uncapturedErrorCallbackInfo;
  return REAL(wgpuAdapterRequestDevice)(adapter, wanted, answer);
}

WGPUQueue wgpuDeviceGetQueue(WGPUDevice device) {
  newest = device;
  return REAL(wgpuDeviceGetQueue)(device);
}

WGPUBuffer wgpuDeviceCreateBuffer(WGPUDevice device, const WGPUBufferDescriptor* wanted) {
  WGPUBufferDescriptor given = *wanted;
  if (wgpu_relay.is_full) {
    on_error.callback(&device, WGPUErrorType_OutOfMemory, {"Out of Memory", WGPU_STRLEN},
                      on_error.userdata1, on_error.userdata2);
    given.usage = WGPUBufferUsage_None;  // so that the buffer is invalid, as it would be
  }
  return REAL(wgpuDeviceCreateBuffer)(device, &given);
}

WGPUFuture wgpuQueueOnSubmittedWorkDone(WGPUQueue queue, WGPUQueueWorkDoneCallbackInfo done) {
  const std::lock_guard lock(mutex);
  if (held_back.empty()) polls_to_go = 3;
  held_back.emplace_back(queue, done);
  return {};
}

WGPUBool wgpuDevicePoll(WGPUDevice device, WGPUBool wait, const WGPUSubmissionIndex* index) {
  if (const std::lock_guard lock(mutex); !is_held && !held_back.empty() && --polls_to_go == 0) {
    for (const auto& [queue, done] : std::exchange(held_back, {})) {
      REAL(wgpuQueueOnSubmittedWorkDone)(queue, done);
    }
  }
  return REAL(wgpuDevicePoll)(device, wait, index);
}
