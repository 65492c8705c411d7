#pragma once

#include <cstdint>
#include <memory>

#include "hoist/plugin/event_timeline.hpp"
#include "webgpu/builtin.hpp"
#include "webgpu/memory.hpp"

namespace hoist::webgpu {

/// A timeline on the device's one queue. Every call submits its work before it returns, so the
/// work of all streams runs in the order of the calls.
class Stream final : public plugin::EventTimeline {
 public:
  Stream(Gpu& gpu, Staging& staging, Builtins& builtins)
      : gpu_(gpu), staging_(staging), builtins_(builtins) {}
  ~Stream() override { drain(); }

  [[nodiscard]] hoist_native native() const noexcept override {
    return {HOIST_NATIVE_WGPU_QUEUE, gpu_.queue()};
  }

  void copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) override;
  void copy_to_host(void* to, hoist_place from, std::uint64_t bytes) override;
  void copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) override;

 private:
  std::unique_ptr<plugin::Event> create_event() override;
  void record(plugin::Event& event) override;
  /// The leader's work is ahead in the queue already.
  void await(plugin::Event& /*event*/) override {}

  Gpu& gpu_;
  Staging& staging_;
  Builtins& builtins_;
};

}  // namespace hoist::webgpu
