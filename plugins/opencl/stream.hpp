#pragma once

#include <cstdint>
#include <memory>

#include "common/device.hpp"
#include "opencl/context.hpp"
#include "opencl/queue.hpp"

namespace hoist::opencl {

/// An in-order command queue, whose ticks are markers.
class Stream final : public common::Stream {
 public:
  explicit Stream(Context& context);
  /// Shares a queue of the application's.
  Stream(Context& context, hoist_native native);
  ~Stream() override;

  /// The stream's queue, for more work. Throws if the stream has failed.
  static Queue& ready(plugin::Stream& stream);

  [[nodiscard]] hoist_native native() const noexcept override;
  void follow(plugin::Stream& leader, std::uint64_t tick) override;
  void copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) override;
  void copy_to_host(void* to, hoist_place from, std::uint64_t bytes) override;
  void copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) override;
  void rectangle_to_device(hoist_place to, const void* from, hoist_rows rows) override;
  void rectangle_to_host(void* to, hoist_place from, hoist_rows rows) override;
  void rectangle_on_device(hoist_place to, hoist_place from, hoist_rows rows) override;

 private:
  std::unique_ptr<plugin::Event> create_event() override;
  void record(plugin::Event& event) override;
  void await(plugin::Event& event) override;

  Context& context_;
  std::shared_ptr<Queue> queue_;  // shared with its events, which followers keep
};

}  // namespace hoist::opencl
