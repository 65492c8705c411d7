// A runtime's figures at one moment.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "hoist/device_info.hpp"
#include "hoist/export.hpp"
#include "hoist/host_memory.hpp"
#include "hoist/model.hpp"
#include "hoist/queue.hpp"
#include "hoist/trace.hpp"
#include "hoist/units.hpp"

namespace hoist {

struct StallTotal {
  std::uint64_t count = 0;
  Seconds time{};
};

struct DeviceMetrics {
  DeviceInfo info;
  MemoryStats memory;
  QueueStatus queue;
  std::uint64_t bytes_copied = 0;  ///< by its transfer streams, in any direction
  double link_bandwidth = 0;       ///< bytes a second from the host, as transfers have found it
  /// In the order of `stall_causes`. Only a trace times the device, so they grow while one runs.
  std::array<StallTotal, stall_causes.size()> stalls{};
  bool is_lost = false;
};

/// Totals count from the start of the runtime.
struct Metrics {
  std::vector<DeviceMetrics> devices;  ///< those that have been used
  HostMemoryStats host_memory;
  QueueStatus host_queue;
  std::vector<ModelStats> models;
  bool is_tracing = false;
  std::uint64_t dropped_events = 0;    ///< by all traces
  std::uint64_t dropped_messages = 0;  ///< because the log sink could not keep up
};

/// Prometheus's text format, to be served as "text/plain; version=0.0.4; charset=utf-8".
HOIST_API std::string to_prometheus(const Metrics& metrics);

}  // namespace hoist
