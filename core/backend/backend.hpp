#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "backend/services.hpp"
#include "hoist/device_info.hpp"
#include "hoist/plugin.h"

namespace hoist::backend {

class Backend;

/// A set of devices that can share something: pinned memory, or waits between streams. The default
/// value is the host, which is in no device's domain.
struct Domain {
  const Backend* backend = nullptr;
  std::uint32_t number = 0;

  explicit operator bool() const noexcept { return backend != nullptr; }
  auto operator<=>(const Domain&) const = default;
};

struct Description {
  DeviceInfo info;
  Domain pin_domain;
  Domain stream_domain;
  double link_bandwidth = 0;  ///< 0 if it has to be measured
};

/// One started instance of a plugin.
class Backend {
 public:
  /// Throws the plugin's own message, with ErrorCode::not_found if it has no driver or device and
  /// ErrorCode::bad_config if it refuses an option.
  Backend(const hoist_plugin& table, std::map<std::string, std::string> options,
          const Environment& environment);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  [[nodiscard]] const hoist_plugin& table() const noexcept { return table_; }
  [[nodiscard]] hoist_backend* handle() const noexcept { return handle_; }
  [[nodiscard]] std::span<const Description> devices() const noexcept { return devices_; }
  [[nodiscard]] const Log& log() const noexcept { return services_.log(); }
  /// Null unless its calls are validated.
  [[nodiscard]] validation::Validator* validator() const noexcept { return validator_; }

 private:
  [[nodiscard]] Description describe(std::uint32_t index) const;

  hoist_plugin table_;
  Services services_;
  validation::Validator* validator_;  // kept alive by the layer
  hoist_backend* handle_ = nullptr;
  std::vector<Description> devices_;
};

}  // namespace hoist::backend
