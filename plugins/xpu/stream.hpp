// A stream is an immediate command list, made to keep order.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>

#include "common/device.hpp"
#include "xpu/context.hpp"
#include "xpu/events.hpp"

namespace hoist::xpu {

class Pacer;

/// Unless the driver has in-order lists, commands only start in order. Each of ours then stands
/// between two barriers, because the application may append its own before or after it unseen.
///
/// Locks are taken in this order: a kernel's or the pacer's, the timeline's, the list's.
class Stream final : public common::Stream {
 public:
  Stream(Gpu& gpu, std::uint32_t purpose);
  /// Wraps the application's list.
  Stream(Gpu& gpu, hoist_native native);
  ~Stream() override;

  [[nodiscard]] hoist_native native() const noexcept override {
    return {HOIST_NATIVE_ZE_COMMAND_LIST, list_};
  }

  void copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) override;
  void copy_to_host(void* to, hoist_place from, std::uint64_t bytes) override;
  void copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) override;
  void rectangle_to_device(hoist_place to, const void* from, hoist_rows rows) override;
  void rectangle_to_host(void* to, hoist_place from, hoist_rows rows) override;
  void rectangle_on_device(hoist_place to, hoist_place from, hoist_rows rows) override;

  /// The caller holds the kernel's lock, and has set its arguments.
  void launch(ze_kernel_handle_t kernel, const ze_group_count_t& groups);
  void write_timestamp(std::uint64_t* counter);
  void occupy(std::chrono::nanoseconds duration);

  void await(plugin::Event& event) override;

 private:
  std::unique_ptr<plugin::Event> create_event() override;
  void record(plugin::Event& event) override;

  template <class Function, class... Values>
  void append(const Symbol<Function>& command, Values... values);
  void copy_rectangle(void* to, const void* from, hoist_rows rows);

  Gpu& gpu_;
  Owned<ze_command_list_handle_t> owned_;
  ze_command_list_handle_t list_ = nullptr;
  bool in_order_ = false;
  bool computes_ = false;
  std::mutex list_mutex_;  // a list is for one thread at a time
  EventSource events_;

  std::mutex extras_mutex_;           // guards the making of these two
  std::unique_ptr<Stream> computer_;  // runs the kernels of a list that only copies
  std::unique_ptr<Pacer> pacer_;
};

}  // namespace hoist::xpu
