// An open WebGPU device and its one queue.
//
// wgpu-native returns no errors. Most functions report them to a callback, on the calling thread
// and before they return, and Gpu::call turns that into an exception. Submitting, polling and
// releasing a device abort instead, so they are given nothing invalid, and no lost device.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <type_traits>

#include "hoist/plugin/host.hpp"
#include "webgpu/discovery.hpp"

namespace hoist::webgpu {

template <class Handle>
struct Release {
  std::recursive_mutex* mutex = nullptr;
  void (*function)(Handle) = nullptr;

  void operator()(Handle handle) const noexcept {
    const std::lock_guard lock(*mutex);
    function(handle);
  }
};

/// wgpu keeps an object that is released until the work that uses it has finished.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<Handle>>;

class Gpu {
 public:
  Gpu(const Api& functions, const Card& described, const plugin::Host& host);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  [[nodiscard]] WGPUDevice device() const noexcept { return device_; }
  [[nodiscard]] WGPUQueue queue() const noexcept { return queue_; }

  /// Keeps other threads' calls out of a sequence. Throws if the device is lost.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock();

  template <class Function, class... Values>
  void call(Function function, Values... values) {
    const auto held = lock();
    function(values...);
    throw_if_raised();
  }

  /// A creation that fails returns an object all the same, which must be released.
  template <class Handle, class Function, class... Values>
  Owned<Handle> make(void (*release)(Handle), Function create, Values... values) {
    Owned<Handle> made(nullptr, {&mutex_, release});
    call([&] { made.reset(create(values...)); });
    return made;
  }

  Owned<WGPUBuffer> make_buffer(std::uint64_t bytes, WGPUBufferUsage usage, bool mapped = false);

  /// Submits what `record` encodes. Submissions take effect in order.
  void submit(const std::function<void(WGPUCommandEncoder)>& record);
  /// Offsets and size are multiples of 4, and the buffers differ.
  void copy(WGPUBuffer to, std::uint64_t to_offset, WGPUBuffer from, std::uint64_t from_offset,
            std::uint64_t bytes);

  /// A number that has_passed accepts once all that is queued now has finished.
  std::uint64_t fence();
  bool has_passed(std::uint64_t fence);
  /// Runs the callbacks of finished work, unless another thread is in a call. Does not block.
  void poll();

  const Api& api;
  const Card& card;

 private:
  static void on_error(const WGPUDevice*, WGPUErrorType type, WGPUStringView words, void* gpu,
                       void*) noexcept;
  static void on_loss(const WGPUDevice*, WGPUDeviceLostReason, WGPUStringView, void* gpu,
                      void*) noexcept;
  void throw_if_lost() const;
  void throw_if_raised() const;

  const plugin::Host host_;
  // Guards fences_ and every call to wgpu, so that none finds the device lost by another. It is
  // taken after any other lock of the plugin.
  std::recursive_mutex mutex_;
  WGPUDevice device_ = nullptr;
  WGPUQueue queue_ = nullptr;
  std::uint64_t fences_ = 0;
  std::atomic<std::uint64_t> passed_ = 0;
  std::atomic<bool> lost_ = false;
};

}  // namespace hoist::webgpu
