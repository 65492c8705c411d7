// The typed, validated form of a config. The defaults are in config/defaults.toml.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.hpp"
#include "config/entry.hpp"
#include "hoist/cast.hpp"
#include "hoist/units.hpp"

namespace hoist::config {

/// Bytes, or a share of a total that is known only later.
struct Size {
  std::uint64_t bytes = 0;
  std::optional<double> share{};  ///< from 0 to 1; replaces `bytes`

  [[nodiscard]] std::uint64_t of(std::uint64_t total) const noexcept {
    return share ? static_cast<std::uint64_t>(*share * static_cast<double>(total)) : bytes;
  }
};

struct PluginSettings {
  std::vector<std::filesystem::path> paths;
  std::vector<std::string> prefer;
  std::map<std::string, std::string, std::less<>> aliases;  ///< other name -> backend
  std::vector<std::string> disabled;
  std::optional<std::vector<std::string>> allowed;  ///< unset allows all
  std::vector<std::string> required;
  std::map<std::string, std::string, std::less<>> sha256;  ///< by backend, in lower case
  bool probe = true;
  Seconds probe_timeout{};
  std::vector<std::string> probe_variables;  ///< prefixes of names
};

/// How a device holds models. docs/models.md describes each.
enum class Mode : std::uint8_t { high, normal, low, none, shared, disabled };

struct DeviceSettings {
  std::optional<Size> memory;       ///< the budget; a share is of the device's total
  std::optional<unsigned> streams;  ///< transfer streams
  std::optional<Mode> mode;
};

struct HostSettings {
  std::optional<Size> memory;  ///< shares, here and below, are of RAM
  std::optional<Size> pinned;
  std::optional<Size> weights;
  std::uint64_t read_ahead = 0;  ///< bytes for each model
  unsigned threads = 0;          ///< 0 is one for each processor
  Simd simd = Simd::avx512;
};

struct ResidencySettings {
  bool smart_memory = true;
  std::optional<Seconds> idle_timeout;
};

struct SchedulerSettings {
  unsigned depth = 0;           ///< operations handed to one stream at a time
  std::size_t queue_limit = 0;  ///< the application's operations waiting in one queue; 0 is any
  Seconds ageing{};             ///< the wait that is worth one priority; zero is none
  bool manual = false;
};

struct TransferSettings {
  std::uint64_t chunk = 0;      ///< bytes in one step of a pipeline; a multiple of 4 KiB
  unsigned staging_chunks = 0;  ///< chunks under way at once on one route
  Seconds slice{};              ///< how long one chunk may keep a link busy
  bool cache = true;            ///< whether link costs are kept in a file
};

using BackendOptions = std::map<std::string, std::string>;

struct Settings {
  PluginSettings plugins;
  std::map<std::string, BackendOptions, std::less<>> backends;  ///< by name, aliases resolved
  /// By "cuda", "cuda:1" or "cuda:UUID", in lower case and with aliases resolved.
  std::map<std::string, DeviceSettings, std::less<>> devices;
  HostSettings host;
  ResidencySettings residency;
  SchedulerSettings scheduler;
  TransferSettings transfers;
  LogLevel log_level = LogLevel::warning;
  /// What the fields above were made from, earliest first.
  std::vector<Entry> entries;

  /// The table for the backend, overridden by those for this device's index and UUID.
  [[nodiscard]] DeviceSettings device(std::string_view backend, unsigned index,
                                      std::string_view uuid) const;
};

/// What a user wrote to name a device, in lower case and with aliases resolved.
struct DeviceName {
  std::string backend;
  std::string selector;  ///< an index, or a UUID as 8-4-4-4-12 digits; empty if there was none
};

/// Both throw ErrorCode::invalid_argument.
std::string parse_backend_name(std::string_view text, const PluginSettings& plugins);
DeviceName parse_device_name(std::string_view text, const PluginSettings& plugins);

}  // namespace hoist::config
