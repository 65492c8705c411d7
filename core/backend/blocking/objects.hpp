// What a blocking device hands out, wrapped so that it works with streams.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/blocking/caller.hpp"
#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/groups.hpp"

namespace hoist::backend::blocking {

inline constexpr hoist_stream* no_stream = nullptr;

/// The plugin's own device.
struct Inner {
  const Caller& caller;
  hoist_device* device;

  template <class Hook, class... Args>
  void call(Hook hook, Args... args) const {
    caller.call(hook, device, args...);
  }
  template <class Handle>
  void release(void (*hook)(hoist_device*, Handle*), Handle* handle) const noexcept {
    caller.run([&] { hook(device, handle); });
  }
};

class Memory final : public plugin::Memory {
 public:
  /// `hook` is memory_allocate, or one like it.
  Memory(Inner inner, decltype(hoist_plugin::memory_allocate) hook, std::uint64_t bytes)
      : inner_(inner) {
    inner_.call(hook, bytes, &handle_, &native_);
  }
  ~Memory() override { inner_.release(inner_.caller.table.memory_free, handle_); }

  [[nodiscard]] hoist_native native() const noexcept override { return native_; }

  /// The same place in the plugin's own terms.
  static hoist_place unwrap(hoist_place place) noexcept {
    if (place.memory != nullptr) place.memory = static_cast<Memory*>(place.memory)->handle_;
    return place;
  }

 private:
  Inner inner_;
  hoist_memory* handle_ = nullptr;
  hoist_native native_{};
};

class Stream final : public plugin::Stream {
 public:
  explicit Stream(Inner inner) : inner_(inner) {}

  static plugin::WorkerQueue& queue_of(plugin::Stream& stream) noexcept {
    return static_cast<Stream&>(stream).queue_;
  }

  [[nodiscard]] hoist_native native() const noexcept override { return {}; }
  std::uint64_t mark() override { return queue_.mark(); }
  std::uint64_t wait(std::uint64_t tick, std::chrono::nanoseconds timeout) override {
    return queue_.wait(tick, timeout);
  }
  void follow(plugin::Stream& leader, std::uint64_t tick) override {
    queue_.follow(queue_of(leader), tick);
  }

  void copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) override {
    defer(inner_.caller.table.copy_to_device, Memory::unwrap(to), from, bytes);
  }
  void copy_to_host(void* to, hoist_place from, std::uint64_t bytes) override {
    defer(inner_.caller.table.copy_to_host, to, Memory::unwrap(from), bytes);
  }
  void copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) override {
    defer(inner_.caller.table.copy_on_device, Memory::unwrap(to), Memory::unwrap(from), bytes);
  }

  /// Queues a call of a hook that takes a device and a stream.
  template <class Hook, class... Args>
  void defer(Hook hook, Args... args) {
    queue_.push([=, inner = inner_] { inner.call(hook, no_stream, args...); });
  }

 private:
  Inner inner_;
  plugin::WorkerQueue queue_;
};

class Module final : public plugin::Module {
 public:
  Module(Inner inner, const hoist_group_kernels& hooks, std::uint32_t format,
         std::span<const std::byte> image)
      : inner_(inner), hooks_(hooks) {
    inner_.call(hooks_.module_load, format, static_cast<const void*>(image.data()),
                std::uint64_t{image.size()}, &handle_);
  }
  ~Module() override { inner_.release(hooks_.module_unload, handle_); }

  plugin::Kernel& find(const char* name) override {
    hoist_kernel* kernel = nullptr;
    inner_.call(hooks_.kernel_find, handle_, name, &kernel);
    const std::lock_guard lock(mutex_);
    return kernels_.try_emplace(kernel, *this, kernel).first->second;
  }

 private:
  struct Kernel final : plugin::Kernel {
    Kernel(Module& parent, hoist_kernel* kernel) : owner(parent), handle(kernel) {}

    // The arguments are only borrowed, and the launch comes later.
    void launch(plugin::Stream& stream, const hoist_launch& shape) override {
      std::vector<hoist_argument> arguments(shape.arguments,
                                            shape.arguments + shape.argument_count);
      std::vector<std::vector<std::byte>> values;
      for (hoist_argument& argument : arguments) {
        const auto* first = static_cast<const std::byte*>(argument.value);
        values.emplace_back(first, first + (first != nullptr ? argument.value_bytes : 0));
        argument.place = Memory::unwrap(argument.place);
      }
      Stream::queue_of(stream).push([this, later = shape, arguments, values]() mutable {
        for (std::size_t i = 0; i < values.size(); ++i) arguments[i].value = values[i].data();
        later.arguments = arguments.data();
        owner.inner_.call(owner.hooks_.kernel_launch, no_stream, handle, &later);
      });
    }

    Module& owner;
    hoist_kernel* handle;
  };

  Inner inner_;
  const hoist_group_kernels& hooks_;
  hoist_module* handle_ = nullptr;
  std::mutex mutex_;  // guards kernels_
  std::map<hoist_kernel*, Kernel> kernels_;
};

}  // namespace hoist::backend::blocking
