// What Hoist knows about plugins and devices, as plain values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hoist/dtype.hpp"

namespace hoist {

enum class PluginStatus : std::uint8_t {
  loaded,
  unavailable,  ///< a sound plugin without its driver or a device
  rejected,
};

struct PluginInfo {
  std::string name;
  std::string path;
  PluginStatus status = PluginStatus::rejected;
  std::string reason;  ///< empty if loaded
};

struct DeviceInfo {
  std::string id;  ///< "cuda:0"
  std::string backend;
  unsigned index = 0;
  std::string name;
  std::string architecture;
  std::string pci_address;  ///< empty if unknown, like the UUID
  std::string uuid;
  std::uint64_t total_bytes = 0;
  std::uint64_t max_allocation_bytes = 0;
  std::uint64_t alignment = 1;
  std::vector<DType> dtypes;  ///< those that it computes in
  bool shares_host_memory = false;
  bool host_addressable = false;  ///< host threads may use its memory without a copy
  bool overlaps_copies = false;
  bool simulated = false;
  bool software = false;  ///< an accelerator's API, run by the host's processors
};

/// The optional things that a device can do.
struct Capabilities {
  bool pinning = false;
  bool registration = false;  ///< pinning of the application's own memory
  bool empty_cache = false;
  bool peer_copy = false;
  bool unified_memory = false;
  bool import = false;
  bool timing = false;
  bool kernels = false;
  bool convert = false;
  bool host_functions = false;  ///< Stream::run
  bool occupy = false;          ///< Stream::occupy does not block
  bool strided_copy = false;    ///< rows with gaps between them move in one call
  bool low_rank = false;        ///< it adds an adapter's factors to a weight
  bool decode = false;          ///< it decodes some quantized layouts
};

struct MemoryStats {
  std::uint64_t total_bytes = 0;
  std::uint64_t free_bytes = 0;  ///< the sum of the next two
  /// The driver's estimate; without one, the total less what is reserved.
  std::uint64_t driver_free_bytes = 0;
  std::uint64_t cached_bytes = 0;  ///< reserved, but not active
  std::uint64_t budget_bytes = 0;
  /// Taken from the driver. This is what the budget limits.
  std::uint64_t reserved_bytes = 0;
  std::uint64_t peak_bytes = 0;    ///< the most that was ever reserved
  std::uint64_t active_bytes = 0;  ///< in buffers and weights, padding included
  std::uint64_t peak_active_bytes = 0;
  std::uint64_t driver_allocations = 0;  ///< how many slabs have been reserved so far
};

/// A vendor's own handle, for the application's kernels. The values match plugin.h.
enum class NativeKind : std::uint8_t {
  none = 0,
  host_pointer = 1,
  device_pointer = 2,
  cl_mem = 3,
  wgpu_buffer = 4,
  cuda_stream = 16,
  hip_stream = 17,
  ze_command_list = 18,
  cl_queue = 19,
  wgpu_queue = 20,
};

struct Native {
  NativeKind kind = NativeKind::none;
  void* value = nullptr;
  /// Where a buffer starts within a handle that is not a pointer. Pointers include it already.
  std::uint64_t offset = 0;
};

}  // namespace hoist
