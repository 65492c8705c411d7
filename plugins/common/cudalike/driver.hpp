// CUDA and HIP are near twins, and this folder is the backend that both plugins are. It is compiled
// into each, against that plugin's driver.hpp, which gives the vendor's types, constants and
// functions their common names in `vendor`. Where the two drivers really differ, Driver and Context
// only declare a function, and each plugin's own sources define it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include HOIST_VENDOR_HEADER
#include "common/cudalike/host_ranges.hpp"
#include "hoist/plugin.h"
#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/error.hpp"
#include "hoist/plugin/host.hpp"
#include "hoist/plugin/library.hpp"

namespace hoist::cudalike {

class Context;

/// A started vendor library. Pinned ranges and lost contexts are process-wide in the vendors'
/// drivers, so all backend instances on one library share one Driver.
class Driver : public std::enable_shared_from_this<Driver> {
 public:
  /// The driver in use for `library`, or else a new one.
  static std::shared_ptr<Driver> share(const plugin::Library& library);

  explicit Driver(const plugin::Library& library);

  [[nodiscard]] const vendor::Api& api() const noexcept { return api_; }
  /// At least 1: a driver without a device does not start.
  [[nodiscard]] std::uint32_t device_count() const noexcept { return device_count_; }
  /// Shared by all who have the device open.
  std::shared_ptr<Context> context(std::uint32_t index);
  HostRanges& pinned_ranges() noexcept { return pinned_ranges_; }

  /// For functions that do not depend on the current device.
  template <class Pointer, class... Values>
  void call(const Symbol<Pointer>& symbol, Values... values) const {
    const vendor::Result result = api_.attempt(symbol, values...);
    if (result != vendor::success) throw error(symbol.name, result);
  }

  // ---- Each plugin defines these ----

  /// Fills in what differs between devices.
  void describe(std::uint32_t index, hoist_device_info& info) const;
  [[nodiscard]] int attribute(vendor::Device device, vendor::Attribute which) const;
  [[nodiscard]] plugin::Error error(const char* call, vendor::Result result) const;

 private:
  /// Throws unless the library starts, and is of a version that the plugin supports.
  void start();

  vendor::Api api_;
  std::uint32_t device_count_ = 0;
  HostRanges pinned_ranges_;
  std::mutex mutex_;  // guards contexts_
  std::map<std::uint32_t, std::weak_ptr<Context>> contexts_;
};

class Backend : public plugin::Backend {
 public:
  /// Starts the library that the option `library` names, or else one of `files`.
  Backend(const plugin::Host& host, const std::vector<std::string>& files);

  [[nodiscard]] std::uint32_t device_count() const noexcept override;
  void describe(std::uint32_t index, hoist_device_info& info) override;
  std::unique_ptr<plugin::Device> open(std::uint32_t index) override;

 private:
  plugin::Host host_;
  std::shared_ptr<Driver> driver_;
};

}  // namespace hoist::cudalike
