// What everything made on a device needs, and therefore shares.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>

#include "xpu/discovery.hpp"
#include "xpu/driver.hpp"

namespace hoist::xpu {

/// One for all devices of a driver, which lets them use each other's pinned memory.
class Context {
 public:
  Context(const Api& api, ze_driver_handle_t driver) : owned_(api.context_destroy) {
    // Where there is a default context, SYCL and PyTorch use it, and their objects can be imported.
    if (api.default_context != nullptr) handle_ = api.default_context(driver);
    if (handle_ != nullptr) return;
    const auto description = tagged<ze_context_desc_t>(ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    api.context_create(driver, &description, owned_.out());
    handle_ = owned_.get();
  }

  [[nodiscard]] ze_context_handle_t handle() const noexcept { return handle_; }

 private:
  Owned<ze_context_handle_t> owned_;
  ze_context_handle_t handle_ = nullptr;
};

/// An open card. It turns results into errors, and remembers a loss for all its streams.
class Gpu {
 public:
  Gpu(const Api& loader, const Card& opened, std::shared_ptr<Context> shared)
      : api(loader), card(opened), context(shared->handle()), shared_(std::move(shared)) {}

  template <class Function, class... Values>
  void call(const Symbol<Function>& symbol, Values... values) {
    throw_if_lost();
    check(symbol.name, symbol.attempt(values...));
  }

  void check(const char* name, ze_result_t result, const std::string& detail = {}) {
    if (result == ZE_RESULT_SUCCESS) return;
    const plugin::Error failure = error(name, result, detail);
    if (failure.status() == HOIST_DEVICE_LOST) loss_ = result;
    throw plugin::Error(failure);
  }

  void throw_if_lost() const {
    if (const ze_result_t result = loss_) throw error(card.info.name, result);
  }

  /// On a hung GPU an event merely stays unsignalled, so whoever polls one calls this too. Asking
  /// costs a system call for each engine, so it is done only now and then.
  void watch_for_loss() {
    throw_if_lost();
    const auto now = std::chrono::steady_clock::now();
    if (now < next_watch_.load()) return;
    next_watch_ = now + std::chrono::milliseconds(100);
    const ze_result_t status = api.device_status.attempt(card.handle);
    if (status == ZE_RESULT_ERROR_DEVICE_LOST) check(api.device_status.name, status);
  }

  // The backend's, which outlives all that is made on it.
  const Api& api;
  const Card& card;
  ze_context_handle_t context;

 private:
  std::shared_ptr<Context> shared_;
  std::atomic<ze_result_t> loss_ = ZE_RESULT_SUCCESS;
  std::atomic<std::chrono::steady_clock::time_point> next_watch_{};
};

}  // namespace hoist::xpu
