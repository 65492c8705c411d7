// What everything made on a device needs.
#pragma once

#include <atomic>
#include <chrono>

#include "opencl/discovery.hpp"
#include "opencl/driver.hpp"

namespace hoist::opencl {

/// An open card. It has a context to itself: in a shared one, every card would have to start, and
/// the driver would decide on which of them a buffer lives.
class Context {
 public:
  using Clock = std::chrono::steady_clock;

  Context(const Api& loader, const Card& opened)
      : api(loader), card(opened), handle_(create(loader, opened)) {}

  [[nodiscard]] cl_context handle() const noexcept { return handle_.get(); }

  /// In order, as every queue here is.
  [[nodiscard]] Owned<cl_command_queue> create_queue(cl_command_queue_properties properties) const {
    throw_if_lost();
    return api.queue_release.own(api.queue_create.make(handle(), card.handle, properties));
  }

  /// Once one command has failed, OpenCL promises nothing more of its whole context.
  void lose(cl_int code) noexcept {
    Clock::time_point never;
    if (lost_at_.compare_exchange_strong(never, Clock::now())) loss_ = code;
  }
  [[nodiscard]] bool is_lost() const noexcept { return loss_ != CL_SUCCESS; }
  [[nodiscard]] Clock::time_point lost_at() const noexcept { return lost_at_; }

  void throw_if_lost() const {
    if (const cl_int code = loss_) {
      throw plugin::Error(HOIST_DEVICE_LOST, error("an OpenCL command failed", code).what());
    }
  }

  /// Refuses an object of the application's that was made in another context.
  void require_own(cl_context theirs, const std::string& object) const {
    if (theirs == handle()) return;
    throw plugin::Error(HOIST_INVALID_ARGUMENT,
                        "the " + object +
                            " belongs to another OpenCL context; create it in the device's, which "
                            "is the CL_QUEUE_CONTEXT of any of its streams");
  }

  // The backend's, which outlives all that is made on it.
  const Api& api;
  const Card& card;

 private:
  static Owned<cl_context> create(const Api& api, const Card& card) {
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(card.platform), 0};
    return api.context_release.own(
        api.context_create.make(properties.data(), 1U, &card.handle, nullptr, nullptr));
  }

  Owned<cl_context> handle_;
  std::atomic<Clock::time_point> lost_at_{};
  std::atomic<cl_int> loss_ = CL_SUCCESS;  // written once, after lost_at_
};

}  // namespace hoist::opencl
