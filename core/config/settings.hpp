// The typed, validated form of a config. The defaults are in config/defaults.toml.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.hpp"
#include "hoist/cast.hpp"
#include "hoist/dtype.hpp"
#include "hoist/policy.hpp"
#include "hoist/units.hpp"

namespace hoist::config {

/// Bytes, or a share of a total that is known only later.
struct Size {
  std::uint64_t bytes = 0;
  std::optional<double> share{};  ///< from 0 to 1; replaces `bytes`

  [[nodiscard]] std::uint64_t of(std::uint64_t total) const noexcept {
    return share ? static_cast<std::uint64_t>(*share * static_cast<double>(total)) : bytes;
  }
  bool operator==(const Size&) const = default;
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
  bool validate = false;
};

using hoist::Mode;

/// What is unset in a device's own table comes from its backend's.
struct DeviceSettings {
  std::optional<bool> enabled;
  std::optional<Size> memory;   ///< the budget; shares, here and below, are of the device's total
  std::optional<Size> reserve;  ///< left free if there is no budget
  std::optional<Size> pool_size;
  std::optional<bool> unified_memory;
  std::optional<unsigned> streams;  ///< transfer streams
  std::optional<Mode> mode;
  std::optional<Seconds> timeout;  ///< zero is off
};

struct HostSettings {
  std::optional<Size> memory;  ///< shares, here and below, are of RAM
  std::optional<Size> pinned;
  std::optional<Size> weights;
  std::uint64_t read_ahead = 0;  ///< bytes for each model
  unsigned threads = 0;          ///< 0 is one for each processor
  Simd simd = Simd::avx512;
  bool numa = true;
  std::filesystem::path topology;  ///< empty for the system's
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

struct PolicySettings {
  std::vector<std::filesystem::path> tables;
  std::optional<DType> force;
};

struct SplitSettings {
  std::string strategy;              ///< "auto", "pipeline", "data" or "tensor"
  std::vector<std::string> devices;  ///< ids in their normal form
};

struct PatchSettings {
  std::filesystem::path file;
  float strength = 1.0F;
};

/// What is unset is left to the application.
struct ModelSettings {
  struct Precision {
    bool is_auto = false;
    std::optional<DType> dtype{};  ///< neither is as stored
  };

  std::filesystem::path file;  ///< empty if no source has named it
  std::optional<Role> role;
  std::vector<std::string> devices;  ///< ids in their normal form; none is `auto`
  std::optional<Precision> dtype;
  std::vector<DType> tolerates;
  std::optional<std::uint8_t> priority;
  std::optional<Size> memory;  ///< on each device; a share is of that device's total
  std::vector<PatchSettings> patches;
  std::optional<std::string> split;  ///< as SplitSettings::strategy
  std::vector<std::string> cut;      ///< the first group of each device after the first
  std::optional<unsigned> micro_batches;
};

struct TraceSettings {
  std::optional<std::filesystem::path> file;
  std::uint64_t memory = 0;
};

using BackendOptions = std::map<std::string, std::string>;

struct Provenance;

struct Settings {
  PluginSettings plugins;
  std::map<std::string, BackendOptions, std::less<>> backends;  ///< by name, aliases resolved
  /// By "cuda", "cuda:1" or "cuda:UUID", in lower case and with aliases resolved.
  std::map<std::string, DeviceSettings, std::less<>> devices;
  HostSettings host;
  ResidencySettings residency;
  SchedulerSettings scheduler;
  TransferSettings transfers;
  PolicySettings policy;
  SplitSettings split;
  std::map<std::string, ModelSettings, std::less<>> models;  ///< by name, in lower case
  LogLevel log_level = LogLevel::warning;
  TraceSettings trace;
  /// What the fields above were made from.
  std::shared_ptr<const Provenance> provenance;

  /// The table for the backend, overridden by those for this device's index and UUID.
  [[nodiscard]] DeviceSettings device(std::string_view backend, unsigned index,
                                      std::string_view uuid) const;
};

/// What a user wrote to name a device, in lower case and with aliases resolved.
struct DeviceName {
  std::string backend;
  std::string selector;  ///< an index, or a UUID as 8-4-4-4-12 digits; empty if there was none

  [[nodiscard]] std::string text() const {
    return selector.empty() ? backend : backend + ':' + selector;
  }
};

/// Both throw ErrorCode::invalid_argument.
std::string parse_backend_name(std::string_view text, const PluginSettings& plugins);
DeviceName parse_device_name(std::string_view text, const PluginSettings& plugins);

}  // namespace hoist::config
