// What the commands find out, as plain values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/checkpoint.hpp"
#include "hoist/convert.hpp"
#include "hoist/device_info.hpp"
#include "hoist/plan.hpp"
#include "hoist/route.hpp"

namespace hoist::cli {

struct DevicesReport {
  struct Row {
    DeviceInfo info;
    std::optional<MemoryStats> memory;  ///< missing if the device could not be opened
  };
  std::vector<Row> devices;
  std::vector<PluginInfo> plugins;
};

/// What a stored tensor means.
struct Meaning {
  TensorRole role = TensorRole::weight;
  const Quantization* quantization = nullptr;
  bool decodes = false;  ///< its layout is built in
  std::string fault{};   ///< why it cannot be used; empty if it can
};

struct InspectReport {
  Checkpoint checkpoint;
  std::uint64_t bytes = 0;
  std::vector<Meaning> meanings{};         ///< one for each tensor
  std::vector<std::uint32_t> checksums{};  ///< one for each tensor, or none
};

struct ConvertReport {
  std::string path;
  ConvertResult result;
};

struct PlanReport {
  DeviceInfo device;
  Plan plan;
  std::optional<std::uint64_t> free_streaming_bytes{};  ///< only given a compute time
};

struct Pass {
  Seconds time{};
  Seconds stall{};  ///< the time less the compute time
  std::uint64_t bytes_moved = 0;
  std::uint64_t bytes_read = 0;  ///< from the checkpoint
};

/// A weight as it was read back from the device.
struct ReadBack {
  std::string name;
  DType dtype = DType::f32;
  std::uint32_t crc32 = 0;
};

struct RunReport : PlanReport {
  std::uint64_t peak_bytes = 0;
  std::vector<Pass> passes;
  std::optional<std::vector<ReadBack>> tensors;
  std::size_t patched = 0;  ///< of those tensors
  std::vector<std::string> unmatched_keys;
};

struct RouteReport {
  std::string from;
  std::string to;
  std::uint64_t bytes = 0;
  bool simulated = false;
  Route route;
  std::optional<Seconds> measured{};
};

inline std::string_view name_of(TensorRole role) {
  switch (role) {
    case TensorRole::weight: return "weight";
    case TensorRole::companion: return "companion";
    case TensorRole::marker: break;
  }
  return "marker";
}

inline std::string_view name_of(PluginStatus status) {
  switch (status) {
    case PluginStatus::loaded: return "loaded";
    case PluginStatus::unavailable: return "unavailable";
    case PluginStatus::rejected: break;
  }
  return "rejected";
}

}  // namespace hoist::cli
