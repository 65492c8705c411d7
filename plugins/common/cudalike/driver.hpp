// CUDA and HIP are near twins. This folder is the backend that both plugins are; each supplies a
// Driver and a Context, which only translate to its vendor's calls.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "common/cudalike/host_ranges.hpp"
#include "hoist/plugin.h"
#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/host.hpp"
#include "hoist/plugin/library.hpp"

namespace hoist::cudalike {

class Context;

/// A function of a vendor's library, with its name for errors.
template <class Pointer>
struct Symbol {
  Symbol(const plugin::Library& library, const char* symbol)
      : call(library.require<Pointer>(symbol)), name(symbol) {}

  Pointer call;
  const char* name;
};

/// A started vendor library. Pinned ranges and lost contexts are process-wide in the vendors'
/// drivers, so all backend instances on one library share one Driver.
class Driver : public std::enable_shared_from_this<Driver> {
 public:
  using Start = std::function<std::shared_ptr<Driver>()>;

  /// The driver in use for `library`, or else the one that `start` makes.
  static std::shared_ptr<Driver> share(const plugin::Library& library, const Start& start);

  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  /// At least 1: a driver without a device does not start.
  [[nodiscard]] virtual std::uint32_t device_count() const noexcept = 0;
  /// Fills in what differs between devices.
  virtual void describe(std::uint32_t index, hoist_device_info& info) const = 0;

  /// Shared by all who have the device open.
  std::shared_ptr<Context> context(std::uint32_t index);
  HostRanges& pinned_ranges() noexcept { return pinned_ranges_; }

 private:
  virtual std::shared_ptr<Context> open(std::uint32_t index) = 0;

  HostRanges pinned_ranges_;
  std::mutex mutex_;  // guards contexts_
  std::map<std::uint32_t, std::weak_ptr<Context>> contexts_;
};

class Backend : public plugin::Backend {
 public:
  /// The library that the option `library` names, or else one of `names`. Refuses other options.
  static plugin::Library open_library(const plugin::Host& host, const std::string& product,
                                      const std::vector<std::string>& names);

  Backend(const plugin::Host& host, std::shared_ptr<Driver> driver)
      : host_(host), driver_(std::move(driver)) {}

  [[nodiscard]] std::uint32_t device_count() const noexcept override;
  void describe(std::uint32_t index, hoist_device_info& info) override;
  std::unique_ptr<plugin::Device> open(std::uint32_t index) override;

 private:
  plugin::Host host_;
  std::shared_ptr<Driver> driver_;
};

}  // namespace hoist::cudalike
