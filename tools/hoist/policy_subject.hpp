// The device that a `hoist policy` command asks about.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "command.hpp"
#include "hoist/device_info.hpp"
#include "hoist/policy.hpp"

namespace hoist::cli {

struct Subject {
  Policy policy;
  DeviceProfile device;
  std::string label;
  std::optional<MemoryStats> memory{};  ///< of a real device
};

/// A real device, or a description of one.
struct SubjectRequest {
  /// They write to this object.
  std::vector<Flag> flags();
  /// Without a device or a backend, it is the best device.
  [[nodiscard]] Subject resolve(const Config& config, bool needs_free_bytes) const;

  std::optional<std::string> device;
  std::optional<std::string> backend;
  std::optional<std::string> name;
  std::optional<std::string> architecture;
  std::optional<std::uint64_t> free_bytes;
  std::optional<Mode> mode;
  std::vector<DType> dtypes;
  bool shares_host_memory = false;
};

Flag backend_flag(std::optional<std::string>& backend);
Flag role_flag(Role& role);
Flag size_flag(std::string name, std::string help, std::optional<std::uint64_t>& size);
/// Takes a list with commas, or the flag several times.
Take append_dtypes_to(std::vector<DType>& dtypes);

}  // namespace hoist::cli
